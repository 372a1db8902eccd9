import { test } from 'node:test';
import { checkRandomSites } from '../support/random-sites.mjs';

// The kernel refuses whole stretches after an acquiring load, and takes some system instructions that the list does not.
const SHARES = { lost: 0.04, unforeseen: 0, inVain: 0.1 };

test('96% of 1,000 random sites attach, and list predicts every refusal', async (context) => {
  context.diagnostic(await checkRandomSites('6.12', 1000, 16, SHARES));
});
