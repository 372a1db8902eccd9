// Each site's latest count and its recent rates. Rows refer to tracks, so a refresh rebuilds no row.

import type { Profile, ProfileFunction, ProfileSite } from '../counts/profile';

/** How many rates a track remembers, which is the widest sparkline. */
export const HISTORY = 32;
/** A rate over less time than this is mostly noise. */
const SHORTEST_SAMPLE_SECONDS = 0.09;

export interface Track {
  readonly function: ProfileFunction;
  site: ProfileSite;
  /** The site at the last two samples. */
  sampled: ProfileSite | null;
  sampledBefore: ProfileSite | null;
  /** A ring of hits a second; null until the first hit, which most sites never get. */
  rates: Float32Array | null;
}

export class Tracks {
  /** Samples taken so far, and the seconds that the last one spans. */
  samples = 0;
  sampleSeconds = 0;
  private sampledAt = 0;
  private byId = new Map<string, Track>();
  /** In the profile's order. */
  private ordered: Track[] = [];

  of(site: ProfileSite): Track {
    const track = this.byId.get(site.id);
    if (track === undefined) throw new Error(`no track for the site ${site.id}`);
    return track;
  }

  /** Takes in a newer profile, and says whether its sites are not the same ones as before. */
  update(profile: Profile): boolean {
    const changed = !this.refresh(profile);
    if (changed) this.rebuild(profile);
    if (profile.duration - this.sampledAt >= SHORTEST_SAMPLE_SECONDS) this.sample(profile.duration);
    return changed;
  }

  /** Hits a second in the last sample. */
  latestRate({ rates }: Track): number {
    return rates === null ? 0 : rates[(this.samples - 1) % HISTORY];
  }

  /** The summed rates of the last `count` samples, oldest first; fewer while the run is young. */
  recentRates(tracks: readonly Track[], count: number): number[] {
    const length = Math.min(count, this.samples, HISTORY);
    const sums = new Array<number>(length).fill(0);
    for (const { rates } of tracks) {
      if (rates === null) continue;
      for (let index = 0; index < length; index++) sums[index] += rates[(this.samples - length + index) % HISTORY];
    }
    return sums;
  }

  private refresh(profile: Profile): boolean {
    let found = 0;
    for (const { sites } of profile.functions) {
      for (const site of sites) {
        const track = this.ordered[found++];
        if (track?.site === site) continue;
        if (track?.site.id !== site.id) return false;
        track.site = site;
      }
    }
    return found === this.ordered.length;
  }

  private rebuild(profile: Profile): void {
    const known = this.byId;
    this.byId = new Map();
    for (const entry of profile.functions) {
      for (const site of entry.sites) {
        const { sampled = null, sampledBefore = null, rates = null } = known.get(site.id) ?? {};
        this.byId.set(site.id, { function: entry, site, sampled, sampledBefore, rates });
      }
    }
    this.ordered = [...this.byId.values()];
  }

  private sample(now: number): void {
    const slot = this.samples++ % HISTORY;
    for (const track of this.ordered) {
      const { site } = track;
      if (site === track.sampledBefore && track.rates === null) continue;
      const gained = (site.hits ?? 0) - (track.sampled?.hits ?? 0);
      const seconds = now - Math.max(this.sampledAt, site.startedAt);
      if (gained > 0) track.rates ??= new Float32Array(HISTORY);
      if (track.rates !== null) track.rates[slot] = gained > 0 && seconds > 0 ? gained / seconds : 0;
      track.sampledBefore = track.sampled;
      track.sampled = site;
    }
    this.sampleSeconds = now - this.sampledAt;
    this.sampledAt = now;
  }
}
