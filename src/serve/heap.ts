// The exporter is busy for a second and then idle for weeks, and V8 would keep the memory of that second throughout.

import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** For a process of its own: the settings hold for the whole process. Returns a function that collects all garbage. */
export function keepHeapSmall(): () => void {
  // The young generation would double up to 32 MiB, for a speed that scrapes do not need.
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc') as () => void;
  // In a later turn, since what a weak reference gave out is kept until the present one ends.
  return () => void setImmediate(() => collect());
}
