// Carries out a plan: one point for each address, whatever the target refuses, and breakpoints where they help.
// A site is counted whole or not at all, because part of a plan's probes would give a plausible wrong number.

import { newRecord } from '../counts/site-records';
import type { SelectedFunction } from '../select/selection';
import type { Note, Probe, Site } from '../sites/model';
import { pointsByBatch, type SiteAccount, type Tap } from './ledger';
import { REMARK } from './notes';
import { MAX_BREAKPOINTS, type PlannedSite, placeOf, placesOf, planRescue } from './plan';
import type { Slots } from './slots';
import type { Batch, Point, Target } from './target';

export interface Attached {
  /** Their probes are armed, and their slots are not yet counting. */
  readonly entries: readonly SiteAccount[];
  readonly batches: readonly Batch[];
  readonly notes: readonly Note[];
}

class Attacher {
  readonly batches: Batch[] = [];
  readonly notes: Note[] = [];
  /** By `placeOf`: where the target says that it is. */
  private readonly located = new Map<string, bigint | Note>();
  /** By address. */
  private readonly taps = new Map<bigint, Tap>();
  private readonly refusals = new Map<bigint, Note>();
  private readonly slotsTaken = new Set<number>();
  private readonly rescued = new Set<Site>();

  constructor(
    private readonly target: Target,
    private readonly slots: Slots,
  ) {}

  async attachProbes(planned: readonly PlannedSite[]): Promise<void> {
    const points = this.newPoints(planned.filter((each) => this.refusalOf(each) === null));
    if (points.length === 0) return;
    const { batches, refused } = await this.target.attach(points);
    for (const batch of batches) this.adopt(batch);
    for (const [point, note] of refused) this.refusals.set(point.address, note);
  }

  attachBreakpoints(functions: readonly SelectedFunction[], planned: readonly PlannedSite[]): void {
    const plannedBySite = new Map(planned.map((each) => [each.site.key, each]));
    let available = MAX_BREAKPOINTS;
    for (const selected of functions) {
      const refusedSites = selected.sites
        .flatMap(({ key }) => plannedBySite.get(key) ?? [])
        .map((each) => ({ ...each, refused: this.refusalOf(each) }))
        .filter(({ refused }) => refused !== null);
      const covered = new Set([...placesOf(refusedSites)].filter((place) => this.tapAt(place) !== undefined));
      const rescue = planRescue(selected, refusedSites, covered, available);
      if (rescue === null) continue;
      if ('code' in rescue) {
        this.notes.push(rescue);
        continue;
      }
      const points = this.newPoints(rescue.sites);
      const batch = points.length === 0 ? undefined : this.target.attachBreakpoints?.(points);
      if (batch !== undefined && 'code' in batch) {
        this.notes.push(REMARK.noBreakpoints(rescue.name, batch.text));
        continue;
      }
      if (batch !== undefined) {
        this.adopt(batch);
        const unsafe = refusedSites.find(({ refused }) => refused?.code === 'unsafe')?.refused ?? null;
        this.notes.push(REMARK.breakpoints(rescue.name, points.length, unsafe));
      }
      available -= points.length;
      for (const { site } of rescue.sites) this.rescued.add(site);
    }
  }

  entryOf(planned: PlannedSite): SiteAccount {
    const { site, probes } = planned;
    const refused = this.rescued.has(site) ? null : this.refusalOf(planned);
    const terms = (refused === null ? probes : []).map((probe) => {
      const tap = this.tapAt(placeOf(site, probe));
      if (tap === undefined) throw new Error(`a probe of ${site.key} was neither attached nor refused`);
      return { probe, tap };
    });
    const used = terms.map(({ probe, tap }) => ({ probe, via: tap.batch.via }));
    const caveats = [...planned.caveats, ...new Set(terms.flatMap(({ tap }) => tap.batch.caveat ?? []))];
    const entry = { site, terms, record: newRecord(site, { probes: used, refused, caveats }) };
    for (const { tap } of terms) tap.users.add(entry);
    return entry;
  }

  /** Takes out the points that only refused sites wanted, and arms the rest. */
  async arm(): Promise<void> {
    const taps = [...this.taps.values()];
    for (const [batch, points] of pointsByBatch(taps.filter(({ users }) => users.size === 0))) {
      await batch.drop(points, false);
    }
    for (const batch of this.batches) await batch.arm();
    for (const { point, users } of taps) if (users.size > 0) this.slotsTaken.delete(point.slot);
  }

  /** Those that no entry has come to own. */
  releaseSpareSlots(): void {
    for (const slot of this.slotsTaken) this.slots.release(slot);
  }

  private locate(site: Site, probe: Probe): bigint | Note {
    const place = placeOf(site, probe);
    const found = this.located.get(place) ?? this.target.locate(site, probe);
    this.located.set(place, found);
    return found;
  }

  private tapAt(place: string): Tap | undefined {
    const address = this.located.get(place);
    return typeof address === 'bigint' ? this.taps.get(address) : undefined;
  }

  /** Code that is not there comes before any other reason, and the blacklist before those that breakpoints could cure. */
  private refusalOf({ site, probes, refused }: PlannedSite): Note | null {
    const met: Note[] = [];
    for (const probe of probes) {
      const address = this.locate(site, probe);
      if (typeof address !== 'bigint') return address;
      const refusal = this.refusals.get(address);
      if (refusal !== undefined) met.push(refusal);
    }
    return met.find(({ code }) => code === 'blacklist') ?? refused ?? met[0] ?? null;
  }

  private newPoints(planned: readonly PlannedSite[]): Point[] {
    const points = new Map<bigint, Point>();
    for (const { site, probes } of planned) {
      for (const probe of probes) {
        const address = this.locate(site, probe);
        if (typeof address !== 'bigint' || points.has(address) || this.taps.has(address)) continue;
        const slot = this.slots.allocate();
        this.slotsTaken.add(slot);
        points.set(address, { slot, address, site, probe });
      }
    }
    return [...points.values()];
  }

  private adopt(batch: Batch): void {
    this.batches.push(batch);
    for (const point of batch.points) {
      this.taps.set(point.address, { point, batch, baseline: 0, cut: false, users: new Set() });
    }
  }
}

/** `rescuable` are the functions that may have breakpoints. If it throws, it leaves nothing attached. */
export async function attachSites(
  target: Target,
  slots: Slots,
  planned: readonly PlannedSite[],
  rescuable: readonly SelectedFunction[],
): Promise<Attached> {
  const attacher = new Attacher(target, slots);
  try {
    await attacher.attachProbes(planned);
    if (target.attachBreakpoints !== undefined) attacher.attachBreakpoints(rescuable, planned);
    const entries = planned.map((each) => attacher.entryOf(each));
    await attacher.arm();
    return { entries, batches: attacher.batches, notes: attacher.notes };
  } catch (error) {
    await Promise.allSettled(attacher.batches.map((batch) => batch.close()));
    throw error;
  } finally {
    attacher.releaseSpareSlots();
  }
}
