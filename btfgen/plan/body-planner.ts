// Plans one body whose machine code is at hand.

import { NONE, Trait } from '../../src/arch/flow-graph';
import type { CaveatCode } from '../../src/sites/notes';
import type { CodeImage } from '../image/code-image';
import { type Scope, type SitePlan, type SourceFacts, SPLIT_TAIL } from '../scan/scope';
import { BodyFlow } from './body-flow';
import { BypassedCalls } from './bypassed-calls';
import { DeletedCalls } from './deleted-calls';
import { doubtMarked } from './doubts';
import { Findings, type FoundEntry } from './findings';
import { HoistedMarkers } from './hoisted-markers';
import type { Hosts } from './hosts';
import { IdleWays } from './idle-ways';
import { InferredEntries } from './inferred-entries';
import { type InlineTree, ROOT } from './inline-tree';
import type { KernelLayouts } from './kernel-layouts';
import type { KnownCalls } from './known-calls';
import { MarkedEntries } from './marked-entries';
import { Markers } from './markers';
import { MergedConditions } from './merged-conditions';
import { SourceOutline } from './outline';
import { Paths } from './paths';
import { ProbePlacer } from './probes';
import { entryOnEdge, guardedEdge, wholeCopyOf } from './remnants';
import type { RowIndex } from './row-index';
import { SkippedCalls } from './skipped-calls';
import { hasTailRecursion } from './tail-recursion';
import { guessEntry } from './unmarked-entries';

export class BodyPlanner {
  readonly flow: BodyFlow;
  private readonly findings = new Findings();
  private readonly markers: Markers;
  private readonly paths: Paths;
  private readonly outline: SourceOutline;
  private readonly hoisted: HoistedMarkers | null;
  private readonly marked: MarkedEntries;
  private readonly merged: MergedConditions;
  private readonly skipped: SkippedCalls;
  private readonly bypassed: BypassedCalls;
  private readonly deleted: DeletedCalls;
  private readonly inferred: InferredEntries;
  private readonly placer: ProbePlacer;

  constructor(
    image: CodeImage,
    layouts: KernelLayouts | null,
    private readonly tree: InlineTree,
    private readonly hosts: Hosts,
  ) {
    this.flow = new BodyFlow(image, layouts);
    const { graph } = this.flow;
    this.markers = new Markers(graph, tree);
    this.paths = new Paths(graph, tree, this.markers);
    this.outline = new SourceOutline(graph, tree, this.markers);
    const idle = new IdleWays(graph, tree, this.markers);
    this.hoisted = this.flow.isa.isScheduledEarly ? new HoistedMarkers(graph, tree, this.markers, this.findings) : null;
    this.marked = new MarkedEntries(graph, tree, this.markers, this.paths, this.outline, this.findings);
    this.merged = new MergedConditions(graph, tree, this.markers, this.outline, this.findings);
    this.skipped = new SkippedCalls(graph, tree, this.markers, this.paths, idle, this.findings);
    this.bypassed = new BypassedCalls(graph, tree, this.markers, this.paths, this.outline, idle, this.findings);
    this.deleted = new DeletedCalls(this.flow, hosts, tree, this.markers, this.paths);
    this.inferred = new InferredEntries(graph, tree);
    this.placer = new ProbePlacer(this.flow);
  }

  /**
   * Plans the scopes in the tree that are not yet left out. `isMarked` when the compiler left markers. False when
   * the file does not hold the code.
   */
  plan(rows: RowIndex, isMarked: boolean, facts: SourceFacts): boolean {
    const { flow, tree, markers, findings } = this;
    const body = tree.scopes;
    const { ranges, entry, entryView: view } = body[ROOT];
    if (!flow.build(ranges, entry)) return false;
    this.placer.forget();
    findings.clear(body.length);
    const start = flow.graph.nodeAt(entry);
    if (start !== NONE) findings.entries.push({ scope: ROOT, node: start, view, edges: null });
    if (body.length > 1 || isMarked) tree.assignInstructions(flow.graph);
    if (body.length > 1 && !isMarked) this.inferred.load(rows, flow.ranges);
    if (isMarked) {
      markers.load(rows, flow.ranges);
      this.hoisted?.dropEarlyStatements();
      this.paths.load();
      this.outline.forget();
      this.marked.find();
      this.hoisted?.correctEntries(rows);
      this.merged.correctEntries(rows);
      this.skipped.find();
      if (!this.hosts.stateAt(entry).unreachable) this.bypassed.find(facts);
      if (hasTailRecursion(flow.graph, markers, start)) findings.doubt(ROOT, 'recursion');
      doubtMarked(flow, tree, markers, findings);
      for (let scope = ROOT + 1; scope < body.length; scope++) {
        if (markers.isForeignTail(scope)) body[scope].leftOut = SPLIT_TAIL;
      }
    }
    this.place(0);

    const found = findings.entries.length;
    for (let scope = ROOT; scope < body.length; scope++) {
      if (body[scope].sites.length === 0 && body[scope].leftOut === null) this.planUnfound(scope, isMarked);
    }
    this.place(found);
    return true;
  }

  /** Adds to `body`, which has just been planned from its markers, the calls that GCC deleted from it. */
  restoreCalls(body: Scope[], known: KnownCalls, facts: SourceFacts): void {
    const deleted = this.deleted.find(known, facts);
    for (const { after, scope, entries } of deleted) {
      // A constant may have chosen not to make the call here.
      const doubts = [...new Set<CaveatCode>([...this.findings.doubtsOf(after), 'no-effects', 'join'])];
      scope.sites = entries.map((entry) => this.siteOf(entry, doubts));
    }
    for (const { after, scope } of deleted.toReversed()) body.splice(after + 1, 0, scope);
  }

  private siteOf(entry: FoundEntry, doubts: readonly CaveatCode[]): SitePlan {
    return this.placer.siteOf(entry, doubts, this.hosts.stateAt(this.flow.graph.address[entry.node]));
  }

  private place(from: number): void {
    const { findings } = this;
    const { entries } = findings;
    for (let at = from; at < entries.length; at++) {
      const entry = entries[at];
      const scope = this.tree.scopes[entry.scope];
      if (scope.leftOut !== null) continue;
      const site = this.siteOf(entry, findings.doubtsAt(entry));
      if (scope.sites.length === 0) scope.sites = [site];
      else scope.sites.push(site);
    }
  }

  private planUnfound(index: number, isMarked: boolean): void {
    const { flow, tree, paths, findings } = this;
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
      scope.sites = [{ address: entry, view, probes: null, caveats: [], refusal, unreachable: host.unreachable }];
      return;
    }
    if (!isMarked && index !== ROOT) {
      const inferred = this.inferred.find(index);
      if (inferred.length === 0) scope.leftOut = tree.size[index] > 0 || scope.hasEntryPc ? 'merged' : 'no-code';
      for (const each of inferred) findings.entries.push(each);
      findings.doubt(index, 'no-entry-mark');
      return;
    }
    const guess = guessEntry(flow.graph, tree, index);
    // What is left of a copy that was merged into another runs within that one's call.
    const isMerged =
      guess !== null &&
      paths.lastMarkers(paths.sourceAfter(guess.node)).every((last) => tree.isWithinCall(index, paths.scopeOf(last)));
    if (guess === null || isMerged) {
      scope.leftOut = guess === null && !scope.hasEntryPc ? 'no-code' : 'merged';
      return;
    }
    const isRemnant = (tree.traits[index] & Trait.Anchored) === 0;
    const placed = isRemnant ? this.entryOfRemnant(guess) : guess;
    if (placed === null) scope.leftOut = 'merged';
    else findings.entries.push(placed);
    findings.doubt(index, 'no-entry-mark');
  }

  /** Null when its calls are counted at another instance, which then takes on the doubt. */
  private entryOfRemnant(guess: FoundEntry): FoundEntry | null {
    const { tree, findings } = this;
    const { graph } = this.flow;
    const edge = guardedEdge(graph, tree, guess);
    const entry = edge === NONE ? null : entryOnEdge(graph, tree, guess.scope, edge, findings.entries);
    if (entry !== null) return entry;
    const whole = wholeCopyOf(tree, guess.scope);
    if (whole === NONE) return guess;
    const other = tree.scopes[whole];
    other.sites = other.sites.map((site) =>
      site.caveats.includes('shared-code') ? site : { ...site, caveats: [...site.caveats, 'shared-code'] },
    );
    return null;
  }
}
