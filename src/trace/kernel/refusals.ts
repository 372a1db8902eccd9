// Finds the real reason when the kernel refuses a kprobe that the metadata did not predict, since all it says is EINVAL.

import { join } from 'node:path';
import type { KernelCode } from '../../arch/running-code';
import { tryReadText } from '../../host/files';
import { findKernelSymbols } from '../../host/kallsyms';
import { mountPoints } from '../../host/mounts';
import type { Note } from '../../sites/model';
import { refusalNote } from '../../sites/notes';
import { HOST_CODE } from '../host-code';
import { REFUSED } from '../notes';
import type { Point } from '../target';
import type { RunningImages } from './images';
import type { Gatekeeper } from './kprobes';

type Range = readonly [start: bigint, end: bigint];

const BLACKLISTED_SECTIONS = ['kprobes', 'noinstr', 'entry', 'cpuidle', ...HOST_CODE.blacklistedText];

/** The kernel's own list where debugfs shows it. Else the sections that are on it whole, which are most of it. */
function readBlacklist(): Range[] {
  for (const debugfs of mountPoints('debugfs')) {
    const listing = tryReadText(join(debugfs, 'kprobes', 'blacklist')) ?? '';
    const rows = [...listing.matchAll(/^(0x[0-9a-f]+)-(0x[0-9a-f]+)/gm)];
    if (rows.length > 0) return rows.map(([, start, end]) => [BigInt(start), BigInt(end)]);
  }
  const bounds = BLACKLISTED_SECTIONS.map((section) => [`__${section}_text_start`, `__${section}_text_end`]);
  const symbols = findKernelSymbols(bounds.flat());
  return bounds.map(([start, end]) => [symbols.get(start) ?? 0n, symbols.get(end) ?? 0n]);
}

export class Refusals implements Gatekeeper<Point> {
  private readonly reasons = new Map<Point, Note>();
  private blacklist: Range[] | undefined;
  private refusesNotrace = false;

  constructor(
    private readonly code: KernelCode,
    private readonly images: RunningImages,
  ) {}

  admits(point: Point): boolean {
    if (!this.images.isStillLoaded(point.site.image)) {
      this.reasons.set(point, REFUSED.moduleAbsent(point.site.image.info.name));
      return false;
    }
    // Each notrace refusal puts a warning in the kernel log, so after the first, no such point is submitted.
    // The kernel lets a clone (`f.isra.0`) through if `f` has an ftrace call, which cannot be seen from here.
    if (!this.refusesNotrace || point.site.host?.symbol.includes('.') || !this.isInNotraceHost(point)) return true;
    this.refused(point, 'EINVAL');
    return false;
  }

  refused(point: Point, errno: string): void {
    this.reasons.set(point, this.explain(point, errno));
  }

  /** The refusals since the last call. */
  take(): Map<Point, Note> {
    const reasons = new Map(this.reasons);
    this.reasons.clear();
    return reasons;
  }

  private explain(point: Point, errno: string): Note {
    if (errno === 'EILSEQ') return refusalNote('not-an-instruction');
    if (errno === 'EBUSY') return REFUSED.ftraceBusy;
    if (errno !== 'EINVAL') return REFUSED.unexplained(errno);
    this.blacklist ??= readBlacklist();
    if (this.blacklist.some(([start, end]) => point.address >= start && point.address < end)) {
      return refusalNote('blacklist');
    }
    if (this.isInNotraceHost(point)) {
      this.refusesNotrace = true;
      return refusalNote('notrace');
    }
    const code = this.code.explainRefusal(point.address);
    return code === null ? REFUSED.unexplained(errno) : refusalNote(code);
  }

  private isInNotraceHost({ site }: Point): boolean {
    // A cold part has no ftrace call of its own, and goes by its parent's.
    if (site.host === null || site.host.symbol.includes('.cold')) return false;
    const hostAddress = this.images.runtimeAddress(site.image, site.section, site.address - BigInt(site.host.offset));
    return typeof hostAddress === 'bigint' && this.code.pastFtraceCall(hostAddress) === null;
  }
}
