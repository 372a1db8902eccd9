// Probes on two system calls that this process can make at will. They prove that a probe placed by our arithmetic
// fires and is routed, before any count is believed, and they measure what a hit costs on this machine.

import type { KernelCode, ProbeForm } from '../../arch/running-code';
import { silentProbeError } from '../../host/diagnose/attach-errors';
import { addon, type HarmlessSystemCall } from '../addon';
import { HOST_CODE } from '../host-code';
import type { Gatekeeper, KprobeContext, KprobePoint, KprobeSet } from './kprobes';

/** Rarely called, so that the canaries cost the machine nothing, and early in kallsyms, which is slow to read. */
export const CANARY_SYMBOLS = {
  getsid: `${HOST_CODE.systemCallPrefix}getsid`,
  getpgid: `${HOST_CODE.systemCallPrefix}getpgid`,
} as const;

const BURSTS = 5;
const CALLS_PER_BURST = 40;

export interface CanaryPoint extends KprobePoint {
  readonly call: HarmlessSystemCall;
}

export type Register = (
  points: readonly CanaryPoint[],
  gatekeeper: Gatekeeper<CanaryPoint>,
) => Promise<KprobeSet<CanaryPoint>>;

/** The quickest of several bursts, since an interruption only ever adds time. */
function nanosecondsPerCall(call: HarmlessSystemCall): number {
  const bursts = Array.from({ length: BURSTS }, () => addon().timeSystemCall(call, CALLS_PER_BURST));
  return Math.min(...bursts) / CALLS_PER_BURST;
}

export class Canary {
  private readonly costs = new Map<ProbeForm, number>();

  private constructor(
    private readonly context: KprobeContext,
    private readonly code: KernelCode,
    private readonly set: KprobeSet<CanaryPoint>,
  ) {}

  /**
   * One probe sits on an ftrace call, as those on out-of-line copies do. The other sits just after one, and is a trap
   * until an x86 kernel turns it into a jump some ticks later, which is why it is timed at once. On arm64 both are traps.
   */
  static async open(
    context: KprobeContext,
    code: KernelCode,
    symbols: ReadonlyMap<string, bigint>,
    register: Register,
  ): Promise<Canary> {
    const getsid = symbols.get(CANARY_SYMBOLS.getsid);
    const getpgid = symbols.get(CANARY_SYMBOLS.getpgid);
    if (getsid === undefined || getpgid === undefined) throw silentProbeError();
    const { slots } = context;
    const inner = code.pastFtraceCall(getpgid);
    const verdict = inner === null ? null : code.judge(inner);
    const second =
      inner === null || (verdict !== null && typeof verdict !== 'string') ? code.probedAddress(getpgid) : inner;
    const points: CanaryPoint[] = [
      { call: 'getsid', slot: slots.allocate(), address: code.probedAddress(getsid) },
      { call: 'getpgid', slot: slots.allocate(), address: second },
    ];
    const unprobed = points.map(({ call }) => nanosecondsPerCall(call));
    const canary = new Canary(context, code, await register(points, { admits: () => true, refused: () => {} }));
    try {
      await canary.set.arm();
      for (const [index, { call, address }] of [...points.entries()].reverse()) {
        const form = code.formOfProbe(address);
        const cost = nanosecondsPerCall(call) - unprobed[index];
        if (cost > 0 && code.formOfProbe(address) === form) canary.costs.set(form, cost);
      }
      if (canary.set.points.length < points.length || !canary.fires()) throw silentProbeError();
      return canary;
    } catch (error) {
      await canary.close();
      throw error;
    }
  }

  /** Makes system calls, which a run that is counting would count. */
  fires(): boolean {
    return this.set.points.every(({ call, slot }) => {
      const before = this.context.slots.seen(slot);
      addon().timeSystemCall(call, 1);
      return this.context.slots.seen(slot) > before;
    });
  }

  /** A weaker check than `fires`, but one that adds to no count. */
  looksArmed(): boolean {
    return this.set.points.every(({ address }) => this.code.mayHoldProbe(address));
  }

  /** A jump costs about what an ftrace call does: both save the registers and take no trap. */
  nanosecondsPerHit(form: ProbeForm): number | null {
    return this.costs.get(form) ?? this.costs.get('ftrace') ?? this.costs.get('jump') ?? this.costs.get('trap') ?? null;
  }

  close(): Promise<void> {
    return this.set.close();
  }
}
