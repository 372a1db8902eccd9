// Tallies one word at some sites for the measures' own use, while all other sites are only counted.

import type { Profile } from '../../counts/profile';
import { RECORD_HEADER_BYTES } from '../../expr/instructions';
import { ExpressionQuery, type ProbeQuery } from '../../expr/query';
import { NO_READING, type Reading } from '../../expr/reading';
import type { Selection } from '../../select/selection';
import type { Site } from '../../sites/model';
import type { Measure } from '../measure';
import { Observer } from './observer';

/** Null for a site at which there is nothing to read. */
export type SiteReader = (site: Site) => Reading | null;

/** The hits of each value, by `Site.key`. Null stands for those whose value was unreadable, or found no room. */
export type ValueCounts = ReadonlyMap<string, ReadonlyMap<string | null, number>>;

class ReaderQuery extends ExpressionQuery {
  constructor(private readonly reader: SiteReader) {
    super({ by: ['value'], hist: null, where: null }, [], () => null);
  }

  override at(site: Site): ProbeQuery {
    return { where: null, by: [this.reader(site) ?? NO_READING], hist: null };
  }
}

export class OwnValues implements Measure {
  private readonly readers: SiteReader[] = [];
  private observer: Observer | undefined;
  /** Kept for when the maps are gone. */
  private last: ValueCounts | null = null;

  add(reader: SiteReader): void {
    this.readers.push(reader);
  }

  /** Once every reader has been added. With none, the run does without an observer. */
  observerFor(selection: Selection, sites: readonly Site[]): Observer | undefined {
    if (this.readers.length === 0) return undefined;
    const reader: SiteReader = (site) => this.readers.map((each) => each(site)).find(Boolean) ?? null;
    const appliesTo = (site: Site): boolean => reader(site) !== null;
    const own = {
      query: new ReaderQuery(reader),
      appliesTo,
      sites: sites.filter(appliesTo),
      keyBytes: RECORD_HEADER_BYTES + 8,
    };
    this.observer = new Observer({}, selection, undefined, null, own);
    return this.observer;
  }

  read(): ValueCounts {
    if (this.last !== null || this.observer === undefined) return this.last ?? new Map();
    const { tallies, untallied } = this.observer.read();
    const counts = new Map([...untallied].map(([key, hits]) => [key, new Map<string | null, number>([[null, hits]])]));
    for (const { siteKey, values, hits } of tallies) {
      const ofSite = counts.get(siteKey) ?? new Map<string | null, number>();
      const value = values[0] || null;
      counts.set(siteKey, ofSite.set(value, (ofSite.get(value) ?? 0) + hits));
    }
    return counts;
  }

  close(): void {
    this.last = this.read();
  }

  annotate(profile: Profile): Profile {
    return profile;
  }
}
