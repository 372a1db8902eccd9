// The shape of the table, in the TUI and in text: functions, the calls inlined into them, and their sites. It holds no
// figures, and changes only when sites are attached or detached.

import { partition, sumOf } from '../base/collections';
import { compareText } from '../base/text';
import type { ChainFrame, ListedSite, Profile, ProfileFunction, ProfileSite } from '../counts/profile';
import { type Doubts, isCallRow } from '../counts/totals';
import { functionKey } from '../sites/model';
import type { Track, Tracks } from './tracks';
import { callText, chainText, functionLabels, hostText, moduleSuffix, placeText } from './wording';

export const GROUPINGS = ['host', 'call line', 'inline chain'] as const;
export type Grouping = (typeof GROUPINGS)[number];

export interface TreeNode {
  /** The same after a rebuild. A node's id starts with its parent's. */
  readonly id: string;
  /** A `caller` is a step of an inline chain that is not counted itself; a `value` is one group of `--by`, below a `heading`. */
  readonly kind: 'function' | 'caller' | 'group' | 'site' | 'heading' | 'value';
  readonly label: string;
  readonly note: string;
  readonly parent: TreeNode | null;
  /** Null for a caller. */
  readonly function: ProfileFunction | null;
  readonly tracks: readonly Track[];
  /** The functions that are inlined into this one. */
  readonly inlined: TreeNode[];
  /** In a `tree by line`, where its parent calls it. */
  readonly calledAt?: ChainFrame;
  /** Of a `value`: its group, as `name=value` for each column. */
  readonly value?: string;
}

/** A `tree` has one row for all of a parent's calls of a function, and a `tree by line` one for each calling line. */
export type TreeShape = 'list' | 'tree' | 'tree by line';

export function isTree({ inside, functions }: Profile): boolean {
  return inside !== null || functions.some((entry) => entry.chosenBy === 'inside');
}

export function sitesOf(node: TreeNode): ProfileSite[] {
  return node.tracks.map((track) => track.site);
}

/** Sites that are missing altogether take nothing from a part of a function, only from its whole. */
export function doubtsOf(node: TreeNode): Doubts {
  return { caveats: node.function?.caveats ?? [], gaps: node.kind === 'function' ? (node.function?.gaps ?? []) : [] };
}

/** Joins the id of a row to that of a function inlined into it. */
export const INLINED_SEPARATOR = '\n>';

/** A site somewhere inside a node, whose function is that of `frames[depth]`. */
interface Descendant {
  readonly track: Track;
  readonly frames: readonly ChainFrame[];
  readonly depth: number;
}

/** By the id of a call's site: the entry sites of the callee that hangs below it. */
export type OpenedCalls = ReadonlyMap<string, readonly string[]>;

/** A function that was not asked for, and whose own body is counted. */
interface Callee {
  readonly entry: ProfileFunction;
  readonly members: readonly Track[];
  readonly descendants: Descendant[];
}

function isBody({ site }: Track): boolean {
  return site.kind === 'outline' && site.call === undefined;
}

/** A header's function with this many copies says little about the code that it is in. */
const COPIES_OF_ACCESSOR = 20;

/** An inlined helper such as `ip_hdr` or `get_current`, with none of the function's own work below it. */
export function isAccessor(node: TreeNode): boolean {
  const entry = node.function;
  if (entry === null) return node.inlined.every(isAccessor);
  if (
    node.kind !== 'function' ||
    entry.chosenBy !== 'inside' ||
    node.tracks[0]?.site.kind !== 'inline' ||
    isCallRow(entry)
  )
    return false;
  const isCommon = entry.scope.total >= COPIES_OF_ACCESSOR && entry.declared?.file.endsWith('.h') === true;
  const isTiny = node.tracks.every(({ site }) => site.caveats.some(({ code }) => code === 'no-effects'));
  return (isCommon || isTiny) && node.inlined.every((child) => isAccessor(child) || isIdle(child));
}

/** It was counted and never hit, and so was all below it. */
export function isIdle(node: TreeNode): boolean {
  return node.tracks.every(({ site }) => site.hits === 0 || site.unreachable) && node.inlined.every(isIdle);
}

/** The nearest counted function that makes the row's calls. An opened callee has none: its hits are of all callers. */
export function callerOf(node: TreeNode): TreeNode | null {
  if (node.tracks.some(isBody)) return null;
  let caller = node.parent;
  while (caller?.kind === 'caller') caller = caller.parent;
  return caller;
}

function nodeId(parent: TreeNode | null, key: string): string {
  return parent === null ? key : parent.id + INLINED_SEPARATOR + key;
}

/** A frame has only a name and the file of its call, which tells unrelated namesakes apart nearly always. */
function nodeOfFrame(frame: ChainFrame, namesakes: readonly TreeNode[] | undefined): TreeNode | undefined {
  return namesakes?.find((node) => node.function?.declared?.file === frame.file) ?? namesakes?.[0];
}

/** Nodes come in an order of their own, which the table's stable sort keeps among equals. */
export function byLabel(left: TreeNode, right: TreeNode): number {
  return compareText(left.label, right.label);
}

function callLine(track: Track | undefined): number {
  return track?.site.frames?.[0]?.line ?? 0;
}

/** Calls on one path have equal counts, and read best in the order of the source. */
function byCallLine(left: TreeNode, right: TreeNode): number {
  const lineOf = (node: TreeNode): number => node.calledAt?.line ?? callLine(node.tracks[0]);
  const columnOf = (node: TreeNode): number => node.calledAt?.column ?? 0;
  // A macro's calls all have its place, and those that depend on an earlier one run less often.
  const hitsOf = (node: TreeNode): number => (node.calledAt ? sumOf(node.tracks, ({ site }) => site.hits ?? 0) : 0);
  return (
    lineOf(left) - lineOf(right) ||
    columnOf(left) - columnOf(right) ||
    hitsOf(right) - hitsOf(left) ||
    byLabel(left, right)
  );
}

function addTo<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list === undefined) lists.set(key, [item]);
  else list.push(item);
}

/** The top-level nodes: every function, or as a tree only those asked for, with what is inlined into them below. */
export function functionNodes(profile: Profile, tracks: Tracks, shape: TreeShape, opened: OpenedCalls): TreeNode[] {
  const asTree = shape !== 'list';
  const labels = functionLabels(profile.functions);
  /** By name, until they have a place. */
  const callees = new Map<string, Callee[]>();
  const functionNode = (entry: ProfileFunction, members: readonly Track[], parent: TreeNode | null): TreeNode => {
    const places = parent === null ? [] : [...new Set(members.map(({ site }) => callText(site)))];
    return {
      id: nodeId(parent, functionKey(entry.name, entry.declared) + (isCallRow(entry) ? '()' : '')),
      kind: 'function',
      label: labels.get(entry) ?? entry.name,
      note: places.length === 0 ? placeText(entry.declared) : places[0] + (places.length > 1 ? ', ...' : ''),
      parent,
      function: entry,
      tracks: members,
      inlined: [],
    };
  };

  const calleeNode = ({ entry, members, descendants }: Callee, parent: TreeNode | null): TreeNode => {
    const node = { ...functionNode(entry, members, parent), note: 'from all callers' };
    grow(node, descendants);
    return node;
  };

  const graft = (call: TreeNode): void => {
    const entries = new Set(call.tracks.flatMap(({ site }) => opened.get(site.id) ?? []));
    for (const [name, namesakes] of entries.size === 0 ? [] : callees) {
      const found = namesakes.filter(({ members }) => members.some(({ site }) => entries.has(site.id)));
      callees.set(
        name,
        namesakes.filter((callee) => !found.includes(callee)),
      );
      call.inlined.push(...found.map((callee) => calleeNode(callee, call)));
    }
  };

  const placeOf = (frame: ChainFrame | undefined): ChainFrame | undefined =>
    shape === 'tree by line' ? frame : undefined;

  const grow = (parent: TreeNode, descendants: readonly Descendant[]): void => {
    const direct = new Map<ProfileFunction, Track[]>();
    for (const { track, depth } of descendants) if (depth === 0) addTo(direct, track.function, track);
    for (const [entry, members] of direct) {
      members.sort((left, right) => callLine(left) - callLine(right));
      for (const alike of partition(members, ({ site }) => placeOf(site.frames?.[0])?.line).values())
        parent.inlined.push({ ...functionNode(entry, alike, parent), calledAt: placeOf(alike[0].site.frames?.[0]) });
    }
    const calls = parent.inlined.filter((node) => node.function !== null && isCallRow(node.function));
    const byName = partition(
      parent.inlined.filter((node) => !calls.includes(node)),
      (node) => node.function?.name ?? '',
    );
    const deeper = new Map<TreeNode, Descendant[]>();
    for (const { track, frames, depth } of descendants) {
      if (depth === 0) continue;
      const frame = frames[depth - 1];
      const calledAt = placeOf(frames[depth]);
      let child = nodeOfFrame(
        frame,
        byName.get(frame.name)?.filter((node) => node.calledAt?.line === calledAt?.line),
      );
      if (child === undefined) {
        const [id, label] = [nodeId(parent, frame.name), frame.name];
        child = { id, kind: 'caller', label, note: '', parent, function: null, tracks: [], inlined: [], calledAt };
        parent.inlined.push(child);
        addTo(byName, label, child);
      }
      addTo(deeper, child, { track, frames, depth: depth - 1 });
    }
    parent.inlined.sort(byCallLine);
    for (const [child, below] of deeper) grow(child, below);
    for (const call of calls) graft(call);
  };

  const tracksOf = (entry: ProfileFunction): Track[] => entry.sites.map((site) => tracks.of(site));
  const isRoot = (entry: ProfileFunction): boolean => !asTree || entry.chosenBy !== 'inside';
  const roots = profile.functions.filter(isRoot).map((entry) => functionNode(entry, tracksOf(entry), null));
  if (!asTree) return roots.sort(byLabel);

  const rootsByName = partition(roots, (node) => node.function?.name ?? '');
  const inside = new Map<TreeNode, Descendant[]>();
  for (const entry of profile.functions) {
    const members = isRoot(entry) ? [] : tracksOf(entry).filter(isBody);
    if (members.length > 0) addTo(callees, entry.name, { entry, members, descendants: [] });
  }
  for (const entry of profile.functions) {
    const strays = tracksOf(entry).filter((track) => {
      const frames = track.site.frames ?? [];
      const host = frames.at(-1);
      const namesakes = callees.get(host?.name ?? '');
      const callee = namesakes?.find((each) => each.entry.declared?.file === host?.file) ?? namesakes?.[0];
      callee?.descendants.push({ track, frames, depth: frames.length - 1 });
      const owners = new Map<TreeNode, number>();
      frames.forEach((frame, depth) => {
        const root = nodeOfFrame(frame, rootsByName.get(frame.name));
        if (root !== undefined) owners.set(root, depth);
      });
      for (const [root, depth] of owners) addTo(inside, root, { track, frames, depth });
      return owners.size === 0 && callee === undefined && !isBody(track);
    });
    // Metadata without inline chains gives sites that belong under no root. They must still be seen.
    if (!isRoot(entry) && strays.length > 0) roots.push(functionNode(entry, strays, null));
  }
  for (const [root, descendants] of inside) grow(root, descendants);
  // A saved result does not say where its callees were opened.
  for (const [name, namesakes] of callees) {
    callees.delete(name);
    roots.push(...namesakes.map((callee) => calleeNode(callee, null)));
  }
  return roots.sort(byLabel);
}

function groupLabel(site: ListedSite, grouping: Grouping): string {
  if (grouping === 'call line') return callText(site);
  if (grouping === 'inline chain') return chainText(site.frames) || callText(site);
  return (
    (site.hostName ?? site.symbol ?? site.section) + (site.probes[0]?.via === 'uprobe' ? '' : moduleSuffix(site.module))
  );
}

function siteNode(track: Track, parent: TreeNode, label: string): TreeNode {
  const { site } = track;
  const note = [hostText(site), callText(site)].filter((text) => text !== label).join('  ');
  const id = `${parent.id}\n@${site.id}`;
  return { id, kind: 'site', label, note, parent, function: parent.function, tracks: [track], inlined: [] };
}

/** What a function or a group opens to. A group of one site, or of all the sites, would only be in the way. */
export function siteNodes(parent: TreeNode, grouping: Grouping): TreeNode[] {
  const groups = [...partition(parent.tracks, ({ site }) => groupLabel(site, grouping))];
  const nodes = groups.flatMap(([name, tracks]): TreeNode[] => {
    if (parent.kind === 'group' || groups.length === 1 || tracks.length === 1) {
      const saysGroup = parent.kind !== 'group' && grouping !== 'host';
      return tracks.map((track) => siteNode(track, parent, saysGroup ? name : hostText(track.site)));
    }
    const [id, label] = [`${parent.id}\n#${name}`, grouping === 'host' ? `in ${name}` : name];
    return [{ id, kind: 'group', label, note: '', parent, function: parent.function, tracks, inlined: [] }];
  });
  return nodes.sort(byLabel);
}
