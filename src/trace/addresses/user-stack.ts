// Turns the addresses of a program's stack into code, and says where callers are missing from it.

import { existsSync } from 'node:fs';
import type { BpfObject } from '../addon';
import { HOST_CODE } from '../host-code';
import { isCallerOf } from './link-register';
import { type ResolvedCode, UNKNOWN_CODE } from './resolved';
import type { UserAddresses } from './user-addresses';

/** Stands where one or more callers could not be found. */
export const MISSING_CODE: ResolvedCode = { ...UNKNOWN_CODE };

export interface RawUserStack {
  /** 0 outside our PID namespace. */
  readonly pid: number;
  /** CLOCK_MONOTONIC nanoseconds. */
  readonly firstSeen: number;
  /** Innermost first. */
  readonly user: readonly number[];
  /** The word at the stack pointer or, where there is one, in the link register; or 0. */
  readonly stackTop: number;
}

const THREAD_START = /^(main|_start|start_thread|clone3?|__clone3?|__libc_start_\w+)$/;
const C_LIBRARY = /^(libc|libpthread|ld-musl)\b/;

/** What stopped the program at its stack's first address. */
export type StackOrigin = 'system-call' | 'uprobe' | 'other';

const SYSTEM_CALL_ENTRY = /^(entry_SYS|el0_svc$)/;

export function originOf(kernelSymbols: readonly (string | null)[]): StackOrigin {
  return kernelSymbols.some((symbol) => SYSTEM_CALL_ENTRY.test(symbol ?? '')) ? 'system-call' : 'other';
}

/** For an object that includes bpf/user-stack.h, before it is loaded. */
export function configureUserStacks(object: BpfObject): void {
  object.setConstant('finds_user_registers', Uint8Array.of(Number(existsSync('/sys/kernel/btf/vmlinux'))));
}

/**
 * The kernel follows frame pointers blindly. The unwind tables tell where that has skipped a caller or gone astray.
 */
export function userStackOf(
  addresses: UserAddresses,
  { pid, user, stackTop, firstSeen }: RawUserStack,
  origin: StackOrigin,
): ResolvedCode[] {
  // A kernel thread that has borrowed a process's memory shows an address of 0.
  if (!user[0]) return [];
  const resolve = (address: number) => addresses.resolve(pid, address, firstSeen);
  const innermost = resolve(user[0] - Number(origin === 'system-call'));
  const mayBeLinked = HOST_CODE.hasLinkRegister && innermost !== null && stackTop !== user[1];
  const top = innermost?.frame === 'top' || mayBeLinked ? resolve(stackTop - 1) : null;
  const caller =
    top !== null && (innermost?.frame === 'top' || isCallerOf(innermost?.code ?? UNKNOWN_CODE, top.code)) ? top : null;
  const stack: ResolvedCode[] = [];
  let found = innermost ?? { code: UNKNOWN_CODE, frame: 'linked' };
  let first = 1;
  if (caller !== null && !THREAD_START.test(found.code.symbol ?? '')) {
    stack.push(found.code);
    found = caller;
    // Since 6.12 the kernel adds this caller itself, for a uprobe on a function's first instruction.
    if (origin === 'uprobe' && user[1] === stackTop) first++;
  }
  for (let index = first; ; index++) {
    const { code, frame } = found;
    stack.push(code);
    if (THREAD_START.test(code.symbol ?? '')) return stack;
    const next = index < user.length ? resolve(user[index] - 1) : null;
    if (next === null) {
      // A stripped C library does not name the function that starts a thread.
      const isStart = index > first && code.symbol === null && C_LIBRARY.test(code.module ?? '');
      return isStart ? stack : [...stack, MISSING_CODE];
    }
    if (frame !== 'linked') stack.push(MISSING_CODE);
    found = next;
  }
}
