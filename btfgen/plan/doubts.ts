// The signs that a marked entry may not count the source's calls, although it is where the compiler says it is.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import type { SourceFacts } from '../scan/scope';
import type { BodyFlow } from './body-flow';
import type { Findings } from './findings';
import { type InlineTree, ROOT } from './inline-tree';
import { MarkerKind, type Markers } from './markers';

/** In the accuracy benchmark, one in four functions with a copy this small and no effect are miscounted. */
const MAX_VANISHING_SIZE = 6;
/** `READ_ONCE` leaves five markers at one position, inside the statement that uses it. */
const MIN_MACRO_STATEMENTS = 4;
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
  const [node, instance] = [markers.node[entry], markers.scope[entry]];
  let isPending = false;
  for (let before = markers.first[node]; before < entry; before++) {
    const isCallers = markers.scope[before] === tree.parent[instance];
    isPending ||= isCallers && markers.lineOf(before) < tree.scopes[instance].callLine;
  }
  for (let next = node; isPending && !graph.has(next, Trait.Calls) && graph.runsStraightInto(next + 1); next++) {
    const instruction = tree.contains(instance, tree.owner[next]) ? flow.decodeAt(next) : null;
    if (instruction !== null && isa.chainsTests?.(instruction)) return true;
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

/** Whether `marker` begins a macro's statements in the middle of an expression. */
function opensStatementExpression(markers: Markers, marker: number): boolean {
  const last = marker + MIN_MACRO_STATEMENTS - 1;
  if (last >= markers.count || !markers.isSamePosition(marker, last)) return false;
  const outer = marker - 1;
  return (
    markers.scope[outer] === markers.scope[marker] &&
    markers.kind[outer] === MarkerKind.Statement &&
    markers.lineOf(outer) === markers.lineOf(marker) &&
    markers.columnOf(outer) < markers.columnOf(marker)
  );
}

/**
 * GCC drops an instance that has no instruction left, markers and all. Tiny copies come close to that, unless they read
 * volatile memory, as every call then must.
 */
function doubtVanishing(tree: InlineTree, markers: Markers, facts: SourceFacts, findings: Findings): void {
  const isTiny = (scope: number): boolean =>
    tree.size[scope] <= MAX_VANISHING_SIZE && (tree.traits[scope] & (Trait.Calls | Trait.Stores | Trait.Patched)) === 0;
  const readsVolatile = new Uint8Array(tree.scopes.length);
  for (let marker = 1; marker < markers.count; marker++) {
    const scope = markers.scope[marker];
    if (scope !== ROOT && isTiny(scope) && opensStatementExpression(markers, marker)) readsVolatile[scope] = 1;
  }
  for (let scope = tree.scopes.length - 1; scope > ROOT; scope--) {
    if (!isTiny(scope)) continue;
    if (readsVolatile[scope] === 1 || facts.takesVolatile(tree.scopes[scope].origin))
      readsVolatile[tree.parent[scope]] = 1;
    else findings.doubt(scope, 'no-effects');
  }
}

export function doubtMarked(
  flow: BodyFlow,
  tree: InlineTree,
  markers: Markers,
  facts: SourceFacts,
  findings: Findings,
): void {
  const { graph } = flow;
  const canChainTests = flow.isa.chainsTests !== undefined;
  for (let marker = 1; marker < markers.count; marker++) {
    if (markers.kind[marker] === MarkerKind.Statement) continue;
    const instance = markers.scope[marker];
    if (
      canChainTests &&
      (followsMergedCondition(graph, tree, markers, marker) || precedesChainedTest(flow, tree, markers, marker))
    ) {
      // What the function calls before that test is entered as often as it is.
      for (let inner = marker; inner < markers.first[markers.node[marker] + 1]; inner++) {
        if (tree.contains(instance, markers.scope[inner])) findings.doubt(markers.scope[inner], 'branch-free');
      }
    }
    if (mayPrecedeLabel(graph, tree, markers, marker)) findings.doubt(instance, 'join');
    if (repeatsEntry(markers, marker)) findings.doubt(markers.scope[marker], 'shared-code');
  }
  doubtVanishing(tree, markers, facts, findings);
}
