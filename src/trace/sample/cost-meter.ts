// Gives each counted function the samples that are its own, and keeps the probes' samples out of them.

import { partition, sumOf } from '../../base/collections';
import { judgeCost } from '../../counts/cost';
import type { Profile, ProfileFunction } from '../../counts/profile';
import { type CallCost, type Sampling, sampleNanoseconds } from '../../counts/sampling';
import { functionKey, type Note, type Site } from '../../sites/model';
import type { ResolvedCode } from '../addresses/resolved';
import { MISSING_CODE } from '../addresses/user-stack';
import type { SiteAccount, Tap } from '../ledger';
import type { Slots } from '../slots';
import { type CopyFacts, chainKey, costMetadataProblem, factsOfCopy, instructionKey, landingsOf } from './probed-code';
import { entersInterrupt, type SampledStack } from './stacks';

/** What runs between a probe and its return: the traps, kprobes' handlers, ftrace's way to them, and uprobes' handler. */
const PROBE_HANDLER =
  /^(asm_exc_(int3|debug)|el[01]_dbg|optimized_callback|kprobe_(ftrace_handler|dispatcher)|ftrace_regs_caller|arch_ftrace_ops_list_func|uprobe_notify_resume)\b/;
/** The pages in which the kernel runs trampolines and displaced instructions. */
const PROBE_PAGES = /^(__builtin__|uprobes)/;
/** The canaries' price of a hit is trusted to within this factor. */
const PRICE_TOLERANCE = 3;
/** Of a function's hits. */
const MOST_MASKED = 0.05;

const OBSTACLE = {
  masked: {
    code: 'interrupts-off',
    text: 'it is called with interrupts off, where cpu-clock takes no samples; --sample-event cycles does, given a PMU',
  },
  changed: { code: 'sites-changed', text: 'some of its sites were detached during the run' },
  unpriced: {
    code: 'probe-unpriced',
    text: 'the cost of a probe could not be measured, so it cannot be told apart; try again',
  },
  tailCall: { code: 'tail-call', text: 'it can end by jumping to another function, whose time is then not included' },
} as const;

/** Of the whole run, in samples except for the probes' `executions`. */
interface RunTotals {
  executions: number;
  inHandlers: number;
  atLandings: number;
  untallied: number;
  cutShort: number;
}

interface Watched {
  accounts: readonly SiteAccount[];
  /** The counted copies by `chainKey`; by an image's name alone if all of its copies are counted. */
  copies: ReadonlySet<string>;
  obstacle: Note | null;
  readonly before: RunTotals;
  samples: number;
  missed: number;
  atLandings: number;
  cutShort: number;
  masked: number;
}

function copiesOf(accounts: readonly SiteAccount[]): Set<string> {
  const keys = [...partition(accounts, ({ site }) => site.image.info.name)].flatMap(([name, ofImage]) => {
    const { image, function: source } = ofImage[0].site;
    const isCovered =
      ofImage.filter(({ site, terms }) => terms.length > 0 || site.unreachable).length === image.countSites(source);
    return isCovered
      ? [name]
      : ofImage.flatMap(({ site, terms }) => (terms.length > 0 ? chainKey(image, site.frames ?? []) : []));
  });
  return new Set(keys);
}

function isInHandler({ kernel, user }: SampledStack): boolean {
  const leaf = kernel.at(0) ?? user.at(0);
  // Trampolines come and go faster than kallsyms is read.
  const isUnnamed = kernel.length > 0 && leaf?.symbol === null;
  return (
    isUnnamed || PROBE_PAGES.test(leaf?.module ?? '') || kernel.some(({ symbol }) => PROBE_HANDLER.test(symbol ?? ''))
  );
}

export class CostMeter {
  /** By `SourceFunction.key`. */
  private readonly watched = new Map<string, Watched>();
  private readonly totals: RunTotals = { executions: 0, inHandlers: 0, atLandings: 0, untallied: 0, cutShort: 0 };
  private taps = new Map<Tap, { seen: number; masked: number }>();
  private readonly landings = new Set<string>();
  private readonly placed = new WeakSet<Tap>();
  private readonly facts = new WeakMap<Site, CopyFacts>();
  private owners = new WeakMap<ResolvedCode, readonly Watched[]>();
  /** Whether the samples at the landings are far more than the probes can account for, as when a loop begins there. */
  private areLandingsBusy = false;

  constructor(private readonly slots: Slots) {}

  /** `accounts` are all that the run now has. A line or a call site has no code of its own, and so no cost. */
  follow(accounts: readonly SiteAccount[]): void {
    const entries = accounts.filter(({ site }) => site.role === undefined);
    const byFunction = partition(entries, ({ site }) => site.function.key);
    for (const key of this.watched.keys()) if (!byFunction.has(key)) this.watched.delete(key);
    for (const [key, own] of byFunction) {
      const counts = { samples: 0, missed: 0, atLandings: 0, cutShort: 0, masked: 0 };
      const known = this.watched.get(key) ?? { accounts: [], obstacle: null, before: { ...this.totals }, ...counts };
      const problems = [...new Set(own.map(({ site }) => site.image))].map(costMetadataProblem);
      const obstacle =
        own.length < known.accounts.length ? OBSTACLE.changed : (problems.find(Boolean) ?? known.obstacle);
      this.watched.set(key, { ...known, accounts: own, copies: copiesOf(own), obstacle });
    }
    const taps = accounts.flatMap(({ terms }) => terms.map(({ tap }) => tap));
    const startOf = ({ baseline, point }: Tap) => ({ seen: baseline, masked: this.slots.masked(point.slot) });
    this.taps = new Map(taps.map((tap) => [tap, this.taps.get(tap) ?? startOf(tap)]));
    this.landings.clear();
    for (const tap of this.taps.keys()) this.placed.delete(tap);
    this.owners = new WeakMap();
  }

  /** Before each batch of stacks. */
  catchUp(untallied: number): void {
    this.totals.untallied += untallied;
    for (const [tap, before] of this.taps) {
      const { slot, site, probe } = tap.point;
      const now = { seen: this.slots.counted(slot), masked: this.slots.masked(slot) };
      if (now.seen === before.seen) continue;
      this.taps.set(tap, now);
      this.totals.executions += now.seen - before.seen;
      for (const user of tap.users) {
        const watched = this.watched.get(user.site.function.key);
        if (watched !== undefined) watched.masked += now.masked - before.masked;
      }
      // Only for the probes that are hit, since most of a thousand are not.
      if (this.placed.has(tap) || costMetadataProblem(site.image) !== null) continue;
      this.placed.add(tap);
      for (const landing of landingsOf(site, probe)) this.landings.add(landing);
    }
  }

  /** Says whether the samples are taken to be the probes' own. */
  take(stack: SampledStack): boolean {
    if (this.taps.size === 0) return false;
    const { kernel, user, samples, missed } = stack;
    if (isInHandler(stack)) {
      this.totals.inHandlers += samples;
      return true;
    }
    // What an interrupt does is no part of the call that it interrupts.
    const entry = kernel.findIndex(entersInterrupt);
    const own = entry < 0 ? [...kernel, ...user] : kernel.slice(0, entry);
    const isAtLanding = own.length > 0 && this.landings.has(instructionKey(own[0]));
    const isCutShort = own.includes(MISSING_CODE);
    if (isAtLanding) this.totals.atLandings += samples;
    if (isCutShort) this.totals.cutShort += samples;
    for (const watched of new Set(own.flatMap((code) => this.ownersOf(code)))) {
      if (isCutShort) watched.cutShort += samples;
      if (isAtLanding) watched.atLandings += samples;
      else {
        watched.samples += samples;
        watched.missed += missed;
      }
    }
    return isAtLanding && !this.areLandingsBusy;
  }

  annotate(profile: Profile, sampling: Sampling): ProfileFunction[] {
    const samplesPerHit = (profile.overhead?.nanosecondsPerHit ?? 0) / sampleNanoseconds(sampling);
    this.areLandingsBusy = this.totals.atLandings > PRICE_TOLERANCE * this.totals.executions * samplesPerHit;
    return profile.functions.map((entry) => {
      const watched = this.watched.get(functionKey(entry.name, entry.declared));
      return watched === undefined ? entry : { ...entry, cost: this.costOf(watched, entry, sampling, samplesPerHit) };
    });
  }

  private ownersOf(code: ResolvedCode): readonly Watched[] {
    const { image, frames } = code;
    const owners =
      this.owners.get(code) ??
      frames.flatMap((frame, index) => {
        const watched = this.watched.get(frame.function.key);
        if (watched === undefined || image === null) return [];
        return watched.copies.has(image.info.name) || watched.copies.has(chainKey(image, frames.slice(index + 1)))
          ? watched
          : [];
      });
    this.owners.set(code, owners);
    return owners;
  }

  private costOf(watched: Watched, entry: ProfileFunction, sampling: Sampling, samplesPerHit: number): CallCost {
    const since = (name: keyof RunTotals): number => this.totals[name] - watched.before[name];
    const hit = watched.obstacle !== null ? [] : watched.accounts.filter(({ record }) => record.hits);
    const factsOf = ({ site }: SiteAccount): CopyFacts => {
      const facts = this.facts.get(site) ?? factsOfCopy(site);
      this.facts.set(site, facts);
      return facts;
    };

    // At the landings, the probes' samples are mixed with those of one or two instructions of the function.
    const expected = since('executions') * samplesPerHit;
    const landed = since('atLandings');
    const surplus = landed === 0 ? 0 : (watched.atLandings * Math.max(0, landed - expected)) / landed;
    const isBusy = landed > PRICE_TOLERANCE * expected;
    const samples = watched.samples + (isBusy ? Math.round(surplus) : 0);
    const unseenProbe = Math.max(0, expected / PRICE_TOLERANCE - landed - since('inHandlers'));

    const executions = sumOf(hit, ({ record }) => sumOf(record.probes, (probe) => probe.hits ?? 0));
    const hitsWithoutCode = sumOf(hit, (account) => (factsOf(account).hasCode ? 0 : (account.record.hits ?? 0)));
    const unplaced = (samples * hitsWithoutCode) / Math.max(1, entry.hits - hitsWithoutCode);
    const needsCallers = hit.some((account) => account.site.image.info.kind === 'program' && factsOf(account).calls);
    const evidence = {
      samples,
      probeSamples: Math.round(executions * samplesPerHit),
      maybeProbe: Math.round(unseenProbe + (isBusy ? Math.min(surplus, (PRICE_TOLERANCE - 1) * expected) : 0)),
      maybeCallees: needsCallers ? since('cutShort') - watched.cutShort : 0,
      maybeMissed: Math.round(watched.missed + since('untallied') + unplaced + (isBusy ? 0 : surplus)),
    };
    const isMasked = sampling.event === 'cpu-clock' && watched.masked > executions * MOST_MASKED;
    const tailCall = hit.some((account) => factsOf(account).tailCalls) ? OBSTACLE.tailCall : null;
    const unpriced = executions > 0 && samplesPerHit === 0 ? OBSTACLE.unpriced : null;
    const obstacle = watched.obstacle ?? (isMasked ? OBSTACLE.masked : (unpriced ?? tailCall));
    return judgeCost(evidence, obstacle, entry, sampling);
  }
}
