// The types of addon/uprobe.cc.

import { addon } from '../addon';

/** How the kernel runs the instruction under a uprobe. Stepping takes a second trap. */
export type CanaryForm = 'emulated' | 'stepped';

export interface UprobeAddon {
  /** One uprobe-multi link, in the process `pid` or with 0 in all. If the kernel refuses one offset, it takes none. */
  linkUprobes(program: number, path: string, offsets: BigUint64Array, cookies: BigUint64Array, pid: number): number;
  /** With `system-wide`, a link that is confined to a process would count only its first thread. */
  uprobeMultiSupport(): 'none' | 'system-wide' | 'full';
  /** A private, read-only mapping in this process. Returns its address. */
  mapFile(descriptor: number, size: bigint): bigint;
  unmapFile(address: bigint, size: bigint): void;
  /** Makes whoever opens the file for writing wait until the descriptor is closed. False if that cannot be had. */
  takeReadLease(descriptor: number): boolean;
  /** False once a writer is waiting. */
  holdsReadLease(descriptor: number): boolean;
  /** Of a function in the addon that does nothing, and begins with an instruction of that form. */
  canaryAddress(form: CanaryForm): bigint;
  /** Calls that function `count` times and returns the nanoseconds that took. */
  timeCanary(form: CanaryForm, count: number): number;
}

export function uprobeAddon(): UprobeAddon {
  return addon() as unknown as UprobeAddon;
}
