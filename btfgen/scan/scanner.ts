// One thread's scan of an image: unit by unit, read the inline tree, plan its probes, and write its rows.

import type { Btf } from '../../src/btf/btf';
import type { Dwarf } from '../../src/dwarf/dwarf';
import { emptyRows } from '../../src/dwarf/line-program';
import type { CompanionName } from '../../src/sites/companion-names';
import { ArgumentTable } from '../arguments/argument-table';
import { EntryCheck } from '../arguments/entry-check';
import { ForwardedArguments } from '../arguments/forwarded';
import { ArgumentLocator } from '../arguments/locator';
import type { CodeImage } from '../image/code-image';
import { type ImageData, openDwarf, openFrameTable } from '../image/image-data';
import { MappedImage } from '../image/mapped-image';
import { KernelLayouts } from '../plan/kernel-layouts';
import { createPlanner } from '../plan/planner';
import { RangeCollector } from '../ranges/collector';
import { TypeReader } from '../types/type-reader';
import { TypeTable } from '../types/type-table';
import { FoldedBodies } from './folded-bodies';
import { InlinedTwins } from './inlined-twins';
import { addCaveat } from './made-up-scopes';
import { MergedBodies } from './merged-bodies';
import { OriginReader } from './origins';
import { type ScanPart, tally, type UnitFlow, type UnitRows } from './results';
import { RowWriter } from './row-writer';
import type { Planner, Scope } from './scope';
import { SourcePaths } from './source-paths';
import { isSharedSymbol } from './symbol-names';
import { TreeReader } from './tree-reader';
import { VariableReader } from './variables';
import { Variants } from './variants';

export class Scanner {
  readonly image: MappedImage;
  readonly dwarf: Dwarf;
  readonly types = new TypeTable();
  readonly typeReader: TypeReader;
  readonly layouts: KernelLayouts | null;
  readonly writer: RowWriter;
  readonly units: UnitRows[] = [];
  readonly variables: VariableReader;
  private readonly paths: SourcePaths;
  private readonly origins: OriginReader;
  private readonly folded: FoldedBodies;
  private readonly twins: InlinedTwins;
  private readonly variants: Variants;
  private readonly tree: TreeReader;
  readonly argumentTable: ArgumentTable;
  private readonly locator: ArgumentLocator;
  private readonly entryCheck: EntryCheck;
  private readonly forwarded: ForwardedArguments;
  private readonly planner: Planner;
  private readonly merged: MergedBodies | null;
  private readonly ranges: RangeCollector | null;
  private readonly takeFlow: (() => UnitFlow) | null;
  private readonly lineRows = emptyRows();

  /** Another planner can be given, to compare rules. `companions` are the optional files to gather facts for. */
  constructor(
    data: ImageData,
    makePlanner: (image: CodeImage, layouts: KernelLayouts | null) => Planner = createPlanner,
    readonly companions: readonly CompanionName[] = [],
    kernelTypes: Btf | null = null,
  ) {
    this.image = new MappedImage(data);
    this.dwarf = openDwarf(data);
    this.paths = new SourcePaths(this.types.strings, data.kind !== 'program');
    this.typeReader = new TypeReader(this.types, this.paths);
    this.origins = new OriginReader(this.types, this.typeReader, this.paths);
    this.variables = new VariableReader(this.image, this.typeReader, this.paths);
    this.folded = new FoldedBodies(this.image, this.origins);
    this.twins = new InlinedTwins(this.paths);
    this.variants = new Variants(this.image, this.origins);
    this.tree = new TreeReader(this.origins);
    this.argumentTable = new ArgumentTable(this.image);
    this.locator = new ArgumentLocator(
      this.image,
      openFrameTable(data, this.dwarf),
      this.tree.slots,
      this.argumentTable,
    );
    this.entryCheck = new EntryCheck(this.image, this.origins, this.tree.slots, this.argumentTable);
    this.forwarded = new ForwardedArguments(this.image, this.origins, this.locator, this.argumentTable);
    this.writer = new RowWriter(
      this.image,
      this.types,
      this.locator,
      this.entryCheck,
      this.forwarded,
      this.argumentTable,
    );
    this.ranges = companions.includes('ranges') ? new RangeCollector(this.image, this.types, this.writer) : null;
    this.layouts = data.kind === 'program' ? null : new KernelLayouts(this.image, this.dwarf, kernelTypes);
    this.planner = makePlanner(this.image, this.layouts);
    this.takeFlow = (companions.includes('flow') && this.planner.keepFlow?.()) || null;
    this.merged = data.kind === 'program' ? new MergedBodies(openDwarf(data)) : null;
  }

  scanUnit(index: number): void {
    const unit = this.dwarf.scanUnit(index);
    const files = this.paths.enter(unit);
    const { counts, rows } = this.writer;
    this.origins.forget();
    const described = this.tree.read(unit, files);
    this.variables.read(unit, index, this.tree.variables.view());
    this.folded.add(unit, described, this.tree);
    const bodies = described.filter((body) => this.isLive(body, unit.flat ? 0 : index));
    if (!unit.flat) this.variants.addThunks(unit, bodies);
    counts.instances += this.tree.abstractInstances;
    tally(counts.leftOut, 'no-address', this.tree.abstractInstances);
    // Assembly may have lines and no functions.
    if (bodies.length === 0 && this.ranges === null) return;

    this.lineRows.count = 0;
    files.program?.run(this.lineRows, files.idOf);
    const facts = this.origins.factsIn(unit);
    this.folded.plan(this.planner, { bodies, rows: this.lineRows, producer: unit.producer, facts });
    if (!unit.flat) this.variants.leaveOut(unit, bodies);
    this.twins.doubt(unit, this.tree.definitions.view(), bodies);
    if (this.origins.hasMinimal)
      addCaveat(
        bodies.flat().filter(({ origin }) => origin.minimal),
        'minimal-debug-info',
      );
    this.locator.enterUnit(unit);
    this.entryCheck.enterUnit(unit);
    this.forwarded.enterUnit(unit, bodies, this.lineRows);
    this.writer.writeUnit(bodies);
    this.units.push({
      unit: index,
      rows: rows.data.slice(0, rows.length),
      shared: this.folded.shared(unit, bodies, (root) => this.writer.ownRow(root)),
      ranges: this.ranges?.collect(bodies, this.lineRows) ?? null,
      flow: this.takeFlow?.() ?? null,
    });
  }

  part(): ScanPart {
    const { writer } = this;
    return {
      units: this.units,
      variables: this.variables.found,
      types: this.types.data(),
      statuses: writer.statuses.statuses,
      locParams: this.argumentTable.locParams.sequences(),
      locProtos: writer.locProtos.sequences(),
      details: writer.details.sequences(),
      counts: writer.counts,
    };
  }

  /** The linker leaves the debug info of discarded code in place, with addresses near 0 that may fall into other code. */
  private isLive(body: readonly Scope[], earlierUnits: number): boolean {
    const { entry } = body[0];
    // An earlier unit's body may be another function, with which this one was folded.
    const isRepeated =
      this.merged?.belongsToEarlierUnit(entry, earlierUnits) && !isSharedSymbol(this.image.functionAt(entry));
    if (this.image.sectionAt(entry)?.executable && !isRepeated) return true;
    const { counts } = this.writer;
    counts.instances += body.length - 1;
    tally(counts.leftOut, 'discarded-code', body.length - 1);
    tally(counts.bodiesLeftOut, 'discarded-code');
    return false;
  }
}
