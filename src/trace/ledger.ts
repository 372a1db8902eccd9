// The run's books: which slots each site is counted from, and the arithmetic from their counters to its hits.

import type { ProbeCount, SiteCount } from '../counts/counts';
import type { Note, Probe, Site } from '../sites/model';
import { CAVEAT } from './notes';
import type { Batch, Point } from './target';

/** One instrumented address, which any number of sites may share. */
export interface Tap {
  readonly point: Point;
  readonly batch: Batch;
  /** The slot's counter when the tap began to count. */
  baseline: number;
  /** Taken out for its cost. Its count stays as it was. */
  cut: boolean;
  readonly users: Set<SiteAccount>;
}

export interface TappedProbe {
  readonly probe: Probe;
  readonly tap: Tap;
}

/** One site of the run. It has no terms when it is refused or unreachable. */
export interface SiteAccount {
  readonly site: Site;
  readonly terms: readonly TappedProbe[];
  readonly refused: Note | null;
  caveats: readonly Note[];
  gaps: readonly Note[];
  startedAt: number;
}

export function withNote(notes: readonly Note[], note: Note): readonly Note[] {
  return notes.some(({ text }) => text === note.text) ? notes : [...notes, note];
}

export function hasNegativeWeight({ terms }: SiteAccount): boolean {
  return terms.some(({ probe }) => probe.weight < 0);
}

/** The taps, and every other that one of them is subtracted from or that is subtracted from one of them. */
export function withCounterweights(taps: Iterable<Tap>): Set<Tap> {
  const all = new Set(taps);
  // A Set's iterator also visits what is added meanwhile.
  for (const tap of all) {
    for (const entry of tap.users) if (hasNegativeWeight(entry)) for (const term of entry.terms) all.add(term.tap);
  }
  return all;
}

export function countSite(
  entry: SiteAccount,
  executions: (term: TappedProbe) => number,
  moreGaps: readonly Note[],
): SiteCount {
  const probes = entry.terms.map(
    (term): ProbeCount => ({
      section: term.probe.section,
      address: term.probe.address,
      weight: term.probe.weight,
      via: term.tap.batch.via,
      hits: executions(term),
    }),
  );
  const sum = probes.reduce((total, { weight, hits }) => total + weight * hits, 0);
  const gaps = moreGaps.length === 0 ? entry.gaps : [...entry.gaps, ...moreGaps];
  // A hit that a subtracted probe misses makes the count too high, so a gap no longer means a lower bound.
  const unbalanced = sum < 0 || (gaps.length > 0 && hasNegativeWeight(entry));
  return {
    probes,
    hits: probes.length === 0 ? null : Math.max(0, sum),
    refused: entry.refused,
    caveats: unbalanced ? [...entry.caveats, CAVEAT.unbalanced] : entry.caveats,
    gaps,
    startedAt: entry.startedAt,
  };
}

export class Ledger {
  /** By `Site.key`. */
  readonly entries = new Map<string, SiteAccount>();
  /** By slot. */
  readonly taps = new Map<number, Tap>();

  add(entries: readonly SiteAccount[]): void {
    for (const entry of entries) {
      this.entries.set(entry.site.key, entry);
      for (const { tap } of entry.terms) this.taps.set(tap.point.slot, tap);
    }
  }

  /** Returns the taps that have lost a user. Those that have none left are forgotten. */
  remove(sites: readonly Site[]): Set<Tap> {
    const changed = new Set<Tap>();
    for (const { key } of sites) {
      const entry = this.entries.get(key);
      if (entry === undefined) continue;
      this.entries.delete(key);
      for (const { tap } of entry.terms) {
        tap.users.delete(entry);
        changed.add(tap);
        if (tap.users.size === 0) this.taps.delete(tap.point.slot);
      }
    }
    return changed;
  }

  /** Gives a gap or a caveat to every site that is counted from one of the slots. */
  markSlots(slots: Iterable<number>, kind: 'gaps' | 'caveats', note: Note): void {
    for (const slot of slots) {
      for (const entry of this.taps.get(slot)?.users ?? []) entry[kind] = withNote(entry[kind], note);
    }
  }

  /** Gives a gap to the counted sites that it affects, and says whether there is any. */
  markSites(affects: (site: Site) => boolean, note: Note): boolean {
    const affected = [...this.entries.values()].filter(({ site, terms }) => terms.length > 0 && affects(site));
    for (const entry of affected) entry.gaps = withNote(entry.gaps, note);
    return affected.length > 0;
  }

  liveTaps(): Tap[] {
    return [...this.taps.values()].filter(({ cut }) => !cut);
  }
}

export function pointsByBatch(taps: Iterable<Tap>): Map<Batch, Set<Point>> {
  const points = new Map<Batch, Set<Point>>();
  for (const { batch, point } of taps) points.set(batch, (points.get(batch) ?? new Set<Point>()).add(point));
  return points;
}
