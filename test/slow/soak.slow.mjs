// The tracer under abuse, on every test kernel: all of spin_lock under load, and twenty signals at random moments.

import { ALL_SERIES } from '../support/index.mjs';
import { soak } from '../support/soak.mjs';

for (const series of ALL_SERIES) {
  soak({ series, load: ['spin_lock'], loadSeconds: 10, leastSites: 1800, interrupted: ['folio_put'], rounds: 20 });
}
