// Plans one body whose machine code is at hand.

import { NONE } from '../../src/arch/flow-graph';
import type { CodeImage } from '../image/code-image';
import type { Origin, Scope } from '../scan/scope';
import { doubtMarked } from './doubts';
import { Findings } from './entry';
import type { Hosts } from './hosts';
import { type InlineTree, ROOT } from './inline-tree';
import { MarkedEntries } from './marked-entries';
import { Markers } from './markers';
import { Paths } from './paths';
import { ProbePlacer } from './probes';
import type { RowIndex } from './row-index';
import { TailCalls } from './tail-calls';
import { guessEntry } from './unmarked-entries';
import { X86Flow } from './x86-flow';

export interface UnitFacts {
  /** Null when the compiler left no markers. */
  readonly rows: RowIndex | null;
  /** The out-of-line tails, by address. */
  readonly tails: ReadonlyMap<number, Origin>;
}

const NO_CAVEATS = [] as const;
const { WHY } = process.env;

export class X86Planner {
  private readonly flow: X86Flow;
  private readonly markers: Markers;
  private readonly paths: Paths;
  private readonly marked: MarkedEntries;
  private readonly tailCalls: TailCalls;
  private readonly placer: ProbePlacer;

  constructor(
    image: CodeImage,
    private readonly tree: InlineTree,
    private readonly hosts: Hosts,
  ) {
    this.flow = new X86Flow(image);
    const { graph } = this.flow;
    this.markers = new Markers(graph, tree);
    this.paths = new Paths(graph, tree, this.markers);
    this.marked = new MarkedEntries(graph, tree, this.markers, this.paths);
    this.tailCalls = new TailCalls(this.flow, tree, this.markers, this.paths, this.marked);
    this.placer = new ProbePlacer(this.flow);
  }

  /** `body` must be loaded into the tree. False when the file does not hold its code. */
  plan(body: Scope[], unit: UnitFacts): boolean {
    const { flow, tree } = this;
    const root = body[ROOT];
    if (!flow.build(root.ranges, root.entry)) return false;
    this.placer.forget();
    const described = body.length;
    const isTail = unit.tails.has(root.entry);
    const findings = new Findings();
    const start = flow.graph.nodeAt(root.entry);
    if (!isTail && start !== NONE)
      findings.entries.push({ scope: ROOT, node: start, view: root.entryView, edges: null });

    const callsTail = this.tailCalls.hasAny(unit.tails);
    if (described > 1 || callsTail) {
      tree.assignInstructions(flow.graph);
      if (unit.rows !== null) {
        this.markers.load(unit.rows, flow.ranges);
        this.paths.load();
        this.marked.find(findings);
        doubtMarked(flow.graph, tree, this.markers, findings);
        if (callsTail) this.tailCalls.find(body, isTail, unit.tails, findings);
      }
    }
    this.place(body, findings, 0);

    const found = findings.entries.length;
    for (let scope = isTail ? ROOT + 1 : ROOT; scope < body.length; scope++) {
      if (body[scope].sites.length > 0) continue;
      if (scope >= described) body[scope].leftOut = 'merged';
      else if (tree.head[scope] === scope) this.planUnfound(scope, unit.rows !== null, findings);
    }
    this.place(body, findings, found);
    return true;
  }

  private place(body: Scope[], findings: Findings, from: number): void {
    const { entries, doubts } = findings;
    for (let at = from; at < entries.length; at++) {
      const entry = entries[at];
      const host = this.hosts.stateAt(this.flow.graph.address[entry.node]);
      const site = this.placer.siteOf(entry, doubts.get(entry.scope) ?? NO_CAVEATS, host);
      const scope = body[entry.scope];
      if (WHY) Object.assign(site, { why: entry.why });
      if (scope.sites.length === 0) scope.sites = [site];
      else scope.sites.push(site);
    }
  }

  private planUnfound(index: number, isMarked: boolean, findings: Findings): void {
    const { flow, tree, paths } = this;
    const scope = tree.scopes[index];
    const { entry, entryView: view } = scope;
    if ((scope.hasEntryPc || index === ROOT) && flow.graph.nodeAt(entry) === NONE) {
      // A marker at the very end of the code follows a call that never returns.
      if (!flow.holds(entry)) {
        scope.leftOut = 'dead-code';
        return;
      }
      const host = this.hosts.stateAt(entry);
      const own = flow.isInsideAlternative(entry) ? 'alternative' : 'not-an-instruction';
      const refusal = host.unreachable ? null : host.refusal === 'blacklist' ? host.refusal : own;
      scope.sites = [
        { address: entry, view, probes: null, caveats: NO_CAVEATS, refusal, unreachable: host.unreachable },
      ];
      return;
    }
    const guess = guessEntry(flow, tree, index);
    // What is left of a copy that was merged into another runs within that one's call.
    const isMerged =
      guess !== null &&
      isMarked &&
      paths.lastMarkers(paths.sourceAfter(guess.node)).every((last) => tree.isWithinCall(index, paths.scopeOf(last)));
    if (guess === null || isMerged) {
      scope.leftOut = guess === null ? 'no-code' : 'merged';
      return;
    }
    findings.entries.push(guess);
    findings.doubt(index, 'no-entry-mark');
  }
}
