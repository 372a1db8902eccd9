import { test } from 'node:test';
import { checkRandomSites } from '../support/random-sites.mjs';

// The kernel refuses whole stretches after an acquiring load, as in every inlined spin_lock, so more are lost than on x86-64.
// It would take a probe on an alternative, which the list does not.
const SHARES = { lost: 0.035, unforeseen: 0, inVain: 0.05 };

test('1,000 random sites attach, and list predicts every refusal among those drawn with them', async (context) => {
  context.diagnostic(await checkRandomSites('6.12', 1000, 16, SHARES));
});
