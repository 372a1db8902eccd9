// Opens the BPF object, sizes and configures it for one run, and loads it.

import { cpuNumberLimit } from '../host/cpus';
import { requireBpfProgram } from '../host/diagnose/attach-errors';
import { addon, type BpfObject, COUNTING_OBJECT_PATH, OBSERVING_OBJECT_PATH } from './addon';
import { kernelHas, requireFeature } from './features';
import type { TaskFilter } from './filters';
import { SETTINGS } from './layout';
import type { Measure } from './measure';
import type { Observer } from './observe/observer';
import { Slots } from './slots';
import type { Target } from './target';

export interface ProgramSettings {
  readonly target: Target;
  readonly filter: TaskFilter;
  readonly observer: Observer | null;
  readonly measures: readonly Measure[];
  readonly slotCapacity: number;
  readonly breakpoints: boolean;
}

export interface LoadedProgram {
  readonly object: BpfObject;
  readonly slots: Slots;
  /** The bytes of `struct settings`, for another object that applies the same filters. */
  readonly settings: Buffer;
}

export function loadProgram({
  target,
  filter,
  observer,
  measures,
  slotCapacity,
  breakpoints,
}: ProgramSettings): LoadedProgram {
  const path = observer === null ? COUNTING_OBJECT_PATH : OBSERVING_OBJECT_PATH;
  const { BpfObject } = addon();
  requireBpfProgram(path);
  if (observer !== null) requireFeature('loops');
  const object = new BpfObject(path);
  try {
    object.setConstant('has_cookies', Uint8Array.of(Number(kernelHas('cookies'))));
    const cpus = cpuNumberLimit();
    const settings = Buffer.alloc(SETTINGS.size);
    settings.writeUInt32LE(slotCapacity, SETTINGS.slot_capacity);
    filter.configure(object, settings, cpus);
    object.setConstant('settings', settings);
    Slots.configure(object, slotCapacity, cpus);
    target.configure(object, slotCapacity, breakpoints);
    observer?.configure(object, { slots: slotCapacity, cpus });
    for (const measure of measures) measure.configure?.(object);
    object.load();
    observer?.open(object, { baseOf: (image, section) => target.runtimeBase(image, section) });
    return { object, slots: new Slots(object, slotCapacity), settings };
  } catch (error) {
    object.close();
    throw error;
  }
}
