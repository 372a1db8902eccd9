import { test } from 'node:test';
import { checkRandomSites } from '../support/random-sites.mjs';

test('1,000 random sites attach, and list predicts every refusal', async (context) => {
  context.diagnostic(await checkRandomSites('6.12', 1000, 16, { mispredicted: 0 }));
});
