// The run's books: which slots each site is counted from, and the arithmetic from their counters to its hits.

import type { ProfileSite } from '../counts/profile';
import { marked, recounted, subtracts, unmarked } from '../counts/site-records';
import type { Note, Probe, Site } from '../sites/model';
import type { Batch, Point } from './target';

/** One instrumented address, which any number of sites may share. */
export interface Tap {
  /** These two change when it is put back. Its slot never does. */
  point: Point;
  batch: Batch;
  /** The slot's counter when the tap began to count. */
  baseline: number;
  /** Taken out, for its cost or with its module. Its count stays as it was. */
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
  /** What the result shows of it. Its probes are the terms, in order. */
  record: ProfileSite;
  /** A timed site and its exits, which are of no use without each other. */
  partners?: readonly SiteAccount[];
}

/** The taps, and every other that one of them is subtracted from or that is subtracted from or paired with one. */
export function withCounterweights(taps: Iterable<Tap>): Set<Tap> {
  const all = new Set(taps);
  // A Set's iterator also visits what is added meanwhile.
  for (const tap of all) {
    for (const entry of tap.users) {
      const bound = entry.partners ?? (subtracts(entry.record) ? [entry] : []);
      for (const { terms } of bound) for (const term of terms) all.add(term.tap);
    }
  }
  return all;
}

type NoteKind = 'gaps' | 'caveats';

export class Ledger {
  /** By `Site.key`. */
  readonly entries = new Map<string, SiteAccount>();
  /** By slot. */
  readonly taps = new Map<number, Tap>();
  /** The notes that end by themselves, each with whether it was given again since the last look. */
  private readonly passing = new Map<SiteAccount, Map<string, { kind: NoteKind; note: Note; isFresh: boolean }>>();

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
  markSlots(slots: Iterable<number>, kind: NoteKind, note: Note, isPassing = false): void {
    for (const slot of slots) {
      for (const entry of this.taps.get(slot)?.users ?? []) this.mark(entry, kind, note, isPassing);
    }
  }

  /** Gives a gap to the counted sites that it affects, and says whether there is any. */
  markSites(affects: (site: Site) => boolean, note: Note, isPassing = false): boolean {
    const affected = [...this.entries.values()].filter(({ site, terms }) => terms.length > 0 && affects(site));
    for (const entry of affected) this.mark(entry, 'gaps', note, isPassing);
    return affected.length > 0;
  }

  /** The gap stays in the run's counts, and is in no period that begins later. */
  endGap(entries: Iterable<SiteAccount>, gap: Note, endedAt: number): void {
    for (const entry of entries) {
      if (entry.record.gaps.some((note) => note.text === gap.text && note.endedAt === undefined))
        entry.record = marked(entry.record, 'gaps', { ...gap, endedAt });
    }
  }

  /** For a gap that has turned out to be none. */
  withdrawGap(entries: Iterable<SiteAccount>, gap: Note): void {
    for (const entry of entries) entry.record = unmarked(entry.record, 'gaps', ({ text }) => text === gap.text);
  }

  /** Ends the passing notes that were not given again since the last call. */
  endPassing(endedAt: number): void {
    for (const [entry, notes] of this.passing) {
      for (const [text, each] of notes) {
        if (!each.isFresh) {
          entry.record = marked(entry.record, each.kind, { ...each.note, endedAt });
          notes.delete(text);
        }
        each.isFresh = false;
      }
      if (notes.size === 0) this.passing.delete(entry);
    }
  }

  private mark(entry: SiteAccount, kind: NoteKind, note: Note, isPassing: boolean): void {
    entry.record = marked(entry.record, kind, note);
    if (!isPassing) return;
    const notes = this.passing.get(entry) ?? new Map();
    this.passing.set(entry, notes.set(note.text, { kind, note, isFresh: true }));
  }

  /** Brings every record up to date. */
  recount(executions: (tap: Tap, site: Site) => number): void {
    for (const entry of this.entries.values()) {
      entry.record = recounted(entry.record, (index) => executions(entry.terms[index].tap, entry.site));
    }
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
