// Decides where each function is really entered, and which probes count those entries. docs/counting.md tells how.

import { FlowCollector } from '../flow/collector';
import type { CodeImage } from '../image/code-image';
import type { UnitFlow } from '../scan/results';
import { NO_ADDRESS, type Planner, type Scope, SPLIT_TAIL, type UnitScopes } from '../scan/scope';
import { BodyPlanner } from './body-planner';
import { Hosts } from './hosts';
import { InlineTree, ROOT } from './inline-tree';
import type { KernelLayouts } from './kernel-layouts';
import { KnownCalls } from './known-calls';
import { RowIndex } from './row-index';

const NOT_ANALYSED = ['flow-not-analysed'];

class ImagePlanner implements Planner {
  private readonly tree = new InlineTree();
  private readonly hosts: Hosts;
  private readonly bodies: BodyPlanner;
  private readonly known = new KnownCalls();
  private flows: FlowCollector | null = null;

  constructor(
    private readonly image: CodeImage,
    layouts: KernelLayouts | null,
  ) {
    this.hosts = new Hosts(image);
    this.bodies = new BodyPlanner(image, layouts, this.tree, this.hosts);
  }

  plan(unit: UnitScopes): void {
    // GCC gives an instance an entry address exactly when it has kept its marker.
    const isMarked =
      !unit.producer.includes('clang') &&
      unit.bodies.some((body) => body.some((scope) => scope.parent !== null && scope.hasEntryPc));
    const rows = new RowIndex(unit.rows);
    if (isMarked) this.known.learn(unit.bodies, rows);
    for (const body of unit.bodies) this.planBody(body, unit, rows, isMarked);
  }

  keepFlow(): () => UnitFlow {
    const flows = new FlowCollector(this.image, this.bodies.flow);
    this.flows = flows;
    return () => flows.take();
  }

  private planBody(body: Scope[], unit: UnitScopes, rows: RowIndex, isMarked: boolean): void {
    const { tree, image } = this;
    const { entry } = body[ROOT];
    const absence = this.absenceAt(entry);
    if (absence !== null) {
      for (const scope of body) scope.leftOut = absence;
      return;
    }
    tree.load(body);
    if (this.hosts.isTail(entry)) body[ROOT].leftOut = SPLIT_TAIL;
    for (let index = ROOT + 1; index < body.length; index++) {
      if (tree.head[index] !== index) body[index].leftOut = SPLIT_TAIL;
    }
    if (this.bodies.plan(rows, isMarked, unit.facts)) {
      const host = this.hosts.stateAt(entry);
      const isByGcc = unit.producer.startsWith('GNU');
      // Where no caller uses a function's result, GCC makes a clone without it, and LLVM changes the function itself.
      this.flows?.add(entry, host, !isByGcc && image.functionAt(entry)?.isLocal !== false);
      // Where no kprobe can go, a deleted call would only take a breakpoint from the real ones.
      if (isMarked && body.length > 1 && !host.unreachable && host.refusal === null)
        this.bodies.restoreCalls(body, this.known, unit.facts);
      return;
    }

    for (const scope of body) {
      scope.leftOut ??= image.sectionAt(scope.entry) === null ? 'no-address' : null;
      if (scope.leftOut === null) this.addUnanalysed(scope, scope.entry, scope.entryView);
    }
  }

  private absenceAt(entry: number): string | null {
    const { image } = this;
    if (entry === NO_ADDRESS || image.sectionAt(entry) === null) return 'no-address';
    // The linker keeps the code of a weak function that was overridden, and drops its symbol. Nothing calls it.
    const isOverridden = image.kind === 'kernel' && image.hasFunctions && image.functionAt(entry) === null;
    return isOverridden ? 'dead-code' : null;
  }

  private addUnanalysed(scope: Scope, address: number, view: number): void {
    scope.sites = [
      ...scope.sites,
      { address, view, probes: null, caveats: NOT_ANALYSED, ...this.hosts.stateAt(address) },
    ];
  }
}

export function createPlanner(image: CodeImage, layouts: KernelLayouts | null = null): Planner {
  return new ImagePlanner(image, layouts);
}
