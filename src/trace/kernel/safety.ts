// The last check before a kprobe is submitted: is it safe on the code that runs?
//
// Every point's instruction is read and looked up in the list. That is a second opinion on a probe that btfgen has
// vetted. Any other (from an earlier build's metadata, or from BTF alone) is also held against the kernel's tables, and
// is refused where something cannot be read.

import type { KernelCode } from '../../arch/running-code';
import { describeExclusion, EXCLUDED_ANYWHERE, type Exclusion } from '../../arch/safe-list';
import type { Note } from '../../sites/model';
import { refusalNote, uncheckedNote, unsafeNote } from '../../sites/notes';
import type { Point, TargetContext } from '../target';
import type { KernelMemory } from './memory';
import { RunningTables } from './running-tables';

const POINTS_AT_A_TIME = 64;

export class SafetyCheck {
  private readonly tables: RunningTables;
  /** Unvetted points that have passed. Our own probes may hide them the next time. */
  private readonly passed = new Set<bigint>();

  constructor(
    private readonly memory: KernelMemory,
    private readonly code: KernelCode,
  ) {
    this.tables = new RunningTables(memory);
  }

  /** Those of the points that must not be probed. */
  async refusalsOf(points: readonly Point[], { progress }: TargetContext): Promise<Map<Point, Note>> {
    const refusals = new Map<Point, Note>();
    // Neighbours in memory share what is read.
    const ordered = [...points].sort((left, right) => Number(left.address - right.address));
    for (let first = 0; first < ordered.length; first += POINTS_AT_A_TIME) {
      await progress('Checking instructions', first, ordered.length);
      this.memory.atOneMoment(() => {
        for (const point of ordered.slice(first, first + POINTS_AT_A_TIME)) {
          const refusal = this.refusalOf(point);
          if (refusal !== null) refusals.set(point, refusal);
          else if (point.probe.vetted !== true) this.passed.add(point.address);
        }
      });
    }
    return refusals;
  }

  private refusalOf(point: Point): Note | null {
    const verdict = this.code.judge(point.address);
    if (verdict === 'not-an-instruction') return refusalNote(verdict);
    if (verdict !== null && typeof verdict !== 'string') return this.excluded(point, verdict);
    if (point.probe.vetted === true || this.passed.has(point.address)) return null;
    return verdict === null ? uncheckedNote('another kprobe hides the instruction') : this.refusalByTables(point);
  }

  private refusalByTables(point: Point): Note | null {
    const { address } = point;
    const tables = this.tables.of(point.site.image);
    const parts = this.tables.partsAround(address);
    if (tables === null || parts === null) return uncheckedNote("the kernel's tables about this code cannot be read");
    if (tables.faulting.has(address)) return this.excluded(point, EXCLUDED_ANYWHERE.faulting);
    const hazard = this.code.hazardAround(address, parts, tables.targets);
    return hazard && this.excluded(point, hazard);
  }

  /** A breakpoint may stand in for an unsafe probe, but would count a silent 0 in the middle of an instruction. */
  private excluded({ address }: Point, exclusion: Exclusion): Note {
    const start = this.tables.partsAround(address)?.own.start;
    const isInstruction = start === undefined ? null : this.code.startsInstruction(start, address);
    if (isInstruction === false) return refusalNote('not-an-instruction');
    const what = describeExclusion(exclusion);
    return isInstruction ? unsafeNote(what) : uncheckedNote(`the instruction seems to be ${what}`);
  }
}
