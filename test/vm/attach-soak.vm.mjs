// The short form of the soak test. `npm run test:slow -- soak` runs the full one.

import { DEFAULT_SERIES } from '../support/index.mjs';
import { soak } from '../support/soak.mjs';

soak({
  series: DEFAULT_SERIES,
  load: ['spin_lock', '--in', '*@fs/file.c', '--in', '*@fs/dcache.c', '--in', '*@fs/inode.c'],
  loadSeconds: 2,
  leastSites: 100,
  interrupted: ['tcp_v4_rcv'],
  rounds: 2,
});
