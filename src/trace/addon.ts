// The native addon's types, and where it and its companions are. It is loaded on first use, so that everything but
// `attach` works on a machine with no compiler or libbpf. A failed system call throws an error with an errno `code`.

import { join } from 'node:path';
import { addonProblem } from '../host/diagnose/attach-errors';

/** The BPF programs and maps of bpf/probe.bpf.c. Maps and programs go by their C names. */
export interface BpfObject {
  /** Before `load`. */
  setMaxEntries(map: string, count: number): void;
  setKeySize(map: string, bytes: number): void;
  setValueSize(map: string, bytes: number): void;
  /** Before `load`: sets a `const volatile` global, whose size must be the value's. */
  setConstant(name: string, value: Uint8Array): void;
  /** Before `load`: no program is loaded unless it is enabled. */
  enableProgram(program: string, attachType?: number): void;
  /** Before `load`: uses the map of that name in a loaded object, and creates none of its own. */
  shareMap(map: string, owner: BpfObject): void;
  /** A failure carries libbpf's and the verifier's words as `log`. */
  load(): void;

  programDescriptor(program: string): number;
  /** Loads the program once more, with `value` for a 64-bit constant in its code. The caller closes the descriptor. */
  copyProgram(program: string, placeholder: bigint, value: bigint): number;
  /** How often the kernel skipped the program because another was running on the CPU. */
  programMisses(program: string): number;
  /** Runs a raw tracepoint program once, and gives its return value. */
  run(program: string, argument: bigint): number;

  /** Not for use during a run: the kernel drops a CPU's kprobe hits while it is inside a map system call. */
  update(map: string, key: Uint8Array, value: Uint8Array): void;
  /** With the same cost. A key that is not there is no error. */
  remove(map: string, key: Uint8Array): void;

  /** An array with BPF_F_MMAPABLE, its values padded to 8 bytes. The buffer is detached by `close`. */
  mmap(map: string): ArrayBuffer;
  /** Any part of a map that the kernel lets one map, such as a ring buffer's pages. */
  mmap(map: string, offset: number, length: number, writable: boolean): ArrayBuffer;
  close(): void;
}

/** Fields of `struct perf_event_attr`. */
export interface PerfEventRequest {
  readonly type: number;
  readonly config?: bigint;
  /** A string is passed by address: a kprobe's symbol, or a uprobe's path. */
  readonly config1?: bigint | string;
  readonly config2?: bigint;
  readonly breakpointType?: bigint;
  /** 1 if left out. */
  readonly period?: bigint;
  /** Records executable mappings, forks, execs and exits in the event's ring, each with its CLOCK_MONOTONIC time. */
  readonly tracksProcesses?: boolean;
  readonly pid: number;
  readonly cpu: number;
}

export type HarmlessSystemCall = 'getsid' | 'getpgid';

export interface Addon {
  readonly BpfObject: new (path: string) => BpfObject;
  readonly libbpfVersion: string;
  /** Whether the verifier knows the helper of that number. */
  hasHelper(helper: number): boolean;
  /** Whether the kernel's description of a link has a field for missed kprobe hits. */
  describesMissedHits(): boolean;
  /** The event starts disabled. Reading it gives two 64-bit words: its count, and the nanoseconds it has been enabled. */
  openPerfEvent(request: PerfEventRequest): number;
  enablePerfEvent(event: number, enabled: boolean): void;
  /** The event's control page and ring. It keeps the event open until `unmapPerfRing`, which detaches the buffer. */
  mapPerfRing(event: number, bytes: number): ArrayBuffer;
  unmapPerfRing(ring: ArrayBuffer): void;
  linkPerfEvent(program: number, event: number, cookie: number): number;
  /** Attaches with no link. What stands for one is a second descriptor of the event, which holds on to the program. */
  setPerfEventProgram(program: number, event: number): number;
  linkRawTracepoint(program: number, tracepoint: string): number;
  /** An open file description lock, which children inherit. False if somebody else's is in the way. */
  lockByte(descriptor: number, offset: number, mode: 'exclusive' | 'shared' | 'none'): boolean;
  /** Makes the call `count` times and returns the nanoseconds that took. */
  timeSystemCall(name: HarmlessSystemCall, count: number): number;
}

const BUILT = join(__dirname, '..', '..');
export const COUNTING_OBJECT_PATH = join(BUILT, 'bpf', 'probe.bpf.o');
export const OBSERVING_OBJECT_PATH = join(BUILT, 'bpf', 'observe.bpf.o');
export const SAMPLING_OBJECT_PATH = join(BUILT, 'bpf', 'sample.bpf.o');
export const LAUNCHER_PATH = join(BUILT, 'addon', 'inlinetrace-launcher');
export const REAPER_PATH = join(BUILT, 'addon', 'inlinetrace-reaper');

let loaded: Addon | undefined;

export function addon(): Addon {
  try {
    loaded ??= require(join(BUILT, 'addon', 'inlinetrace.node')) as Addon;
    return loaded;
  } catch (error) {
    throw addonProblem(error);
  }
}
