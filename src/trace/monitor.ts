// The checks that a run makes once a second and at its end: lost hits, incidents, and what the probes cost.

import { sumOf } from '../base/collections';
import type { Profile } from '../counts/profile';
import { withNote } from '../counts/site-records';
import { onlineCpus } from '../host/cpus';
import type { Note } from '../sites/model';
import { type Ledger, pointsByBatch, type Tap, withCounterweights } from './ledger';
import { CAVEAT, GAP, REMARK } from './notes';
import { type Load, OverheadMeter, type Relief } from './overhead';
import type { Slots } from './slots';
import type { Incident, Target } from './target';

export class Monitor {
  notes: readonly Note[] = [];
  private readonly meter: OverheadMeter<Tap>;
  /** The hits of each tap that the meter has booked. */
  private readonly booked = new WeakMap<Tap, { readonly seen: number; readonly byCpu: readonly number[] }>();
  private readonly lasting: Incident[] = [];
  private bookedUntil = 0;
  /** The price of a hit; null while the target has not measured any. */
  private sampleCost: number | null = null;
  private lost = 0;
  private lossesAreComplete = true;

  constructor(
    private readonly target: Target,
    private readonly slots: Slots,
    private readonly ledger: Ledger,
    maxOverhead: number,
  ) {
    this.meter = new OverheadMeter(maxOverhead);
  }

  /** Losses that are known are told even where the kernel may hide more. */
  get lostHits(): number | null {
    return this.lossesAreComplete || this.lost > 0 ? this.lost : null;
  }

  get overhead(): Profile['overhead'] {
    return this.sampleCost === null ? null : this.meter.summary(this.sampleCost);
  }

  /** The nanoseconds that a hit spends in the interpreter. */
  get observing(): number {
    const samples = this.slots.read('observed_samples');
    return samples > 0 ? this.slots.read('observed_nanoseconds') / samples : 0;
  }

  remark(note: Note): void {
    this.notes = withNote(this.notes, note);
  }

  /** Leaves out of the books what the taps have cost so far. */
  begin(taps: Iterable<Tap>): void {
    for (const tap of taps) {
      this.book(tap);
      this.sampleCost ??= tap.batch.nanosecondsPerHit(tap.point);
    }
  }

  /** What is lost while nothing counts is missing from no count. */
  discardLosses(): void {
    this.lossesAreComplete &&= this.target.takeLosses(false).complete;
  }

  collectLosses(final: boolean): void {
    const { hits, complete, slots } = this.target.takeLosses(final);
    this.lost += hits;
    this.lossesAreComplete &&= complete;
    this.ledger.markSlots(slots, 'gaps', GAP.lostHits);
  }

  collectIncidents(final: boolean): void {
    for (const incident of this.target.takeIncidents(final)) this.record(incident);
    if (this.slots.read('untracked_tasks') > 0) this.record({ note: GAP.untrackedTasks, affects: () => true });
  }

  /** A module that was loaded earlier is as uncovered for sites that are attached now. */
  recallLastingIncidents(): void {
    for (const incident of this.lasting) this.mark(incident);
  }

  record(incident: Incident): void {
    if (incident.note.code === 'module-loaded') this.lasting.push(incident);
    this.mark(incident);
  }

  private mark({ note, affects }: Incident): void {
    if (this.ledger.markSites(affects, note)) this.remark(note);
  }

  /** Books the cost up to `seconds` of counting, and says what should go if it is too high. */
  measure(seconds: number): Relief<Tap> | null {
    const { observing } = this;
    const loads: Load<Tap>[] = [];
    for (const tap of this.ledger.liveTaps()) {
      const before = this.booked.get(tap);
      const seen = this.slots.seen(tap.point.slot);
      if (before?.seen === seen) continue;
      const hitsByCpu = this.book(tap).map(
        (hits, cpu) => hits - (before === undefined ? hits : (before.byCpu[cpu] ?? 0)),
      );
      const observedShare = this.slots.counted(tap.point.slot) / seen;
      const cost = (tap.batch.nanosecondsPerHit(tap.point) ?? 0) + observing * observedShare;
      loads.push({ probe: tap, hitsByCpu, nanosecondsPerHit: cost });
    }
    const interval = seconds - this.bookedUntil;
    this.bookedUntil = seconds;
    return this.meter.record(loads, interval, onlineCpus().length);
  }

  private book(tap: Tap): readonly number[] {
    const byCpu = this.slots.seenByCpu(tap.point.slot);
    const seen = sumOf(byCpu, (hits) => hits);
    // Most taps are never hit, and a machine may have hundreds of CPUs.
    this.booked.set(tap, { seen, byCpu: seen === 0 ? [] : byCpu });
    return byCpu;
  }

  /** Stops the hottest taps' counts at once, and then takes their probes out. */
  async relieve({ probes, urgent, limit }: Relief<Tap>, seconds: number): Promise<void> {
    const taps = withCounterweights(probes);
    for (const tap of taps) {
      this.slots.setCounting(tap.point.slot, false);
      tap.cut = true;
    }
    const note = GAP.overhead(seconds, limit);
    const cutSlots = [...taps].map(({ point }) => point.slot);
    this.ledger.markSlots(cutSlots, 'gaps', note);
    this.remark(REMARK.cut(limit));
    await this.drop(taps, urgent, seconds);
  }

  /** Takes probes out of their batches, and marks the counts of the others if that disturbs them. */
  async drop(taps: Iterable<Tap>, urgent: boolean, seconds: number): Promise<void> {
    for (const [batch, points] of pointsByBatch(taps)) {
      if (urgent) {
        // Beforehand, since the run may end while the batch is down.
        const others = batch.points.filter((point) => !points.has(point)).map(({ slot }) => slot);
        this.ledger.markSlots(others, 'gaps', GAP.interrupted(seconds));
      }
      const disturbed = await batch.drop(points, urgent);
      if (!urgent) this.ledger.markSlots(disturbed, 'caveats', CAVEAT.handover);
    }
  }
}
