// Everything that works hit by hit: gives each slot its recipes, and reads back verdicts, tallies and events.

import { statSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { sumOf } from '../../base/collections';
import { InlinetraceError } from '../../base/error';
import { withCommas } from '../../base/text';
import type { HitEvent, Observations, SiteTiming, Tally, Verdicts } from '../../counts/observations';
import { hitByHitPlan } from '../../expr/hit-plan';
import { CALL_COUNTERS, CALL_HEADER_BYTES } from '../../expr/instructions';
import { ExpressionQuery, type QueryText } from '../../expr/query';
import {
  compileRecipe,
  countersNeeded,
  makesTallies,
  ownerOf,
  pairsCalls,
  type Recipe,
  type Wants,
} from '../../expr/recipe';
import { columnName } from '../../expr/syntax';
import type { Selection } from '../../select/selection';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata, Note, Probe, Site } from '../../sites/model';
import { addon, type BpfObject } from '../addon';
import { closeDescriptors } from '../links';
import { RecordDecoder } from './decoder';
import { type DecodedGroup, GroupTable } from './groups';
import { type Capacity, noRoomForRecipes, ObserveMaps, sizeMaps, TASK_FREE_PROGRAM } from './maps';
import { DEFAULT_MAX_GROUPS, MOST_GROUPS, type ObserveRequest } from './request';
import { StackReader } from './stacks';
import { KernelSymbols } from './symbols';
import { CallTimers } from './timers';
import type { UserStackSettings } from './user-stacks';

/** Room for sites that are attached while the run goes on. */
const SPARE_RECIPES = 2048;
const SPARE_INSTRUCTIONS = 32 * SPARE_RECIPES;
const SPARE_KEY_BYTES = 16;
const SPARE_KEPT_BYTES = 64;
/** Few enough to keep the event loop turning, and the heap small, under a flood. */
const EVENTS_PER_DRAIN = 1024;
/** PROC_PID_INIT_INO. */
const INITIAL_PID_NAMESPACE = 0xefff_fffc;

export interface Addresses {
  /** The run-time address of a module's section, or of the image's link base for null. */
  baseOf(image: ImageMetadata, section: string | null): bigint | null;
}

/** Values that are read for a measure's own use, at the sites that have them. The other sites are only counted. */
export interface OwnQuery {
  readonly query: ExpressionQuery;
  appliesTo(site: Site): boolean;
  /** Those that are known at the start. */
  readonly sites: readonly Site[];
  readonly keyBytes: number;
}

export interface SlotMember {
  readonly site: Site;
  /** Its weight is 1 or more. */
  readonly probe: Probe;
}

/** One probe of one site, with its recipe. */
interface Binding extends SlotMember {
  readonly slot: number;
  /** The number in its records. */
  readonly owner: number;
  recipe: Recipe;
  /** The slot's count of crowded-out hits when the binding began, and when it ended. */
  readonly crowdedBefore: number;
  crowdedAfter: number | null;
}

function checkCount(flag: string, value: number | undefined, most: number): void {
  if (value === undefined || (Number.isInteger(value) && value >= 1 && value <= most)) return;
  throw new InlinetraceError('usage', `${flag} must be a whole number from 1 to ${withCommas(most)}.`);
}

export class Observer {
  readonly notes: Note[];
  readonly stacks: StackReader | null;
  /** Null unless entries are paired with exits. */
  readonly timers: CallTimers | null;
  private readonly wants: Wants;
  private readonly decoder: RecordDecoder;
  private readonly planned = { recipes: 0, instructions: 0, keyBytes: 0, callBytes: CALL_HEADER_BYTES };
  private readonly links: number[] = [];
  private isOver = false;
  private capacity: Capacity | null = null;
  private opened: { readonly maps: ObserveMaps; readonly addresses: Addresses } | null = null;
  /** By the number in their records. */
  private readonly owners: Binding[] = [];
  /** Those that count: when a site is attached anew, its earlier bindings are left out. */
  private readonly bySite = new Map<string, Binding[]>();
  private readonly bySlot = new Map<number, Binding[]>();
  private groups: GroupTable<Binding> | null = null;
  private began = 0n;
  private delivered = 0;
  private skipped = 0;

  /** Checks every expression, and needs no privilege. `images` lends the kernel's types to out-of-tree modules. */
  constructor(
    private readonly request: ObserveRequest & Pick<QueryText, 'forPeople'>,
    selection: Selection,
    images?: ImageSet,
    user: UserStackSettings | null = null,
    private readonly own?: OwnQuery,
  ) {
    checkCount('--max-events', request.maxEvents, Number.MAX_SAFE_INTEGER);
    checkCount('--max-groups', request.maxGroups, MOST_GROUPS);
    const sites = own?.sites ?? selection.functions.flatMap((selected) => selected.sites);
    const kernel = (): ImageMetadata | null =>
      (images?.searched('') ?? sites.map(({ image }) => image)).find(({ info }) => info.kind === 'kernel') ?? null;
    const { by = [], hist = null, where = null, forPeople = false } = request;
    const text = { by, hist, where, forPeople };
    const timers = new CallTimers(kernel);
    const query = own?.query ?? new ExpressionQuery(text, sites, kernel, (site) => timers.outcomeOf(site));
    this.wants = {
      query,
      events: request.events === true || request.maxEvents !== undefined,
      stacks: request.stacks === true,
      userStacks: user !== null,
      latency: request.latency === true,
    };
    timers.needsResults = query.usesOutcome || this.wants.events;
    this.timers = pairsCalls(this.wants) ? timers : null;
    this.timers?.requireMetadata(sites);
    const inProgram = sites.some(({ image }) => image.info.kind === 'program');
    this.stacks =
      this.wants.stacks || user !== null ? new StackReader(images ?? null, user, () => this.decodeNewGroups()) : null;
    const symbols = inProgram ? { placeOf: () => null } : (this.stacks?.kernel.symbols ?? new KernelSymbols());
    this.decoder = new RecordDecoder(symbols, this.stacks);
    this.notes = [...query.notes];
    this.planned.keyBytes = own?.keyBytes ?? 0;
    this.measure(sites);
    if (inProgram && this.wants.stacks && user === null) {
      this.notes.push({
        code: 'no-user-stacks',
        text: "In a program, -K shows each site's inline chain and no callers. -U shows those.",
      });
    }
    const namespace = statSync('/proc/self/ns/pid', { throwIfNoEntry: false })?.ino ?? INITIAL_PID_NAMESPACE;
    if (namespace !== INITIAL_PID_NAMESPACE && (this.wants.events || query.usesTaskIds)) {
      this.notes.push({
        code: 'host-pids',
        text: "pid and tid are the host's numbers, not those of this PID namespace.",
      });
    }
  }

  /** The kernel, if a module's sites read its variables. Its metadata then has to be that of what runs. */
  get borrowedKernel(): ImageMetadata | null {
    return this.wants.query.borrowedKernel;
  }

  get looksAtAllHits(): boolean {
    return this.own === undefined;
  }

  /** Whether `maxEvents` have been delivered. */
  get finished(): boolean {
    return this.delivered >= (this.request.maxEvents ?? Number.POSITIVE_INFINITY);
  }

  get sendsEvents(): boolean {
    return this.wants.events;
  }

  /** Before the object is loaded. */
  configure(object: BpfObject, { slots, cpus }: { readonly slots: number; readonly cpus: number }): void {
    const { recipes, instructions, keyBytes, callBytes } = this.planned;
    const groups = makesTallies(this.wants) ? (this.request.maxGroups ?? DEFAULT_MAX_GROUPS) : 0;
    const keeps = this.wants.events || this.wants.query.expressions.length > 0;
    this.capacity = {
      cpus,
      slots,
      // A plan may be bound twice: for kprobes, then for breakpoints.
      instructions: 2 * instructions + SPARE_INSTRUCTIONS,
      counters: (recipes + SPARE_RECIPES) * countersNeeded(this.wants) + 1,
      groups,
      groupCounters: this.wants.latency ? 2 * groups : groups,
      callBytes: this.timers === null ? 0 : callBytes + (keeps ? SPARE_KEPT_BYTES : 0),
      onlyTimes: this.wants.latency && !keeps && this.stacks === null,
      keyBytes: keyBytes + SPARE_KEY_BYTES,
      events: this.wants.events,
    };
    sizeMaps(object, this.capacity);
  }

  /** After it is loaded. */
  open(object: BpfObject, addresses: Addresses): void {
    if (this.capacity === null) throw new Error('the observer was opened before it was configured');
    this.opened = { maps: new ObserveMaps(object, this.capacity), addresses };
    if (this.capacity.groups > 0) this.groups = new GroupTable(this.maps, (key) => this.decodeGroup(key));
    if (this.timers === null) return;
    this.links.push(addon().linkRawTracepoint(object.programDescriptor(TASK_FREE_PROGRAM), 'sched_process_free'));
  }

  /** While probes are taken out or put back, an exit may be missed, so no call that spans that time is timed. */
  setSteady(isSteady: boolean): void {
    this.opened?.maps.setSteady(isSteady);
  }

  /** When the probes are disarmed. Until now, a call that was under way was in no count. */
  finish(): void {
    this.isOver = true;
  }

  close(): Promise<void> {
    return closeDescriptors(this.links.splice(0));
  }

  /** Gives the slot's whole list of members; an empty one frees the slot and keeps what it has gathered. */
  bind(slot: number, members: readonly SlotMember[]): void {
    const { maps } = this;
    const before = this.bySlot.get(slot) ?? [];
    const same = (left: SlotMember, right: SlotMember): boolean =>
      left.site.key === right.site.key && left.probe.address === right.probe.address;
    const bindings = members
      .filter(({ site }) => !this.timers?.isExit(site) && this.looksAt(site))
      .map((member) => before.find((old) => same(old, member)) ?? this.newBinding(slot, member));
    const endings = this.timers?.endingsAt(members.map(({ site }) => site)) ?? { before: [], after: [] };
    const recipes = bindings.flatMap(({ recipe }) => recipe.instructions);
    maps.install(slot, [...endings.before, ...recipes, ...endings.after], endings.before);
    this.bySlot.set(slot, bindings);
    for (const old of before) if (!bindings.includes(old)) old.crowdedAfter = maps.crowdedOut(slot);
    for (const binding of bindings.filter((binding) => !before.includes(binding))) {
      const others = (this.bySite.get(binding.site.key) ?? []).filter((old) => old.crowdedAfter === null);
      this.bySite.set(binding.site.key, [...others, binding]);
    }
  }

  /** Compiles the slot's recipes for where its module is now. Says whether they changed, and have to be bound again. */
  relocate(slot: number): boolean {
    let hasChanged = false;
    for (const binding of this.bySlot.get(slot) ?? []) {
      const recipe = this.compile(binding, binding.owner);
      hasChanged ||= !isDeepStrictEqual(recipe.instructions, binding.recipe.instructions);
      binding.recipe = recipe;
    }
    return hasChanged;
  }

  /** Once a second. Says whether any group has been forgotten. */
  sweepGroups(): boolean {
    this.groups?.sweep();
    return this.groups?.hasForgotten ?? false;
  }

  /** Just before counting starts. */
  activate(): void {
    this.began = process.hrtime.bigint();
  }

  /** The executions of the site's probe in that slot that are hits; null if all are. */
  matched(slot: number, site: Site): number | null {
    const binding = this.bySite.get(site.key)?.find((candidate) => candidate.slot === slot);
    if (binding?.recipe.calls && !binding.recipe.calls.isJudgedAtExit)
      return this.callCount(binding, 'finished') + this.unfinished(binding);
    if (this.wants.query.where === null) return null;
    return binding === undefined ? 0 : this.maps.count(binding.recipe.verdicts ?? 0);
  }

  read(): Observations {
    const { query, events, latency } = this.wants;
    const timings = new Map<string, { timing: SiteTiming; untalliedNanoseconds: number }>();
    const verdicts = new Map<string, Verdicts>();
    const untallied = new Map<string, number>();
    for (const [key, bindings] of this.bySite) {
      if (query.where !== null) verdicts.set(key, this.verdictsOf(bindings));
      const forgotten = (what: 'hits' | 'nanoseconds'): number =>
        sumOf(bindings, (binding) => this.groups?.forgottenOf(binding)[what] ?? 0);
      const hits = this.withoutRoom(bindings, 'tally') + forgotten('hits');
      if (hits > 0) untallied.set(key, hits);
      if (this.timers === null) continue;
      const timeOf = ({ recipe: { tally } }: Binding): number =>
        tally?.duration ? this.maps.count(tally.counter + 1) : 0;
      timings.set(key, {
        timing: this.timers.timingOf(bindings[0].site),
        untalliedNanoseconds: sumOf(bindings, timeOf) + forgotten('nanoseconds'),
      });
    }
    const { delivered, skipped } = this;
    return {
      by: query.by.map(columnName),
      hist: query.hist?.text ?? null,
      where: query.where?.text ?? null,
      stacks: this.stacks !== null,
      latency,
      tallies: this.opened === null ? [] : [...this.tallies(), ...this.unfinishedTallies()],
      ...(this.timers && { timings }),
      verdicts,
      untallied,
      events: events ? { delivered, lost: this.withoutRoom(this.owners, 'event'), skipped } : null,
    };
  }

  /** Some of the waiting events, or none if none is waiting. */
  drain(): HitEvent[] {
    const events: HitEvent[] = [];
    const take = (record: Buffer): void => {
      const { site, probe, recipe } = this.owners[ownerOf(record)];
      // Where the compiler merged calls, one execution is several hits.
      for (let hit = 0; hit < probe.weight && recipe.event !== null; hit++) {
        if (this.finished) {
          this.skipped++;
        } else {
          events.push(this.decoder.event(site, recipe.event, record, this.began));
          this.delivered++;
        }
      }
    };
    this.opened?.maps.ring?.consume(this.finished ? Number.POSITIVE_INFINITY : EVENTS_PER_DRAIN, take);
    return events;
  }

  private looksAt(site: Site): boolean {
    return this.own?.appliesTo(site) ?? true;
  }

  private get maps(): ObserveMaps {
    if (this.opened === null) throw new Error('the observer is not open');
    return this.opened.maps;
  }

  /** Compiles every recipe once without addresses, which sizes the maps and finds those that are too complex. */
  private measure(sites: readonly Site[]): void {
    const request = { ...this.wants, owner: 0, firstCounter: 0, keyBytes: 0, baseOf: () => 1n };
    const overflowed = new Set<string>();
    for (const site of sites) {
      for (const probe of hitByHitPlan(site).probes) {
        const recipe = compileRecipe(site, probe, { ...request, timer: this.timers?.timerOf(site) ?? null });
        this.planned.callBytes = Math.max(this.planned.callBytes, recipe.calls?.size ?? 0);
        this.planned.recipes++;
        this.planned.instructions += recipe.instructions.length + 1;
        this.planned.keyBytes = Math.max(this.planned.keyBytes, recipe.tally?.size ?? 0);
        if (recipe.overflowed) overflowed.add(site.function.name);
      }
    }
    // An entry or an exit has up to two endings, which are installed twice.
    if (this.timers !== null)
      this.planned.instructions += 6 * (this.planned.recipes + this.timers.exitsOf(sites).length);
    if (overflowed.size === 0) return;
    const text = `The values of ${[...overflowed].join(', ')} do not all fit in one record, so the last show as unavailable.`;
    this.notes.push({ code: 'record-full', text });
  }

  private compile({ site, probe }: SlotMember, owner: number): Recipe {
    const { groupCounters, keyBytes } = this.maps.capacity;
    return compileRecipe(site, probe, {
      ...this.wants,
      timer: this.timers?.timerOf(site) ?? null,
      owner,
      firstCounter: groupCounters + owner * countersNeeded(this.wants),
      keyBytes,
      baseOf: (section, inKernel) => {
        const image = inKernel ? this.wants.query.borrowedKernel : site.image;
        return (image && this.opened?.addresses.baseOf(image, section)) ?? null;
      },
    });
  }

  private newBinding(slot: number, { site, probe }: SlotMember): Binding {
    const { counters, keyBytes, callBytes } = this.maps.capacity;
    const owner = this.owners.length;
    const needed = countersNeeded(this.wants);
    const recipe = this.compile({ site, probe }, owner);
    const fits = (recipe.tally?.size ?? 0) <= keyBytes && (recipe.calls?.size ?? 0) <= callBytes;
    if ((owner + 1) * needed > counters || !fits) throw noRoomForRecipes();
    const binding = { site, probe, slot, owner, recipe, crowdedBefore: this.maps.crowdedOut(slot), crowdedAfter: null };
    this.owners.push(binding);
    return binding;
  }

  private crowdedOut({ slot, crowdedBefore, crowdedAfter }: Binding): number {
    return (crowdedAfter ?? this.maps.crowdedOut(slot)) - crowdedBefore;
  }

  private callCount({ recipe: { calls } }: Binding, counter: (typeof CALL_COUNTERS)[number]): number {
    return calls === null ? 0 : this.maps.count(calls.counter + CALL_COUNTERS.indexOf(counter));
  }

  /** Under `--where`, an entry that ran no recipe is unjudged instead. */
  private unfinished(binding: Binding): number {
    const { calls, verdicts } = binding.recipe;
    if (calls === null) return 0;
    const open = this.callCount(binding, 'started') - this.callCount(binding, 'finished');
    return (
      (this.isOver ? open : this.callCount(binding, 'given-up')) + (verdicts === null ? this.crowdedOut(binding) : 0)
    );
  }

  private unfinishedTallies(): Tally[] {
    const isHit = ({ recipe }: Binding): boolean => recipe.tally !== null && !recipe.calls?.isJudgedAtExit;
    const unknown = { values: this.wants.query.by.map(() => null), bucket: null, stack: null };
    return [...(this.timers === null ? [] : this.bySite)].flatMap(([siteKey, bindings]) => {
      const hits = sumOf(bindings.filter(isHit), (binding) => this.unfinished(binding));
      return hits === 0 ? [] : { siteKey, ...unknown, unfinished: true, hits };
    });
  }

  private verdictsOf(bindings: readonly Binding[]): Verdicts {
    const sums = { matched: 0, rejected: 0, unjudged: 0 };
    for (const binding of bindings) {
      const { verdicts } = binding.recipe;
      if (verdicts === null) continue;
      sums.matched += binding.probe.weight * this.maps.count(verdicts);
      sums.rejected += binding.probe.weight * this.maps.count(verdicts + 1);
      sums.unjudged += binding.probe.weight * (this.maps.count(verdicts + 2) + this.crowdedOut(binding));
      if (binding.recipe.calls?.isJudgedAtExit) sums.unjudged += this.unfinished(binding);
    }
    return sums;
  }

  /** The hits that are in no tally, or in no event. Under `--where`, one that ran no recipe is unjudged and no hit. */
  private withoutRoom(bindings: readonly Binding[], record: 'tally' | 'event'): number {
    let hits = 0;
    for (const binding of bindings) {
      const { [record]: layout, verdicts, calls } = binding.recipe;
      if (layout === null) continue;
      const crowdedOut = verdicts === null && calls === null ? this.crowdedOut(binding) : 0;
      hits += binding.probe.weight * (this.maps.count(layout.counter) + crowdedOut);
    }
    return hits;
  }

  private tallies(): Tally[] {
    return this.groups?.tallies((binding) => this.bySite.get(binding.site.key)?.includes(binding) === true) ?? [];
  }

  private decodeNewGroups(): void {
    if (!this.isOver) this.groups?.decodeNew();
  }

  private decodeGroup(key: Buffer): DecodedGroup<Binding> {
    const owner = this.owners[ownerOf(key)];
    if (owner.recipe.tally === null) throw new Error('a group came from a recipe that makes none');
    return { owner, weight: owner.probe.weight, tally: this.decoder.tally(owner.site, owner.recipe.tally, key) };
  }
}
