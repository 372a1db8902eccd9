// The rows of `top`: functions by their share of the samples, each opening into its copies, callers and lines.

import { codeKey, type SampledPaths } from '../../counts/call-paths';
import type { Profile, ProfileFunction } from '../../counts/profile';
import {
  countFinder,
  type FunctionShare,
  functionShares,
  PART_KINDS,
  type PartKind,
  type PartShare,
  partShares,
  type Share,
} from '../../counts/shares';
import { byLabel, type TreeNode } from '../../report/call-tree';
import { homeText, partLabel } from '../../report/top/text';
import { placeText } from '../../report/wording';
import type { Arrangement, OutlineRow, SortKey } from '../outline';

/** The rest of a kind of parts are behind one more row. */
const PARTS_SHOWN = 6;

/** It has no sites: what it opens into is its `inlined`. */
export interface ShareNode extends TreeNode {
  readonly share: FunctionShare;
  /** Null for a heading. */
  readonly samples: Share | null;
  /** The source line that the pane shows. */
  readonly place: { readonly file: string | null; readonly line: number | null } | null;
  readonly isOpenAtFirst: boolean;
  readonly inlined: ShareNode[];
}

export interface ShareRow extends OutlineRow {
  readonly node: ShareNode;
  /** On a function's own row, while it is being counted. */
  readonly count: ProfileFunction | undefined;
}

function childOf(parent: ShareNode, key: string, fields: Partial<ShareNode>): ShareNode {
  const id = `${parent.id}\n>${key}`;
  return { ...parent, id, kind: 'group', note: '', parent, samples: null, inlined: [], ...fields };
}

function addParts(heading: ShareNode, parts: readonly PartShare[], kind: PartKind): void {
  const nodeOf = (parent: ShareNode) => (part: PartShare) => {
    const isAtCall = kind === 'callers' || (kind === 'copies' && part.frame.inlined);
    const place = kind === 'lines' ? part.frame : isAtCall ? part.caller : heading.place;
    return childOf(parent, part.key, { kind: 'site', ...partLabel(part, kind), samples: part.samples, place });
  };
  heading.inlined.push(...parts.slice(0, PARTS_SHOWN).map(nodeOf(heading)));
  if (parts.length <= PARTS_SHOWN) return;
  const rest = childOf(heading, '', { label: `${parts.length - PARTS_SHOWN} more`, isOpenAtFirst: false });
  for (const part of parts.slice(PARTS_SHOWN)) rest.inlined.push(nodeOf(rest)(part));
  heading.inlined.push(rest);
}

function functionNode(share: FunctionShare): ShareNode {
  const { code, samples } = share;
  const node: ShareNode = {
    id: codeKey(code),
    kind: 'function',
    label: code.name,
    note: `${homeText(share)} ${placeText(code.declared)}`.trim(),
    parent: null,
    function: null,
    tracks: [],
    inlined: [],
    share,
    samples,
    place: code.declared,
    isOpenAtFirst: false,
  };
  node.inlined.push(...PART_KINDS.map((kind) => childOf(node, kind, { label: kind, isOpenAtFirst: true })));
  return node;
}

export class ShareOutline {
  readonly sortKeys: readonly SortKey[] = ['self', 'total', 'name'];
  arrangement: Arrangement = {
    sortKey: 'self',
    reversed: false,
    grouping: 'host',
    asTree: false,
    opened: new Map(),
    hideIdle: false,
    filter: '',
  };
  private cachedRows: ShareRow[] | null = null;
  /** What the user has opened or closed, by node id. */
  private readonly choices = new Map<string, boolean>();

  constructor(
    public profile: Profile,
    public isLive: boolean,
  ) {}

  update(profile: Profile): void {
    this.profile = profile;
    this.cachedRows = null;
  }

  arrange(changes: Partial<Arrangement>): void {
    this.arrangement = { ...this.arrangement, ...changes };
    this.cachedRows = null;
  }

  show(node: TreeNode, _part: 'sites' | 'inlined', shown: boolean): void {
    this.choices.set(node.id, shown);
    this.cachedRows = null;
  }

  rows(): readonly ShareRow[] {
    const { paths } = this.profile;
    this.cachedRows ??= paths === undefined ? [] : this.flatten(paths);
    return this.cachedRows;
  }

  private functions(paths: SampledPaths): ShareNode[] {
    const { sortKey, reversed, filter } = this.arrangement;
    const needle = filter.toLowerCase();
    const nodes = functionShares(paths)
      .map(functionNode)
      .filter(({ label, note }) => `${label}\n${note}`.toLowerCase().includes(needle));
    if (sortKey === 'name') nodes.sort(byLabel);
    else if (sortKey === 'total') nodes.sort((left, right) => right.share.samples.total - left.share.samples.total);
    return reversed ? nodes.reverse() : nodes;
  }

  private flatten(paths: SampledPaths): ShareRow[] {
    const countOf = countFinder(this.profile);
    const rows: ShareRow[] = [];
    const visit = (node: ShareNode, depth: number): void => {
      const { code } = node.share;
      const isOpen = node.inlined.length > 0 && (this.choices.get(node.id) ?? node.isOpenAtFirst);
      const count = depth === 0 ? countOf(code) : undefined;
      rows.push({ node, depth, showsSites: false, showsInlined: isOpen, owner: null, measures: null, count });
      if (!isOpen) return;
      // Each kind of parts goes through every stack, so only an open function has any.
      if (depth === 0)
        for (const [at, kind] of PART_KINDS.entries()) addParts(node.inlined[at], partShares(paths, code, kind), kind);
      for (const child of node.inlined) visit(child, depth + 1);
    };
    for (const node of this.functions(paths)) visit(node, 0);
    return rows;
  }
}
