// `npm run test:slow -- random-sites` does the same with 1,000 sites on each kernel.

import { test } from 'node:test';
import { DEFAULT_SERIES } from '../support/index.mjs';
import { checkRandomSites } from '../support/random-sites.mjs';

test('99% of 300 random sites attach, and list predicts 98% of the refusals', async (context) => {
  context.diagnostic(await checkRandomSites(DEFAULT_SERIES, 300, 1));
});
