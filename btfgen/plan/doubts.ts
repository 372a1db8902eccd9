// The signs that a marked entry may not count the source's calls, although it is where the compiler says it is.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import type { BodyFlow } from './body-flow';
import type { Findings } from './findings';
import { type InlineTree, ROOT } from './inline-tree';
import { MarkerKind, type Markers } from './markers';

/** In the accuracy benchmark, one in four functions with a copy this small and no effect are miscounted. */
const MAX_VANISHING_SIZE = 6;
const MAX_CONDITION_LINES = 2;

/** The caller's statement before `call`, if it is less indented and so may be the `if` that guards it. */
function conditionOf(tree: InlineTree, markers: Markers, call: number): number {
  const caller = markers.scope[call];
  let before = call - 1;
  while (before > 0 && markers.scope[before] !== caller && tree.contains(caller, markers.scope[before])) before--;
  if (before < 0 || markers.scope[before] !== caller || markers.kind[before] !== MarkerKind.Statement) return NONE;
  const distance = markers.lineOf(call) - markers.lineOf(before);
  const isGuard = distance >= 0 && distance <= MAX_CONDITION_LINES && markers.columnOf(before) < markers.columnOf(call);
  return isGuard && markers.isInBody(before) ? before : NONE;
}

/**
 * Where one branch can serve two tests, a merged condition may show only as a guarded call with no branch before it, into
 * a function that starts with one.
 */
function followsMergedCondition(graph: FlowGraph, tree: InlineTree, markers: Markers, entry: number): boolean {
  const instance = markers.scope[entry];
  const call = entry - 1;
  if ((tree.traits[instance] & Trait.Branches) === 0 || markers.scope[call] !== tree.parent[instance]) return false;
  if (conditionOf(tree, markers, call) === NONE) return false;
  const node = markers.node[entry];
  for (let between = markers.node[call - 1]; between < node; between++) {
    if (!graph.runsStraightInto(between + 1)) return false;
  }
  let next = node;
  while (next < graph.nodeCount - 1 && !graph.has(next, Trait.Anchored)) next++;
  return graph.has(next, Trait.Branches) && tree.contains(instance, tree.owner[next]);
}

/** The same by its code: an earlier line of the caller's has no instruction yet, and the next branch makes two tests. */
function precedesChainedTest(flow: BodyFlow, tree: InlineTree, markers: Markers, entry: number): boolean {
  const { graph, isa } = flow;
  if (isa.chainsTests === undefined) return false;
  const [node, instance] = [markers.node[entry], markers.scope[entry]];
  let isPending = false;
  for (let before = markers.first[node]; before < entry; before++) {
    const isCallers = markers.scope[before] === tree.parent[instance];
    isPending ||= isCallers && markers.lineOf(before) < tree.scopes[instance].callLine;
  }
  for (let next = node; isPending && !graph.has(next, Trait.Calls) && graph.runsStraightInto(next + 1); next++) {
    const instruction = tree.contains(instance, tree.owner[next]) ? flow.decodeAt(next) : null;
    if (instruction !== null && isa.chainsTests(instruction)) return true;
  }
  return false;
}

/** Two entries with no instruction between are two calls that came to nothing, or one whose markers were doubled. */
function repeatsEntry(markers: Markers, entry: number): boolean {
  for (let before = markers.first[markers.node[entry]]; before < entry; before++) {
    if (markers.scope[before] === markers.scope[entry] && markers.kind[before] !== MarkerKind.Statement) return true;
  }
  return false;
}

/**
 * Nothing shows whether a jump passes a call that has no instruction after the join. That is doubtful where the call ends
 * the markers there and the host returns, and where it is the first of them and its caller's statement lies elsewhere.
 */
function mayPrecedeLabel(graph: FlowGraph, tree: InlineTree, markers: Markers, entry: number): boolean {
  const node = markers.node[entry];
  const instance = markers.scope[entry];
  if (!graph.isJoin(node) || graph.fallThroughInto(node) === NONE || graph.isFork(node - 1)) return false;
  let next = node;
  while (!tree.contains(instance, tree.owner[next]) && graph.runsStraightInto(next + 1)) next++;
  if (tree.contains(instance, tree.owner[next])) return false;
  if (tree.contains(instance, markers.scope[markers.first[node + 1] - 1])) return graph.has(next, Trait.Exits);
  let outermost = entry;
  while (outermost > markers.first[node] && tree.contains(markers.scope[outermost - 1], markers.scope[outermost]))
    outermost--;
  return outermost === markers.first[node] && markers.kind[outermost] !== MarkerKind.Statement;
}

/** Whether every entry of `instance` has been moved behind its merged condition, where it has no hit too many. */
function isMovedIntoBody(findings: Findings, instance: number): boolean {
  const entries = findings.entries.filter(({ scope }) => scope === instance);
  return entries.length > 0 && entries.every(({ doubt }) => doubt === 'merged-condition');
}

export function doubtMarked(flow: BodyFlow, tree: InlineTree, markers: Markers, findings: Findings): void {
  const { graph } = flow;
  for (let marker = 1; marker < markers.count; marker++) {
    if (markers.kind[marker] === MarkerKind.Statement) continue;
    const instance = markers.scope[marker];
    const isMerged =
      followsMergedCondition(graph, tree, markers, marker) || precedesChainedTest(flow, tree, markers, marker);
    if (isMerged && !isMovedIntoBody(findings, instance)) {
      // What the function calls before that test is entered as often as it is.
      for (let inner = marker; inner < markers.first[markers.node[marker] + 1]; inner++) {
        if (tree.contains(instance, markers.scope[inner])) findings.doubt(markers.scope[inner], 'branch-free');
      }
    }
    if (mayPrecedeLabel(graph, tree, markers, marker)) findings.doubt(instance, 'join');
    if (repeatsEntry(markers, marker)) findings.doubt(markers.scope[marker], 'shared-code');
  }
  // GCC drops an instance that has no instruction left, markers and all. Copies like this one come close to that. A sign
  // of a volatile read does not rule it out: `min()` leaves the markers of `READ_ONCE`, and a cast undoes a parameter's type.
  for (let scope = ROOT + 1; scope < tree.scopes.length; scope++) {
    const hasEffect = (tree.traits[scope] & (Trait.Calls | Trait.Stores | Trait.Patched)) !== 0;
    if (!hasEffect && tree.size[scope] <= MAX_VANISHING_SIZE) findings.doubt(scope, 'no-effects');
  }
}
