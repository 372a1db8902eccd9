// The random sample of `npm test`, at its full size and on each kernel.

import { test } from 'node:test';
import { ALL_SERIES } from '../support/index.mjs';
import { checkRandomSites } from '../support/random-sites.mjs';

for (const series of ALL_SERIES) {
  test(`${series}: 99% of 1,000 random sites attach, and list predicts every refusal`, async (context) => {
    context.diagnostic(await checkRandomSites(series, 1000, 1, { unforeseen: 0 }));
  });
}
