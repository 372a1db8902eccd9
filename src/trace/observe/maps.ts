// The loader's side of the maps of bpf/observe-layout.h: their sizes, and views of their memory.

import { InlinetraceError } from '../../base/error';
import { encodeInstructions, INSTRUCTION_BYTES, type Instruction } from '../../expr/instructions';
import { withoutStamp } from '../../expr/recipe';
import { withShortcut } from '../../expr/shortcut';
import type { BpfObject } from '../addon';
import { Ring } from './ring';

/** Holds a burst of some 40,000 events between two polls. */
const RING_BYTES = 4 << 20;
/** Scratch areas, as bpf/observe.h searches them. */
export const AREAS_PER_CPU = 2;
export const SPARE_AREAS = 256;
export const TASK_BITS = 14;
/** The calls that may be under way at once, unless what they keep would take more room than this. */
const MOST_CALLS = 32_768;
const CALL_TABLE_BYTES = 16 << 20;

export const TASK_FREE_PROGRAM = 'it_obs_task_free';

export interface Capacity {
  readonly cpus: number;
  readonly slots: number;
  readonly instructions: number;
  /** Those of the recipes. Each CPU has `groupCounters` more, and they come first. */
  readonly counters: number;
  readonly groups: number;
  /** A count for each group, and under `--latency` then a sum for each. */
  readonly groupCounters: number;
  /** What a call keeps from its entry; 0 if no calls are paired. */
  readonly callBytes: number;
  /** Whether calls are timed and nothing else is looked at. */
  readonly onlyTimes: boolean;
  readonly keyBytes: number;
  readonly events: boolean;
}

/** The words of `struct observe_settings` and of `struct observe_slot`. */
enum Setting {
  COUNTERS_PER_CPU,
  GROUP_LIMIT,
  GROUP_CLAIMS,
  GROUP_GRANTS,
  EPOCH,
}
enum Slot {
  FIRST_INSTRUCTION,
  CROWDED_OUT,
  FIRST_IF_UNCOUNTED,
  WORDS,
}

export function sizeMaps(object: BpfObject, capacity: Capacity): void {
  const { cpus, slots, instructions, counters, groups, groupCounters, keyBytes, callBytes } = capacity;
  object.setMaxEntries('it_obs_slots', slots);
  object.setMaxEntries('it_obs_scratch', cpus * AREAS_PER_CPU + SPARE_AREAS);
  object.setMaxEntries('it_obs_code', instructions);
  object.setMaxEntries('it_obs_counters', cpus * (groupCounters + counters));
  if (groups > 0) {
    object.setMaxEntries('it_obs_keys', groups);
    object.setValueSize('it_obs_keys', keyBytes);
    object.setMaxEntries('it_obs_free', groups);
    object.setMaxEntries('it_obs_groups', groups);
    object.setKeySize('it_obs_groups', keyBytes);
  }
  if (capacity.events) object.setMaxEntries('it_obs_events', RING_BYTES);
  if (callBytes > 0) {
    object.setConstant('observe_call_bytes', new Uint8Array(Uint32Array.of(callBytes).buffer));
    object.setConstant('observe_only_times', Uint8Array.of(Number(capacity.onlyTimes)));
    object.setValueSize('it_obs_calls', callBytes);
    object.setMaxEntries('it_obs_calls', Math.min(MOST_CALLS, Math.floor(CALL_TABLE_BYTES / callBytes)));
    object.setMaxEntries('it_obs_callers', 1 << TASK_BITS);
    object.enableProgram(TASK_FREE_PROGRAM);
  }
}

export function noRoomForRecipes(): InlinetraceError {
  return new InlinetraceError(
    'limit',
    'This run has no room for the expressions of more sites. Start another with them.',
  );
}

export class ObserveMaps {
  readonly ring: Ring | null;
  private readonly settings: BigUint64Array;
  private readonly slots: BigUint64Array;
  private readonly code: Buffer;
  private readonly counters: BigUint64Array;
  private readonly keys: Buffer;
  private readonly free: BigUint64Array;
  /** Instruction 0 is the empty recipe. */
  private instructionsUsed = 1;

  constructor(
    private readonly object: BpfObject,
    readonly capacity: Capacity,
  ) {
    this.settings = new BigUint64Array(object.mmap('it_obs_settings'));
    this.slots = new BigUint64Array(object.mmap('it_obs_slots'));
    this.code = Buffer.from(object.mmap('it_obs_code'));
    this.counters = new BigUint64Array(object.mmap('it_obs_counters'));
    this.keys = Buffer.from(object.mmap('it_obs_keys'));
    this.ring = capacity.events ? new Ring(object, 'it_obs_events', RING_BYTES) : null;
    this.settings[Setting.COUNTERS_PER_CPU] = BigInt(capacity.groupCounters + capacity.counters);
    this.settings[Setting.GROUP_LIMIT] = BigInt(capacity.groups);
    this.free = new BigUint64Array(object.mmap('it_obs_free'));
    for (let group = 0; group < capacity.groups; group++) this.free[group] = BigInt(group);
    this.settings[Setting.GROUP_GRANTS] = BigInt(capacity.groups);
  }

  /** Code is only ever appended, so a hit that is running the slot's earlier recipes can finish them. */
  install(slot: number, instructions: readonly Instruction[], ifUncounted: readonly Instruction[]): void {
    const headed = (all: readonly Instruction[]) => (this.capacity.onlyTimes ? withShortcut(all) : all);
    Atomics.store(this.slots, slot * Slot.WORDS + Slot.FIRST_IF_UNCOUNTED, this.append(headed(ifUncounted)));
    Atomics.store(this.slots, slot * Slot.WORDS + Slot.FIRST_INSTRUCTION, this.append(headed(instructions)));
  }

  /** The calls that are under way will not be timed, and while it is unsteady no others either. */
  setSteady(isSteady: boolean): void {
    const isNow = (Atomics.load(this.settings, Setting.EPOCH) & 1n) === 0n;
    if (isNow !== isSteady) Atomics.add(this.settings, Setting.EPOCH, 1n);
  }

  /** The slot's hits that ran no recipe, for want of scratch space. */
  crowdedOut(slot: number): number {
    return Number(this.slots[slot * Slot.WORDS + Slot.CROWDED_OUT]);
  }

  /** Over all CPUs. A group's counter is its number. */
  count(counter: number): number {
    const { cpus, groupCounters, counters } = this.capacity;
    let sum = 0;
    for (let cpu = 0; cpu < cpus; cpu++) sum += Number(this.counters[cpu * (groupCounters + counters) + counter]);
    return sum;
  }

  /** No group has had this number, or a higher one. */
  get groupsEverUsed(): number {
    return Math.min(this.groupSupply.claims, this.capacity.groups);
  }

  get groupSupply(): { readonly claims: number; readonly free: number } {
    const claims = Number(this.settings[Setting.GROUP_CLAIMS]);
    return { claims, free: Math.max(0, Number(this.settings[Setting.GROUP_GRANTS]) - claims) };
  }

  /** The next hit with its key makes a new group. This is a system call, during which the CPU's hits are lost. */
  unlinkGroup(group: number): void {
    this.object.remove('it_obs_groups', withoutStamp(this.keyOf(group)));
  }

  /** Of groups that were unlinked so long ago that no hit is still adding to them. */
  freeGroups(numbers: readonly number[]): void {
    if (numbers.length === 0) return;
    const { cpus, groups, groupCounters, counters } = this.capacity;
    let place = Math.max(this.groupSupply.claims, Number(this.settings[Setting.GROUP_GRANTS]));
    for (const number of numbers) {
      for (let cpu = 0; cpu < cpus; cpu++)
        for (let at = number; at < groupCounters; at += groups)
          this.counters[cpu * (groupCounters + counters) + at] = 0n;
      this.free[place++ % groups] = BigInt(number);
    }
    Atomics.store(this.settings, Setting.GROUP_GRANTS, BigInt(place));
  }

  /** Whole only once the group's count is above 0. */
  keyOf(group: number): Buffer {
    const { keyBytes } = this.capacity;
    return this.keys.subarray(group * keyBytes, (group + 1) * keyBytes);
  }

  private append(instructions: readonly Instruction[]): bigint {
    if (instructions.length === 0) return 0n;
    const first = this.instructionsUsed;
    // The zeros after the last instruction read as an end.
    const end = first + instructions.length + 1;
    if (end > this.capacity.instructions || end * INSTRUCTION_BYTES > this.code.length) throw noRoomForRecipes();
    encodeInstructions(instructions, this.code, first);
    this.instructionsUsed = end;
    return BigInt(first);
  }
}
