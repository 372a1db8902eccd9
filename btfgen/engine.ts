// V8 settings for a run that lasts a few seconds. Each thread compiles the same code again, and with the default settings
// that is a quarter of all CPU time: large functions are inlined into each other and compiled before their types have
// settled, then thrown away and compiled anew.

import { setFlagsFromString } from 'node:v8';

const SMALL_FUNCTIONS = [
  '--max-inlined-bytecode-size=120',
  '--max-inlined-bytecode-size-cumulative=250',
  '--no-turbo-loop-peeling',
];

/**
 * Every CPU is scanning, so none is free to help with garbage. A unit's scopes die with it, though most outlive one of the
 * first collections. With a smaller old generation, each few modules' buffers would cause a full collection. The sizes hold
 * only for threads that start later: the packages' launcher and `src/run/generator.ts` give them to the first.
 */
const SMALL_HEAPS = [
  '--no-parallel-scavenge',
  '--no-allocation-site-pretenuring',
  '--heap-growing-percent=100',
  '--max-semi-space-size=8',
  '--initial-old-space-size=64',
];

/** By V8 version, since an unknown flag makes V8 print a complaint. Other versions keep their defaults. */
const FLAGS: Readonly<Record<string, readonly string[]>> = {
  // Node 20
  '11.3': [...SMALL_FUNCTIONS, ...SMALL_HEAPS, '--interrupt-budget=400000'],
  // Node 24, which the packages carry. Its middle tier is quick to compile, so only the hottest code goes beyond it.
  '13.6': [
    ...SMALL_FUNCTIONS,
    ...SMALL_HEAPS,
    '--invocation-count-for-maglev=1000',
    '--invocation-count-for-turbofan=200000',
    '--invocation-count-for-osr=3000',
    '--no-maglev-loop-peeling',
    '--no-turboshaft-loop-unrolling',
  ],
};

/** For a process of its own: the settings hold for the whole process. */
export function tuneEngine(): void {
  for (const flag of FLAGS[process.versions.v8.split('.', 2).join('.')] ?? []) setFlagsFromString(flag);
}
