// The checks that a run makes once a second and at its end: lost hits, incidents, and what the probes cost.

import { sumOf } from '../base/collections';
import type { Profile } from '../counts/profile';
import { withNote } from '../counts/site-records';
import { onlineCpus } from '../host/cpus';
import type { Note, Site } from '../sites/model';
import { type Ledger, pointsByBatch, type SiteAccount, type Tap, withCounterweights } from './ledger';
import { CAVEAT, GAP, REMARK } from './notes';
import { type Load, OverheadMeter, type Relief } from './overhead';
import type { Slots } from './slots';
import type { Incident, Target } from './target';

export class Monitor {
  notes: readonly Note[] = [];
  private readonly meter: OverheadMeter<Tap>;
  /** The hits of each tap that the meter has booked. */
  private readonly booked = new WeakMap<Tap, { readonly seen: number; readonly byCpu: readonly number[] }>();
  /** By the module's name: its loading, while its copies have no probes. */
  private readonly uncovered = new Map<string, Incident>();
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
    private readonly mayHaveMissedTasks: () => boolean,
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
    this.ledger.markSlots(slots, 'gaps', GAP.lostHits, true);
  }

  collectIncidents(final: boolean, seconds: number): Incident[] {
    const incidents = this.target.takeIncidents(final);
    for (const incident of incidents) {
      this.record(incident);
      const { module } = incident;
      if (module?.isLoaded) this.uncovered.set(module.name, incident);
      else if (module !== undefined && this.uncovered.delete(module.name))
        this.ledger.endGap(this.ledger.entries.values(), GAP.moduleLoaded(module.name), seconds);
    }
    if (this.slots.read('untracked_tasks') > 0) this.record({ note: GAP.untrackedTasks, affects: () => true });
    if (this.mayHaveMissedTasks()) this.record({ note: GAP.unseenTasks, affects: () => true });
    return incidents;
  }

  /** A module that was loaded earlier is as uncovered for sites that are attached now. */
  recallLastingIncidents(): void {
    for (const incident of this.uncovered.values()) this.record(incident);
  }

  record({ note, affects, isPassing }: Incident): void {
    if (this.ledger.markSites(affects, note, isPassing)) this.remark(note);
  }

  /** The module has been searched, and `sites` are all that the run wants in it. `staysOpen` are not settled by that. */
  settleModule(module: string, sites: readonly Site[], staysOpen: (site: Site) => boolean): void {
    const keys = new Set(sites.map(({ key }) => key));
    const entries = [...this.ledger.entries.values()];
    const gap = GAP.moduleLoaded(module);
    const isOpen = ({ site, terms }: SiteAccount): boolean =>
      staysOpen(site) || (keys.has(site.key) && terms.some(({ tap }) => tap.cut));
    const settled = entries.filter((entry) => !isOpen(entry));
    this.uncovered.delete(module);
    this.ledger.withdrawGap(settled, gap);
    if (settled.length === entries.length) this.notes = this.notes.filter(({ text }) => text !== gap.text);
    this.record({ note: GAP.probedLate(module), affects: ({ key }) => keys.has(key), isPassing: true });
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
  async relieve({ probes, urgent, limit }: Relief<Tap>, seconds: number): Promise<{ taps: Tap[]; gap: Note }> {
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
    return { taps: [...taps], gap: note };
  }

  /** Takes probes out of their batches, and marks the counts of the others if that disturbs them. */
  async drop(taps: Iterable<Tap>, urgent: boolean, seconds: number): Promise<void> {
    for (const [batch, points] of pointsByBatch(taps)) {
      if (urgent) {
        // Beforehand, since the run may end while the batch is down.
        const others = batch.points.filter((point) => !points.has(point)).map(({ slot }) => slot);
        this.ledger.markSlots(others, 'gaps', GAP.interrupted(seconds), true);
      }
      const disturbed = await batch.drop(points, urgent);
      if (!urgent) this.ledger.markSlots(disturbed, 'caveats', CAVEAT.handover, true);
    }
  }
}
