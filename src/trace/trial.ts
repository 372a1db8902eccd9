// Takes a plain count as far as it goes without a probe, for `doctor`.

import { explainFailure } from '../host/diagnose/attach-errors';
import { TaskFilter } from './filters';
import { KernelMemory } from './kernel/memory';
import { KernelTarget } from './kernel/target';
import { loadProgram } from './load';
import { SPARE_SLOTS } from './target';

/** Throws what `attach` would, unless the kernel loads the counting programs and runs the one that reads its code. */
export function tryCounting(): void {
  try {
    const { object, slots } = loadProgram({
      target: new KernelTarget(),
      filter: new TaskFilter({}, null),
      observer: null,
      measures: [],
      slotCapacity: SPARE_SLOTS,
      breakpoints: true,
    });
    try {
      new KernelMemory(object, slots).read(0n, 1);
    } finally {
      object.close();
    }
  } catch (error) {
    throw explainFailure(error, 'load the BPF program');
  }
}
