// Carries one run's counts into a book of series, and remembers what has lately been wrong with them.

import { profileSince } from '../counts/periods';
import type { Accuracy, Profile, ProfileFunction } from '../counts/profile';
import { onlineCpus } from '../host/cpus';
import type { Note } from '../sites/model';
import { identityOfFunction, type SeriesBook } from './series';

/** A doubt is shown this long after the reading that found it, so that each of several scrapers sees it. */
const DOUBT_SECONDS = 60;

export interface FunctionHealth {
  readonly label: string;
  readonly accuracy: Accuracy;
  readonly gaps: readonly string[];
  readonly countedSites: number;
  readonly refusedSites: number;
}

const isLasting = (note: Note): boolean => note.endedAt === undefined;

export class SeriesFeed {
  /** The run's last reading. */
  latest: Profile | null = null;
  /** By the function's identity. A count that is a difference of probes can step back, and is then held. */
  private readonly highest = new Map<string, number>();
  /** By the function's label: when each accuracy, and each code of a gap, was last seen. */
  private readonly doubts = new Map<string, Map<string, number>>();

  private readonly labels: SeriesBook['config']['labels'];

  constructor(readonly book: SeriesBook) {
    this.labels = book.config.labels;
  }

  /** Leaves out what the run has counted so far, which the run that it replaces has counted too. */
  skipTo(reading: Profile, now: number): void {
    this.latest = reading;
    this.book.add(profileSince(reading, reading), this.labels, now);
    for (const counted of reading.functions) {
      this.highest.set(identityOfFunction(counted), counted.hits);
      this.doubt(counted, ['lower-bound', 'reloaded'], now);
    }
  }

  /** `now` is in seconds. */
  take(reading: Profile, now: number): void {
    const earlier = this.latest;
    const period = earlier === null ? reading : profileSince(reading, earlier);
    this.latest = reading;
    const functions = period.functions.map((counted, index) => {
      const identity = identityOfFunction(counted);
      const before = this.highest.get(identity) ?? 0;
      const hits = Math.max(0, reading.functions[index].hits - before);
      this.highest.set(identity, before + hits);
      return { ...counted, hits };
    });
    this.book.add({ ...period, functions }, this.labels, now);
    const shareOf = (profile: Profile | null): number => (profile?.overhead?.percent ?? 0) * (profile?.duration ?? 0);
    this.book.overheadSeconds += (Math.max(0, shareOf(reading) - shareOf(earlier)) / 100) * onlineCpus().length;
    for (const counted of functions) {
      const codes = [counted, ...counted.sites].flatMap(({ gaps }) => gaps.map(({ code }) => code));
      this.doubt(counted, [counted.accuracy, ...codes], now);
    }
  }

  health(now: number): FunctionHealth[] {
    return (this.latest?.functions ?? []).map((counted) => {
      const label = this.book.labelOf(counted);
      const recent = [...(this.doubts.get(label) ?? [])].flatMap(([doubt, at]) =>
        now - at <= DOUBT_SECONDS ? doubt : [],
      );
      return {
        label,
        accuracy: (['approximate', 'lower-bound'] as const).find((each) => recent.includes(each)) ?? 'exact',
        gaps: recent.filter((each) => !['exact', 'lower-bound', 'approximate'].includes(each)),
        countedSites: counted.sites.filter(({ hits }) => hits !== null).length,
        refusedSites: counted.sites.filter(({ refused }) => refused !== null).length,
      };
    });
  }

  /** The sites that are not being counted at present, though they were at first. */
  get cutSites(): number {
    const sites = this.latest?.functions.flatMap((counted) => counted.sites) ?? [];
    return sites.filter(({ gaps }) => gaps.some((gap) => gap.code === 'cut-short' && isLasting(gap))).length;
  }

  /** Whether a new run might count more, as after metadata was installed or a program was replaced. */
  get hasLastingGap(): boolean {
    const owners = this.latest?.functions.flatMap((counted) => [counted, ...counted.sites]) ?? [];
    return owners.some(({ gaps }) => gaps.some((gap) => isLasting(gap) && gap.code !== 'lost-hits'));
  }

  private doubt(counted: ProfileFunction, doubts: readonly string[], now: number): void {
    const label = this.book.labelOf(counted);
    const seen = this.doubts.get(label) ?? new Map<string, number>();
    this.doubts.set(label, seen);
    for (const doubt of doubts) seen.set(doubt, now);
  }
}
