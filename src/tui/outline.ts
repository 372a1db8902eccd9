// The rows of the table with their figures: which nodes are open, how they are sorted, and what the filter lets through.

import { sumOf } from '../base/collections';
import type { GroupKey, Profile, ProfileSite } from '../counts/profile';
import { breakdownOf, isSeenBySymbol, meanRate, type Totals, totalsOf } from '../counts/totals';
import {
  byLabel,
  callerOf,
  doubtsOf,
  functionNodes,
  type Grouping,
  isAccessor,
  isIdle,
  isTree,
  type OpenedCalls,
  siteNodes,
  sitesOf,
  type TreeNode,
} from '../report/call-tree';
import { alignColumns } from '../report/columns';
import { valueCells, valueHeadings } from '../report/group-table';
import { resultGroupText } from '../report/latency-text';
import { type Track, Tracks } from '../report/tracks';
import { callText, chainText, hostText, UNTALLIED } from '../report/wording';

const SORT_KEYS = ['hits', 'rate', 'sites', 'missed', 'name'] as const;
/** The last two are those of `top`. */
export type SortKey = (typeof SORT_KEYS)[number] | 'self' | 'total';

export interface Figures extends Totals {
  /** Hits a second: of the last sample in a live run, else the mean. */
  readonly rate: number;
  /** Shares are taken of this and not of hits, so that rows with different time bases can be compared. */
  readonly weight: number;
}

export interface Measures {
  readonly figures: Figures;
  /** The weight of which a row is a share: that of its caller or function, or at the top of all that were asked for. */
  readonly whole: number;
}

/** Thousands of rows may be open and only a screenful is drawn, so a row's figures wait for `Outline.measure`. */
export interface OutlineRow {
  readonly node: TreeNode;
  readonly depth: number;
  readonly showsSites: boolean;
  readonly showsInlined: boolean;
  /** The row of the function that this one is a part of. */
  readonly owner: OutlineRow | null;
  measures: Measures | null;
}

export type MeasuredRow = OutlineRow & Measures;

export interface Arrangement {
  readonly sortKey: SortKey;
  readonly reversed: boolean;
  readonly grouping: Grouping;
  readonly asTree: boolean;
  readonly opened: OpenedCalls;
  readonly hideIdle: boolean;
  readonly filter: string;
}

/** Under a `--by` value, the sites have the tallies of that value alone. */
export function talliedSitesOf(node: TreeNode, { program }: Profile): ProfileSite[] {
  if (node.kind !== 'value') return sitesOf(node);
  const isUntallied = node.value === UNTALLIED;
  return sitesOf(node).map((site) => ({
    ...site,
    tallies: site.tallies?.filter((tally) => resultGroupText(tally.key, program !== null) === node.value),
    ...(!isUntallied && { untallied: 0, untalliedNanoseconds: 0 }),
  }));
}

export function opensToSites(node: TreeNode): boolean {
  return (node.kind === 'function' || node.kind === 'group') && node.tracks.length > 0;
}

const searchTexts = new WeakMap<Track, string>();

function searchText(track: Track): string {
  const { site } = track;
  const text =
    searchTexts.get(track) ?? `${hostText(site)}\n${callText(site)}\n${chainText(site.frames)}`.toLowerCase();
  searchTexts.set(track, text);
  return text;
}

/** What the user has opened or closed; a missing field has its default. */
interface Choices {
  sites?: boolean;
  inlined?: boolean;
}

interface NodeState {
  readonly choices: Choices;
  /** Made when the node is first opened. */
  children: TreeNode[] | null;
}

export class Outline {
  readonly sortKeys: readonly SortKey[] = SORT_KEYS;
  tracks = new Tracks();
  arrangement: Arrangement;
  private roots: TreeNode[] = [];
  private states = new Map<TreeNode, NodeState>();
  private cachedRows: OutlineRow[] | null = null;
  private wholeWeight: number | null = null;
  /** By node id, so that they outlast the nodes. */
  private readonly choices = new Map<string, Choices>();

  constructor(
    public profile: Profile,
    public isLive: boolean,
  ) {
    this.arrangement = {
      sortKey: 'hits',
      reversed: false,
      grouping: 'host',
      asTree: isTree(profile),
      opened: new Map(),
      hideIdle: false,
      filter: '',
    };
    this.tracks.update(profile);
    this.rebuild();
    // One lone row would say little.
    if (profile.functions.length === 1 || profile.observed?.by.length) {
      for (const root of this.roots) this.show(root, 'sites', true);
    }
  }

  update(profile: Profile): void {
    if (profile.start !== this.profile.start) this.tracks = new Tracks();
    this.profile = profile;
    this.wholeWeight = null;
    if (this.tracks.update(profile)) this.rebuild();
    this.cachedRows = null;
  }

  arrange(changes: Partial<Arrangement>): void {
    const before = this.arrangement;
    const after = { ...before, ...changes };
    this.arrangement = after;
    if (after.asTree !== before.asTree || after.grouping !== before.grouping || after.opened !== before.opened)
      this.rebuild();
    this.cachedRows = null;
  }

  show(node: TreeNode, part: keyof Choices, shown: boolean): void {
    if (node.kind !== 'site' && node.kind !== 'value' && node.kind !== 'heading')
      this.stateOf(node).choices[part] = shown;
    this.cachedRows = null;
  }

  rows(): readonly OutlineRow[] {
    this.cachedRows ??= this.flatten();
    return this.cachedRows;
  }

  measure(row: OutlineRow): MeasuredRow {
    if (row.measures === null) {
      const sites = sitesOf(row.node);
      const totals = totalsOf(sites, doubtsOf(row.node));
      const rate = sumOf(row.node.tracks, (track) => this.rateOf(track));
      const whole = row.owner === null ? this.callerWeight(row.node) : this.measure(row.owner).figures.weight;
      row.measures = { figures: Object.assign(totals, { rate, weight: this.weightOf(sites) }), whole };
    }
    return { ...row, ...row.measures };
  }

  private callerWeight(node: TreeNode): number {
    if (node.parent !== null) {
      const caller = callerOf(node);
      return caller === null ? 0 : this.weightOf(sitesOf(caller));
    }
    this.wholeWeight ??= sumOf(this.profile.functions, (entry) =>
      entry.chosenBy === 'inside' ? 0 : this.weightOf(entry.sites),
    );
    return this.wholeWeight;
  }

  private rebuild(): void {
    this.roots = functionNodes(
      this.profile,
      this.tracks,
      this.arrangement.asTree ? 'tree' : 'list',
      this.arrangement.opened,
    );
    this.states = new Map();
  }

  private stateOf(node: TreeNode): NodeState {
    let state = this.states.get(node);
    if (state === undefined) {
      state = { choices: this.choices.get(node.id) ?? {}, children: null };
      this.choices.set(node.id, state.choices);
      this.states.set(node, state);
    }
    return state;
  }

  private weightOf(sites: readonly ProfileSite[]): number {
    const { duration } = this.profile;
    return duration > 0 ? meanRate(sites, duration) : sumOf(sites, (site) => site.hits ?? 0);
  }

  private rateOf(track: Track): number {
    return this.isLive ? this.tracks.latestRate(track) : meanRate([track.site], this.profile.duration);
  }

  private sorted(nodes: readonly TreeNode[]): readonly TreeNode[] {
    const { sortKey, reversed } = this.arrangement;
    if (sortKey === 'name') return nodes.toSorted((left, right) => byLabel(left, right) * (reversed ? -1 : 1));
    if (sortKey === 'self' || sortKey === 'total') return nodes;
    const amounts: Record<typeof sortKey, (track: Track) => number> = {
      // Refused rows come after those with hits, and before the many that are merely idle.
      hits: ({ site }) => site.hits ?? (site.unreachable ? 0 : Number.MIN_VALUE),
      rate: (track) => this.rateOf(track),
      sites: () => 1,
      missed: ({ site }) => (isSeenBySymbol(site) ? 0 : (site.hits ?? 0)),
    };
    // A step that is not counted itself stands where what it leads to would.
    const amountOf = (node: TreeNode): number =>
      node.kind === 'caller' ? sumOf(node.inlined, amountOf) : sumOf(node.tracks, amounts[sortKey]);
    const tierOf = (node: TreeNode, hits: number): number => (hits < 1 ? 2 : Number(isAccessor(node)));
    const ranked: { node: TreeNode; amount: number; tier: number }[] = [];
    const zeros: TreeNode[] = [];
    for (const node of nodes) {
      const amount = amountOf(node);
      if (amount === 0) zeros.push(node);
      else ranked.push({ node, amount, tier: sortKey === 'hits' ? tierOf(node, amount) : 0 });
    }
    const order = ranked
      .sort((left, right) => left.tier - right.tier || right.amount - left.amount)
      .map(({ node }) => node)
      .concat(zeros);
    return reversed ? order.reverse() : order;
  }

  /** The filter picks functions by name; when it fits none, it picks `--by` values, and sites by host, file and inline chain. */
  private filterTest(): { passes: (node: TreeNode) => boolean; picksSites: boolean } {
    const needle = this.arrangement.filter.toLowerCase();
    if (needle === '') return { passes: () => true, picksSites: false };
    const picksSites = !this.profile.functions.some((entry) => entry.name.toLowerCase().includes(needle));
    const inProgram = this.profile.program !== null;
    const hasValue = ({ site }: Track): boolean =>
      site.tallies?.some(({ key }) => resultGroupText(key, inProgram).toLowerCase().includes(needle)) ?? false;
    const fits = (node: TreeNode): boolean =>
      picksSites
        ? node.tracks.some((track) => searchText(track).includes(needle) || hasValue(track))
        : (node.function?.name.toLowerCase().includes(needle) ?? false);
    const passes = (node: TreeNode): boolean => fits(node) || node.inlined.some(passes);
    return { passes, picksSites };
  }

  private flatten(): OutlineRow[] {
    const { grouping, hideIdle, filter } = this.arrangement;
    const { passes, picksSites } = this.filterTest();
    const isShown = (node: TreeNode): boolean => passes(node) && !(hideIdle && isIdle(node));
    const rows: OutlineRow[] = [];

    const visit = (nodes: readonly TreeNode[], depth: number, owner: OutlineRow | null): void => {
      const level = hideIdle || filter !== '' ? nodes.filter(isShown) : nodes;
      for (const node of level.length > 1 ? this.sorted(level) : level) {
        const state = node.kind === 'site' ? null : this.stateOf(node);
        const showsSites = opensToSites(node) && (state?.choices.sites ?? picksSites);
        const showsInlined = node.inlined.length > 0 && (state?.choices.inlined ?? true);
        const row = { node, depth, showsSites, showsInlined, owner, measures: null };
        rows.push(row);
        if (showsSites && state !== null) {
          state.children ??= siteNodes(node, grouping);
          if (owner === null)
            for (const value of this.valueRows(row, picksSites ? filter.toLowerCase() : '')) rows.push(value);
          visit(state.children, depth + 1, owner ?? row);
        }
        if (showsInlined) visit(node.inlined, depth + 1, null);
      }
    };
    visit(this.roots, 0, null);
    return rows;
  }

  /** A heading, and a row for each group of `--by` that has `needle` in it. */
  private valueRows(owner: OutlineRow, needle: string): OutlineRow[] {
    const { observed, duration, program } = this.profile;
    if (!observed?.by.length) return [];
    const { node: parent, depth, figures: totals } = this.measure(owner);
    const groupsOf = (siteOf: (track: Track) => ProfileSite | null): Map<string, { hits: number; key?: GroupKey }> => {
      const sites = parent.tracks.flatMap((track) => siteOf(track) ?? []);
      const { groups = [], untallied } = breakdownOf(sites, { ...observed, hist: null, stacks: false, latency: false });
      const found = new Map<string, { hits: number; key?: GroupKey }>(
        groups.map((group) => [resultGroupText(group.key, program !== null), group]),
      );
      return untallied ? found.set(UNTALLIED, { hits: untallied }) : found;
    };
    const groups = [...groupsOf((track) => track.site)].filter(([value]) => value.toLowerCase().includes(needle));
    if (groups.length === 0) return [];
    const [heading, ...labels] = alignColumns(
      [
        valueHeadings(observed.by).headings,
        ...groups.map(([, { key }]) => (key ? valueCells(key, observed.by, program !== null) : [])),
      ],
      observed.by.map(() => 'left'),
    );
    const rowOf = (fields: Pick<TreeNode, 'kind' | 'label' | 'value'>, hits: number, rate: number): OutlineRow => ({
      node: { ...parent, id: `${parent.id}\n=${fields.value ?? ''}`, note: '', parent, inlined: [], ...fields },
      depth: depth + 1,
      showsSites: false,
      showsInlined: false,
      owner,
      measures: { figures: { ...totals, hits, refused: 0, rate, weight: hits }, whole: totals.hits },
    });
    const [sampled, before] = [groupsOf((track) => track.sampled), groupsOf((track) => track.sampledBefore)];
    const seconds = this.isLive ? this.tracks.sampleSeconds : duration - totals.firstStart;
    return [
      rowOf({ kind: 'heading', label: heading }, 0, 0),
      ...groups.map(([value, { hits, key }], index) => {
        const gained = this.isLive ? (sampled.get(value)?.hits ?? 0) - (before.get(value)?.hits ?? 0) : hits;
        return rowOf(
          { kind: 'value', label: key ? labels[index] : value, value },
          hits,
          seconds > 0 ? gained / seconds : 0,
        );
      }),
    ];
  }
}
