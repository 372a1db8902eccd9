// Turns a sampled stack's addresses into code, and says where callers are missing from it.

import { tryReadText } from '../../host/files';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata } from '../../sites/model';
import { KernelAddresses } from '../addresses/kernel-addresses';
import { RangeLookup, type ResolvedCode, UNKNOWN_CODE } from '../addresses/resolved';
import { UserAddresses } from '../addresses/user-addresses';
import { type RawStack, SAMPLE_DEPTH } from './tables';

/** Stands where one or more callers could not be found. */
export const MISSING_CODE: ResolvedCode = { ...UNKNOWN_CODE };

export interface SampledStack extends Pick<RawStack, 'samples' | 'missed' | 'comm'> {
  /** Innermost first, one for each real frame. Equal places are the same object. */
  readonly kernel: readonly ResolvedCode[];
  readonly user: readonly ResolvedCode[];
  /** The CPU had nothing to do. An interrupt that it serves meanwhile is work. */
  readonly isIdle: boolean;
}

/** The frame outside one of these was interrupted, so its address is no return address. */
const TRAP_ENTRY = /^asm_/;
const SYSTEM_CALL_ENTRY = /^entry_SYS/;
const INTERRUPT_ENTRY = /^asm_(sysvec_|common_interrupt|spurious_interrupt)/;
const IDLE_WAIT = /^(default_idle_call|cpuidle_enter_state|cpu_idle_poll)\b/;
const THREAD_START = /^(main|_start|start_thread|clone3?|__libc_start_\w+)$/;
const C_LIBRARY = /^(libc|libpthread|ld-musl)\b/;

export function entersInterrupt({ symbol }: ResolvedCode): boolean {
  return INTERRUPT_ENTRY.test(symbol ?? '');
}

function waitsIdle(kernel: readonly ResolvedCode[]): boolean {
  const innermost = kernel.find((code) => entersInterrupt(code) || IDLE_WAIT.test(code.symbol ?? ''));
  return innermost !== undefined && !entersInterrupt(innermost);
}

export class StackResolver {
  readonly lookup = new RangeLookup();
  readonly user: UserAddresses;
  private readonly kernel: KernelAddresses;
  private readonly known = new Map<bigint, ResolvedCode>();
  private modules = '';

  constructor(kernel: ImageSet | null, programs: readonly ImageMetadata[]) {
    this.kernel = new KernelAddresses(kernel, this.lookup);
    this.user = new UserAddresses(programs, this.lookup);
  }

  /** After the stacks were taken from the kernel, and before they are resolved. */
  catchUp(): void {
    this.user.maps.poll();
    // Names and addresses; the use counts between them change all the time.
    const modules = (tryReadText('/proc/modules') ?? '').replace(/ .* 0x/g, ' ');
    if (modules !== this.modules) this.known.clear();
    this.modules = modules;
  }

  resolve(raw: RawStack): SampledStack {
    const kernel: ResolvedCode[] = [];
    let isReturn = false;
    for (const address of raw.kernel) {
      const code = this.inKernel(isReturn ? address - 1n : address);
      kernel.push(code);
      isReturn = !TRAP_ENTRY.test(code.symbol ?? '');
    }
    const user = this.inProgram(raw, SYSTEM_CALL_ENTRY.test(kernel.at(-1)?.symbol ?? ''));
    if (kernel.length === SAMPLE_DEPTH) kernel.push(MISSING_CODE);
    const { samples, missed, comm } = raw;
    return { samples, missed, comm, kernel, user, isIdle: raw.isIdleTask && waitsIdle(kernel) };
  }

  private inKernel(address: bigint): ResolvedCode {
    const code = this.known.get(address) ?? this.kernel.resolve(address);
    this.known.set(address, code);
    return code;
  }

  /** The kernel follows frame pointers blindly. The unwind tables tell where that has skipped a caller or gone astray. */
  private inProgram({ pid, user, stackTop, firstSeen }: RawStack, isAfterSystemCall: boolean): ResolvedCode[] {
    // A kernel thread that has borrowed a process's memory shows an address of 0.
    if (!user[0]) return [];
    const resolve = (address: number) => this.user.resolve(pid, address, firstSeen);
    const innermost = resolve(user[0] - Number(isAfterSystemCall));
    const caller = innermost?.frame === 'top' ? resolve(stackTop - 1) : null;
    const stack: ResolvedCode[] = [];
    let found = innermost ?? { code: UNKNOWN_CODE, frame: 'linked' };
    if (caller !== null && !THREAD_START.test(found.code.symbol ?? '')) {
      stack.push(found.code);
      found = caller;
    }
    for (let index = 1; ; index++) {
      const { code, frame } = found;
      stack.push(code);
      if (THREAD_START.test(code.symbol ?? '')) return stack;
      const next = index < user.length ? resolve(user[index] - 1) : null;
      if (next === null) {
        // A stripped C library does not name the function that starts a thread.
        const isStart = index > 1 && code.symbol === null && C_LIBRARY.test(code.module ?? '');
        return isStart ? stack : [...stack, MISSING_CODE];
      }
      if (frame !== 'linked') stack.push(MISSING_CODE);
      found = next;
    }
  }
}
