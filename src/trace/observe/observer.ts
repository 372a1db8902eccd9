// Everything that works hit by hit: gives each slot its recipes, and reads back verdicts, tallies and events.

import { statSync } from 'node:fs';
import { InlinetraceError } from '../../base/error';
import { withCommas } from '../../base/text';
import type { HitEvent, Observations, Tally, Verdicts } from '../../counts/observations';
import { hitByHitPlan } from '../../expr/hit-plan';
import { ExpressionQuery } from '../../expr/query';
import { compileRecipe, countersNeeded, makesTallies, ownerOf, type Recipe } from '../../expr/recipe';
import type { Selection } from '../../select/selection';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata, Note, Probe, Site } from '../../sites/model';
import type { BpfObject } from '../addon';
import { RecordDecoder } from './decoder';
import { type Capacity, noRoomForRecipes, ObserveMaps, sizeMaps } from './maps';
import { DEFAULT_MAX_GROUPS, MOST_GROUPS, type ObserveRequest } from './request';
import { StackReader } from './stacks';
import { KernelSymbols } from './symbols';

/** Room for sites that are attached while the run goes on. */
const SPARE_RECIPES = 2048;
const SPARE_INSTRUCTIONS = 32 * SPARE_RECIPES;
const SPARE_KEY_BYTES = 16;
/** Few enough to keep the event loop turning, and the heap small, under a flood. */
const EVENTS_PER_DRAIN = 1024;
/** PROC_PID_INIT_INO. */
const INITIAL_PID_NAMESPACE = 0xefff_fffc;

export interface Addresses {
  /** The run-time address of a module's section, or of the image's link base for null. */
  baseOf(image: ImageMetadata, section: string | null): bigint | null;
}

export interface SlotMember {
  readonly site: Site;
  /** Its weight is 1 or more. */
  readonly probe: Probe;
}

/** One probe of one site, with its recipe. */
interface Binding extends SlotMember {
  readonly slot: number;
  readonly recipe: Recipe;
  /** The slot's count of crowded-out hits when the binding began, and when it ended. */
  readonly crowdedBefore: number;
  crowdedAfter: number | null;
}

interface Group {
  readonly binding: Binding;
  readonly tally: Omit<Tally, 'hits'>;
  /** Equal for groups that show the same. */
  readonly identity: string;
}

function checkCount(flag: string, value: number | undefined, most: number): void {
  if (value === undefined || (Number.isInteger(value) && value >= 1 && value <= most)) return;
  throw new InlinetraceError('usage', `${flag} must be a whole number from 1 to ${withCommas(most)}.`);
}

export class Observer {
  readonly notes: Note[];
  readonly stacks: StackReader | null;
  private readonly wants: { readonly query: ExpressionQuery; readonly events: boolean; readonly stacks: boolean; readonly latency: boolean };
  private readonly decoder: RecordDecoder;
  private readonly planned = { recipes: 0, instructions: 0, keyBytes: 0 };
  private capacity: Capacity | null = null;
  private opened: { readonly maps: ObserveMaps; readonly addresses: Addresses } | null = null;
  /** By the number in their records. */
  private readonly owners: Binding[] = [];
  /** Those that count: when a site is attached anew, its earlier bindings are left out. */
  private readonly bySite = new Map<string, Binding[]>();
  private readonly bySlot = new Map<number, Binding[]>();
  private readonly groups: (Group | undefined)[] = [];
  private began = 0n;
  private delivered = 0;
  private skipped = 0;

  /** Checks every expression, and needs no privilege. `images` lends the kernel's types to out-of-tree modules. */
  constructor(
    private readonly request: ObserveRequest,
    selection: Selection,
    images?: ImageSet,
  ) {
    checkCount('--max-events', request.maxEvents, Number.MAX_SAFE_INTEGER);
    checkCount('--max-groups', request.maxGroups, MOST_GROUPS);
    const sites = selection.functions.flatMap((selected) => selected.sites);
    const kernel = (): ImageMetadata | null =>
      (images?.searched() ?? sites.map(({ image }) => image)).find(({ info }) => info.kind === 'kernel') ?? null;
    const text = { by: request.by ?? [], hist: request.hist ?? null, where: request.where ?? null };
    const query = new ExpressionQuery(text, sites, kernel);
    this.wants = {
      query,
      events: request.events === true || request.maxEvents !== undefined,
      stacks: request.stacks === true,
      latency: false,
    };
    const inProgram = sites.some(({ image }) => image.info.kind === 'program');
    this.stacks = this.wants.stacks ? new StackReader(images ?? null) : null;
    const symbols = inProgram ? { placeOf: () => null } : (this.stacks?.kernel.symbols ?? new KernelSymbols());
    this.decoder = new RecordDecoder(symbols, this.stacks);
    this.notes = [...query.notes];
    this.measure(sites);
    if (inProgram && this.wants.stacks) {
      this.notes.push({
        code: 'no-user-stacks',
        text: "In a program, -K shows each site's inline chain and no callers.",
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

  /** Whether `maxEvents` have been delivered. */
  get finished(): boolean {
    return this.delivered >= (this.request.maxEvents ?? Number.POSITIVE_INFINITY);
  }

  /** Before the object is loaded. */
  configure(object: BpfObject, { slots, cpus }: { readonly slots: number; readonly cpus: number }): void {
    const { recipes, instructions, keyBytes } = this.planned;
    this.capacity = {
      cpus,
      slots,
      // A plan may be bound twice: for kprobes, then for breakpoints.
      instructions: 2 * instructions + SPARE_INSTRUCTIONS,
      counters: (recipes + SPARE_RECIPES) * countersNeeded(this.wants) + 1,
      groups: makesTallies(this.wants) ? (this.request.maxGroups ?? DEFAULT_MAX_GROUPS) : 0,
      keyBytes: keyBytes + SPARE_KEY_BYTES,
      events: this.wants.events,
    };
    sizeMaps(object, this.capacity);
  }

  /** After it is loaded. */
  open(object: BpfObject, addresses: Addresses): void {
    if (this.capacity === null) throw new Error('the observer was opened before it was configured');
    this.opened = { maps: new ObserveMaps(object, this.capacity), addresses };
  }

  /** Gives the slot's whole list of members; an empty one frees the slot and keeps what it has gathered. */
  bind(slot: number, members: readonly SlotMember[]): void {
    const { maps } = this;
    const before = this.bySlot.get(slot) ?? [];
    const same = (left: SlotMember, right: SlotMember): boolean =>
      left.site.key === right.site.key && left.probe.address === right.probe.address;
    const bindings = members.map((member) => before.find((old) => same(old, member)) ?? this.newBinding(slot, member));
    maps.install(
      slot,
      bindings.flatMap(({ recipe }) => recipe.instructions),
    );
    this.bySlot.set(slot, bindings);
    for (const old of before) if (!bindings.includes(old)) old.crowdedAfter = maps.crowdedOut(slot);
    for (const binding of bindings.filter((binding) => !before.includes(binding))) {
      const others = (this.bySite.get(binding.site.key) ?? []).filter((old) => old.crowdedAfter === null);
      this.bySite.set(binding.site.key, [...others, binding]);
    }
  }

  /** Just before counting starts. */
  activate(): void {
    this.began = process.hrtime.bigint();
  }

  /** The executions of the site's probe in that slot that met `--where`; null without one. */
  matched(slot: number, site: Site): number | null {
    if (this.wants.query.where === null) return null;
    const binding = this.bySite.get(site.key)?.find((candidate) => candidate.slot === slot);
    return binding === undefined ? 0 : this.maps.count(binding.recipe.verdicts ?? 0);
  }

  read(): Observations {
    const { query, events, stacks } = this.wants;
    const verdicts = new Map<string, Verdicts>();
    const untallied = new Map<string, number>();
    for (const [key, bindings] of this.bySite) {
      if (query.where !== null) verdicts.set(key, this.verdictsOf(bindings));
      const hits = this.withoutRoom(bindings, 'tally');
      if (hits > 0) untallied.set(key, hits);
    }
    const { delivered, skipped } = this;
    return {
      by: query.by.map(({ text }) => text),
      hist: query.hist?.text ?? null,
      where: query.where?.text ?? null,
      stacks,
      tallies: this.opened === null ? [] : this.tallies(),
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

  private get maps(): ObserveMaps {
    if (this.opened === null) throw new Error('the observer is not open');
    return this.opened.maps;
  }

  /** Compiles every recipe once without addresses, which sizes the maps and finds those that are too complex. */
  private measure(sites: readonly Site[]): void {
    const request = { ...this.wants, timer: null, owner: 0, firstCounter: 0, keyBytes: 0, baseOf: () => 1n };
    const overflowed = new Set<string>();
    for (const site of sites) {
      for (const probe of hitByHitPlan(site).probes) {
        const recipe = compileRecipe(site, probe, request);
        this.planned.recipes++;
        this.planned.instructions += recipe.instructions.length + 1;
        this.planned.keyBytes = Math.max(this.planned.keyBytes, recipe.tally?.size ?? 0);
        if (recipe.overflowed) overflowed.add(site.function.name);
      }
    }
    if (overflowed.size === 0) return;
    const text = `The values of ${[...overflowed].join(', ')} do not all fit in one record, so the last show as unavailable.`;
    this.notes.push({ code: 'record-full', text });
  }

  private newBinding(slot: number, { site, probe }: SlotMember): Binding {
    const { groups, counters, keyBytes } = this.maps.capacity;
    const owner = this.owners.length;
    const needed = countersNeeded(this.wants);
    const recipe = compileRecipe(site, probe, {
      ...this.wants,
      timer: null,
      owner,
      firstCounter: groups + owner * needed,
      keyBytes,
      baseOf: (section) => this.opened?.addresses.baseOf(site.image, section) ?? null,
    });
    if ((owner + 1) * needed > counters || (recipe.tally?.size ?? 0) > keyBytes) throw noRoomForRecipes();
    const binding = { site, probe, slot, recipe, crowdedBefore: this.maps.crowdedOut(slot), crowdedAfter: null };
    this.owners.push(binding);
    return binding;
  }

  private crowdedOut({ slot, crowdedBefore, crowdedAfter }: Binding): number {
    return (crowdedAfter ?? this.maps.crowdedOut(slot)) - crowdedBefore;
  }

  private verdictsOf(bindings: readonly Binding[]): Verdicts {
    const sums = { matched: 0, rejected: 0, unjudged: 0 };
    for (const binding of bindings) {
      const { verdicts } = binding.recipe;
      if (verdicts === null) continue;
      sums.matched += binding.probe.weight * this.maps.count(verdicts);
      sums.rejected += binding.probe.weight * this.maps.count(verdicts + 1);
      sums.unjudged += binding.probe.weight * (this.maps.count(verdicts + 2) + this.crowdedOut(binding));
    }
    return sums;
  }

  /** The hits that are in no tally, or in no event. Under `--where`, one that ran no recipe is unjudged and no hit. */
  private withoutRoom(bindings: readonly Binding[], record: 'tally' | 'event'): number {
    let hits = 0;
    for (const binding of bindings) {
      const { [record]: layout, verdicts } = binding.recipe;
      if (layout === null) continue;
      hits +=
        binding.probe.weight * (this.maps.count(layout.counter) + (verdicts === null ? this.crowdedOut(binding) : 0));
    }
    return hits;
  }

  private tallies(): Tally[] {
    const { maps } = this;
    const merged = new Map<string, Tally>();
    for (let number = 0, used = maps.groupsUsed; number < used; number++) {
      const count = maps.count(number);
      if (count === 0) continue;
      this.groups[number] ??= this.decodeGroup(maps.keyOf(number));
      const group = this.groups[number];
      if (group === undefined || !this.bySite.get(group.tally.siteKey)?.includes(group.binding)) continue;
      const hits = (merged.get(group.identity)?.hits ?? 0) + count * group.binding.probe.weight;
      merged.set(group.identity, { ...group.tally, hits });
    }
    return [...merged.values()];
  }

  private decodeGroup(key: Buffer): Group | undefined {
    const binding = this.owners[ownerOf(key)];
    if (binding.recipe.tally === null) return undefined;
    const tally = this.decoder.tally(binding.site, binding.recipe.tally, key);
    return { binding, tally, identity: JSON.stringify(tally) };
  }
}
