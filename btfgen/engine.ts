// V8 settings for a run that lasts a few seconds. Each thread compiles the same code again, and with the default settings
// that is a quarter of all CPU time: large functions are inlined into each other and compiled before their types have
// settled, then thrown away and compiled anew.

import { setFlagsFromString } from 'node:v8';

/** By V8 version, since an unknown flag makes V8 print a complaint. Other versions keep their defaults. */
const FLAGS: Readonly<Record<string, readonly string[]>> = {
  '11.3': [
    '--interrupt-budget=400000',
    '--max-inlined-bytecode-size=120',
    '--max-inlined-bytecode-size-cumulative=250',
    '--no-turbo-loop-peeling',
  ],
};

/** For a process of its own: the settings hold for the whole process. */
export function tuneEngine(): void {
  for (const flag of FLAGS[process.versions.v8.split('.', 2).join('.')] ?? []) setFlagsFromString(flag);
}
