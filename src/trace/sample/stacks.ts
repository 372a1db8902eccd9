// Turns a sampled stack's addresses into code, and says where callers are missing from it.

import { tryReadText } from '../../host/files';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata } from '../../sites/model';
import { KernelAddresses } from '../addresses/kernel-addresses';
import { kernelWalkOf } from '../addresses/link-register';
import { RangeLookup, type ResolvedCode, UNKNOWN_CODE } from '../addresses/resolved';
import { UserAddresses } from '../addresses/user-addresses';
import { MISSING_CODE, originOf, userStackOf } from '../addresses/user-stack';
import { type RawStack, SAMPLE_DEPTH } from './tables';

export interface SampledStack extends Pick<RawStack, 'samples' | 'missed' | 'comm'> {
  /** Innermost first, one for each real frame. Equal places are the same object. */
  readonly kernel: readonly ResolvedCode[];
  readonly user: readonly ResolvedCode[];
  /** The CPU had nothing to do. An interrupt that it serves meanwhile is work. */
  readonly isIdle: boolean;
}

/** Stands for the whole stack of this process. */
const OWN_CODE: ResolvedCode = { ...UNKNOWN_CODE, module: 'inlinetrace' };

/** The frame outside one of these was interrupted, so its address is no return address. */
const TRAP_ENTRY = /^(asm_|el1[ht]_64_(irq|fiq|sync|error)$)/;
const INTERRUPT_ENTRY = /^(asm_(sysvec_|common_interrupt|spurious_interrupt)|el[01][ht]_64_(irq|fiq)$)/;
const IDLE_WAIT = /^(default_idle_call|cpuidle_enter_state|cpu_idle_poll)\b/;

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

  /** With null for `programs`, a stack ends where the kernel was entered. */
  constructor(
    kernel: ImageSet | null,
    private readonly programs: readonly ImageMetadata[] | null,
  ) {
    this.kernel = new KernelAddresses(kernel, this.lookup);
    this.user = new UserAddresses(programs ?? [], this.lookup);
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
    for (const address of kernelWalkOf([...raw.kernel], (each) => this.inKernel(each))) {
      const code = this.inKernel(isReturn ? address - 1n : address);
      kernel.push(code);
      isReturn = !TRAP_ENTRY.test(code.symbol ?? '');
    }
    const origin = originOf(kernel.map(({ symbol }) => symbol));
    const user =
      this.programs === null ? [] : raw.pid === process.pid ? [OWN_CODE] : userStackOf(this.user, raw, origin);
    if (raw.kernel.length === SAMPLE_DEPTH) kernel.push(MISSING_CODE);
    const { samples, missed, comm } = raw;
    return { samples, missed, comm, kernel, user, isIdle: raw.isIdleTask && waitsIdle(kernel) };
  }

  private inKernel(address: bigint): ResolvedCode {
    const code = this.known.get(address) ?? this.kernel.resolve(address);
    this.known.set(address, code);
    return code;
  }
}
