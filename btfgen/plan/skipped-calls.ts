// Finds the calls that a branch jumps over, because the compiler could tell that on this path they come to nothing.
//
// Such a branch looks just like `if (a) goto out;`. So it counts only where something else shows the statement that
// the source goes on to: a second copy of the same test, or the end of the indented body that the test guards.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import { entryAlong, type Findings } from './findings';
import { type IdleWays, Sign } from './idle-ways';
import { type InlineTree, withRoom } from './inline-tree';
import { MarkerKind, type Markers } from './markers';
import { MAX_INDENT } from './outline';
import type { Paths } from './paths';

/** Stands for a marker, where the host returns. */
const RETURN = -2;
const MAX_UNMARKED_NODES = 24;
const MAX_BODY_NODES = 64;
const BUCKETS = 128;
const SCOPE_STRIDE = 37;

export class SkippedCalls {
  /** By a hash of its scope and line: the last test seen. By test: the one before it in that bucket. Tests are nodes. */
  private readonly lastTest = new Int32Array(BUCKETS);
  private previousTest: Int32Array = new Int32Array(1024);
  /** The edges that were found to skip calls. */
  private readonly skipping = new Set<number>();

  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
    private readonly markers: Markers,
    private readonly paths: Paths,
    private readonly idle: IdleWays,
    private readonly findings: Findings,
  ) {}

  find(): void {
    const { graph, markers, paths, lastTest } = this;
    if (this.skipping.size > 0) this.skipping.clear();
    this.previousTest = withRoom(this.previousTest, graph.nodeCount);
    lastTest.fill(NONE);
    for (let test = 0; test < graph.nodeCount; test++) {
      if (!graph.has(test, Trait.Branches) || !graph.isFork(test)) continue;
      const statement = paths.sourceAfter(test);
      const one = graph.firstOut[test];
      const other = graph.nextOut[one];
      if (statement < 0 || graph.nextOut[other] !== NONE) continue;
      this.findPastBody(statement, one, other);
      this.findPastBody(statement, other, one);
      // A damaged line program can give a negative line.
      const bucket = ((markers.lineOf(statement) + markers.scope[statement] * SCOPE_STRIDE) >>> 0) % BUCKETS;
      for (let twin = lastTest[bucket]; twin !== NONE; twin = this.previousTest[twin]) {
        const copy = paths.sourceAfter(twin);
        if (copy === statement || !this.isCopyOf(copy, statement)) continue;
        this.compareTwins(statement, test, twin);
        break;
      }
      this.previousTest[test] = lastTest[bucket];
      lastTest[bucket] = test;
    }
  }

  /** A loop is tested before its first turn and after each one. Both tests leave it for the same statement. */
  private compareTwins(statement: number, test: number, twin: number): void {
    const { graph } = this;
    for (let way = graph.firstOut[test]; way !== NONE; way = graph.nextOut[way]) {
      const shared = this.markerAfter(way);
      if (!this.comesAfter(shared, statement)) continue;
      for (let twinWay = graph.firstOut[twin]; twinWay !== NONE; twinWay = graph.nextOut[twinWay]) {
        if (!this.isCopyOf(this.markerAfter(twinWay), shared)) continue;
        const exits = [this.otherWay(way), this.otherWay(twinWay)];
        const [first, second] = exits.map((exit) => this.markerAfter(exit));
        if (this.endsBody(first, shared)) this.addSkipped(exits[1], first, second);
        if (this.endsBody(second, shared)) this.addSkipped(exits[0], second, first);
        return;
      }
    }
  }

  /** In `if (a) { … } f();`, the way round the body goes on where the body ends. */
  private findPastBody(statement: number, intoBody: number, roundBody: number): void {
    const { graph, markers, tree } = this;
    const scope = markers.scope[statement];
    if (tree.lastInside[scope] === scope) return;
    const body = this.markerAfter(intoBody);
    if (!this.comesAfter(body, statement) || markers.lineOf(body) !== markers.lineOf(statement) + 1) return;
    const level = markers.columnOf(statement);
    if (markers.columnOf(body) <= level || markers.columnOf(body) > level + MAX_INDENT) return;
    const next = this.markerAfter(roundBody);
    // Only a body with one way through it is followed, since any other may end in a `goto`.
    for (let node = markers.node[body], run = 0; run < MAX_BODY_NODES; run++) {
      for (let marker = run === 0 ? body : markers.first[node]; marker < markers.first[node + 1]; marker++) {
        if (markers.scope[marker] !== scope || markers.columnOf(marker) > level) continue;
        if (markers.columnOf(marker) === level && this.comesAfter(marker, body))
          this.addSkipped(roundBody, marker, next);
        return;
      }
      if (graph.firstOut[node] === NONE || graph.isFork(node)) return;
      node = graph.to[graph.firstOut[node]];
    }
  }

  private isCopyOf(one: number, other: number): boolean {
    const { markers } = this;
    return one >= 0 && other >= 0 && markers.scope[one] === markers.scope[other] && markers.isSamePosition(one, other);
  }

  private endsBody(marker: number, body: number): boolean {
    return this.comesAfter(marker, body) && this.markers.columnOf(marker) < this.markers.columnOf(body);
  }

  private otherWay(edge: number): number {
    const first = this.graph.firstOut[this.graph.from[edge]];
    return first === edge ? this.graph.nextOut[edge] : first;
  }

  /** Whether `marker` is a statement on a later line than `statement`, in the same call. */
  private comesAfter(marker: number, statement: number): boolean {
    const { markers } = this;
    if (marker < 0 || markers.scope[marker] !== markers.scope[statement]) return false;
    return markers.kind[marker] === MarkerKind.Statement && markers.lineOf(marker) > markers.lineOf(statement);
  }

  /** The first marker that `edge` leads to, `RETURN`, or `NONE` if a branch or a call comes first. */
  private markerAfter(edge: number): number {
    const { graph, markers } = this;
    for (let way = edge, run = 0; way !== NONE && run < MAX_UNMARKED_NODES; run++) {
      const node = graph.to[way];
      if (markers.first[node] < markers.first[node + 1]) return markers.first[node];
      if (graph.has(node, Trait.Branches | Trait.Calls)) break;
      if (graph.has(node, Trait.Exits)) return RETURN;
      way = graph.firstOut[node];
    }
    return NONE;
  }

  /** `edge` should lead to `resumed`, and leads to `next`. It makes the calls that lie on every path between the two. */
  private addSkipped(edge: number, resumed: number, next: number): void {
    const { graph, markers, tree, findings } = this;
    if (next === NONE || this.isCopyOf(resumed, next) || this.skipping.has(edge)) return;
    // A jump into the statements of another call is a lost entry or a merged end, which is judged where it lands.
    if (next !== RETURN && !tree.contains(markers.scope[next], markers.scope[resumed])) return;
    const signOf = (marker: number): Sign => this.signOnWay(marker, resumed, next);
    for (const entry of this.idle.callsOnAll(resumed, { signOf, isReturn: next === RETURN }) ?? []) {
      const scope = markers.scope[entry];
      if (this.callsAgain(next, scope)) continue;
      findings.entries.push(entryAlong(graph, scope, edge));
      findings.doubt(scope, 'shared-code');
      this.skipping.add(edge);
    }
  }

  /** Whether the function of `instance` is entered straight after `statement`. Then two calls were merged, not skipped. */
  private callsAgain(statement: number, instance: number): boolean {
    const { markers, tree } = this;
    if (statement === RETURN) return false;
    const { functionIndex } = tree.scopes[instance].origin;
    for (let marker = statement; marker < markers.first[markers.node[statement] + 1]; marker++) {
      if (tree.scopes[markers.scope[marker]].origin.functionIndex === functionIndex) return true;
    }
    return false;
  }

  private signOnWay(marker: number, start: number, goal: number): Sign {
    const { markers } = this;
    if (this.comesAfter(start, marker)) return Sign.Astray;
    if (this.isCopyOf(marker, goal)) return Sign.Goal;
    // A threaded copy may run into a conditional body with no branch, which says nothing about our path.
    const isInBody = this.comesAfter(marker, start) && markers.columnOf(marker) > markers.columnOf(start);
    return isInBody ? Sign.Astray : Sign.Onward;
  }
}
