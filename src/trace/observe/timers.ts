// The run's side of timing: the probes on each site's exits, and what they tell the interpreter to do.

import { stackPointer } from '../../arch/registers';
import { partition, sumOf } from '../../base/collections';
import { InlinetraceError } from '../../base/error';
import { listedTiming } from '../../counts/latency';
import type { SiteTiming } from '../../counts/observations';
import type { Outcome } from '../../expr/evaluate';
import type { Instruction } from '../../expr/instructions';
import { endingInstruction, type Timer } from '../../expr/recipe';
import type { ImageMetadata, Note, Site } from '../../sites/model';
import { UNTIMED } from '../../sites/timing/notes';
import { type Ending, TimingPlanner } from '../../sites/timing/plan';
import type { SiteAccount, Tap } from '../ledger';
import type { Slots } from '../slots';

/** A site as it was attached. */
interface Timed {
  readonly site: Site;
  /** Null if it is untimed, by its plan or because an exit's probe was refused. */
  readonly timer: Timer | null;
  readonly untimed: Note | null;
  readonly entryTaps: readonly Tap[];
  readonly exitTaps: readonly Tap[];
  probeNanoseconds: number | null;
}

/** What a slot does about the calls that are under way, before and after it starts any. */
export interface SlotEndings {
  readonly before: readonly Instruction[];
  readonly after: readonly Instruction[];
}

function exitSite(site: Site, { image, section, address, host, vetted }: Ending, index: number): Site {
  const probes = [{ section, address, weight: 1, locations: [], vetted }];
  return { ...site, key: `${site.key}/exit${index}`, image, section, address, host, params: [], probes, caveats: [] };
}

/** By how often each was hit; null if none was. */
function meanCost(taps: readonly Tap[], slots: Slots): number | null {
  const priced = taps.flatMap(({ batch, point }) => {
    const hits = slots.seen(point.slot);
    const cost = hits === 0 ? null : batch.nanosecondsPerHit(point);
    return cost === null ? [] : { hits, cost };
  });
  return priced.length === 0
    ? null
    : sumOf(priced, ({ hits, cost }) => hits * cost) / sumOf(priced, ({ hits }) => hits);
}

export class CallTimers {
  /** Cleared, before any exit is asked for, by a run that reads nothing at the exits. */
  needsResults = true;
  private readonly planner: TimingPlanner;
  /** By `Site.key`. */
  private readonly exits = new Map<string, readonly Site[]>();
  private readonly attached = new Map<string, Timed>();
  /** By the key of an exit's own site. */
  private readonly endings = new Map<string, { readonly site: Site; readonly endings: readonly Ending[] }>();
  private timersUsed = 0;

  constructor(kernel: () => ImageMetadata | null) {
    this.planner = new TimingPlanner(kernel);
  }

  /** Throws if the files that timing needs are missing for every one of the sites. */
  requireMetadata(sites: readonly Site[]): void {
    const lacks = [...new Set(sites.map(({ image }) => image))].map((image) => this.planner.lackOf(image));
    if (lacks[0] && !lacks.includes(null)) throw new InlinetraceError('not-found', lacks[0].text);
  }

  /** A site of its own for each address at which a call of these may end. */
  exitsOf(sites: readonly Site[]): Site[] {
    return sites.flatMap((site) => {
      const known = this.exits.get(site.key);
      if (known !== undefined || site.unreachable) return known ?? [];
      const placeOf = ({ image, section, address }: Ending): string => `${image.info.name} ${section} ${address}`;
      const chosen = this.planner
        .planOf(site)
        .endings.map((each) => (this.needsResults ? each : (each.cheaper ?? each)));
      const exits = [...partition(chosen, placeOf).values()].map((endings, index) => {
        const exit = exitSite(site, endings[0], index);
        this.endings.set(exit.key, { site, endings });
        return exit;
      });
      this.exits.set(site.key, exits);
      return exits;
    });
  }

  isExit({ key }: Site): boolean {
    return this.endings.has(key);
  }

  outcomeOf(site: Site): Outcome {
    const { untimed, result } = this.planner.planOf(site);
    const isTimed = (this.attached.get(site.key)?.untimed ?? untimed) === null;
    return { isTimed, resultRegister: isTimed && typeof result === 'number' ? result : null };
  }

  /** Before the site is attached, one that stands in for its own. */
  timerOf(site: Site): Timer | null {
    return this.outcomeOf(site).isTimed ? (this.attached.get(site.key)?.timer ?? this.newTimer(site, 0)) : null;
  }

  /** Takes sites together with their exits. A site is timed only if all of those have their probes. */
  admit(accounts: readonly SiteAccount[]): void {
    const byKey = new Map(accounts.map((account) => [account.site.key, account]));
    for (const account of accounts.filter(({ site }) => !this.isExit(site))) {
      const { site, record } = account;
      const exits = this.exitsOf([site]).flatMap(({ key }) => byKey.get(key) ?? []);
      const refusal = exits.find((exit) => exit.record.refused !== null)?.record.refused ?? null;
      const untimed = this.planner.planOf(site).untimed ?? record.refused ?? (refusal && UNTIMED.exitRefused(refusal));
      const timer = this.newTimer(site, ++this.timersUsed);
      const tapsOf = ({ terms }: SiteAccount): Tap[] => terms.map(({ tap }) => tap);
      const taps = { entryTaps: tapsOf(account), exitTaps: exits.flatMap(tapsOf) };
      this.attached.set(site.key, { site, timer: untimed ? null : timer, untimed, ...taps, probeNanoseconds: null });
      const partners = [account, ...exits];
      if (untimed === null) for (const each of partners) each.partners = partners;
    }
    this.planner.releaseFiles();
  }

  /** `sites` are all that have a probe in the slot. */
  endingsAt(sites: readonly Site[]): SlotEndings {
    const [before, after, givingUp]: Instruction[][] = [[], [], []];
    for (const each of sites) {
      const { site, endings } = this.endings.get(each.key) ?? { site: each, endings: null };
      const timer = this.attached.get(site.key)?.timer ?? null;
      if (timer === null) continue;
      // A call that is still open at its own entry was left in some way that no probe saw.
      if (endings === null) givingUp.push(endingInstruction('give-up', timer, 0));
      for (const { kind, stackDistance, isImmediate } of endings ?? [])
        (isImmediate ? after : kind === 'give-up' ? givingUp : before).push(
          endingInstruction(kind, timer, stackDistance),
        );
    }
    return { before: [...before, ...givingUp], after };
  }

  /**
   * The clock is read inside each probe, so a duration holds the second half of one and the first half of another. A
   * uprobe's instruction is stepped only after the program has run. `observing` is the program's own time for a hit.
   */
  calibrate(slots: Slots, observing: number): void {
    for (const timed of this.attached.values()) {
      const entry = timed.timer === null ? null : meanCost(timed.entryTaps, slots);
      if (entry === null) continue;
      const exit = timed.site.image.info.kind === 'program' ? entry : (meanCost(timed.exitTaps, slots) ?? entry);
      timed.probeNanoseconds = Math.round((entry + exit + observing) / 2);
    }
  }

  timingOf(site: Site): SiteTiming {
    const listed = listedTiming(this.planner.planOf(site));
    const { untimed = listed.untimed, probeNanoseconds = null } = this.attached.get(site.key) ?? {};
    return { ...listed, untimed, resultUnavailable: listed.resultUnavailable ?? untimed, probeNanoseconds };
  }

  private newTimer(site: Site, number: number): Timer {
    const unwindsAtExits = this.planner.planOf(site).endings.every(({ unwinds }) => unwinds);
    return { number, stackRegister: stackPointer(site.image.info.architecture), unwindsAtExits };
  }
}
