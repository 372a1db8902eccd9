// Functions whose code only the symbol table shows, because a compiler or a linker found it identical to another's.
//
// GCC (-fipa-icf, on at -O2) keeps such a function's symbol but gives its DWARF entry no address. The symbol is then an
// alias of its twin, or has code without debug info; a kernel has 800. rustc keeps at most an alias. Under --icf, gold
// describes both functions at one address, while lld and mold move one description to address 0.
//
// Twins can be in different units, so encode/shared-code.ts settles what each counts once all units are scanned.

import { Attribute } from '../../src/dwarf/constants';
import type { Reference } from '../../src/dwarf/encoding';
import { Entry } from '../../src/dwarf/entry';
import { rangesOf } from '../../src/dwarf/lists';
import type { Unit } from '../../src/dwarf/unit';
import type { FunctionSymbol } from '../image/function-symbols';
import type { MappedImage } from '../image/mapped-image';
import { InlineTree } from '../plan/inline-tree';
import { completeCopies } from './copied-bodies';
import { ImportedDefinitions } from './imported-definitions';
import { bodyAt, copyTree } from './made-up-scopes';
import { linkageNameIn, type OriginReader, type ScannedOrigin } from './origins';
import { RivalSequences } from './own-rows';
import type { SharedBody } from './results';
import { type Planner, type Scope, SPLIT_TAIL, type UnitScopes } from './scope';
import { isSharedSymbol, namesOf, rustPath, symbolStem, thunkTarget } from './symbol-names';
import type { TreeReader } from './tree-reader';

/** Padding and trampolines that have function symbols. */
const NO_FUNCTION = ['__pfx_', '__cfi_', '__SCT_'];

export class FoldedBodies {
  private readonly entry = new Entry();
  private readonly imported = new ImportedDefinitions();
  private readonly inlineTree = new InlineTree();
  /** By each of their names. */
  private sharedSymbols: Map<string, FunctionSymbol[]> | null = null;
  // Of the current unit: the bodies that have code of their own, and for one that lost its addresses, what it held.
  private copies: Scope[][] = [];
  private readonly displaced = new Map<Scope[], readonly Scope[]>();

  constructor(
    private readonly image: MappedImage,
    private readonly origins: OriginReader,
  ) {}

  /** Appends them to `bodies`, which `tree` has just read. */
  add(unit: Unit, bodies: Scope[][], tree: TreeReader): void {
    this.copies = [];
    this.displaced.clear();
    // By symbol, since a body may begin after its symbol does: on arm64, after ftrace's no-ops.
    const described = new Map<FunctionSymbol | null, Scope[]>();
    const describe = (symbol: FunctionSymbol | null, root: Scope): void => {
      if (described.get(symbol)?.push(root) === undefined) described.set(symbol, [root]);
    };
    tree.bodyPositions.view().forEach((position, index) => {
      const [root] = bodies[index];
      if (this.image.sectionAt(root.entry)?.executable) {
        for (let at = 0; at < root.ranges.length; at += 2) describe(this.image.functionAt(root.ranges[at]), root);
        return;
      }
      for (const symbol of this.foldedInto(this.entry.readAt(unit, position))) {
        const body = [bodyAt(symbol, root.origin)];
        this.displaced.set(body, bodies[index]);
        describe(symbol, body[0]);
        bodies.push(body);
      }
    });

    let tables: ReadonlyMap<string, Reference>[] | null = null;
    for (const symbol of this.symbolsOf(unit)) {
      const here = described.get(symbol) ?? [];
      const [owner] = here;
      if (
        owner === undefined
          ? NO_FUNCTION.some((prefix) => symbol.beginsWith(prefix)) || symbol.size === 0
          : !symbol.hasAliases || owner.entry !== symbol.start
      )
        continue;
      if (owner !== undefined && unit.producer.includes('rustc')) {
        // Rust has no aliases of its own making.
        const own = rustPath(this.origins.linkageNameOf(unit, owner.origin));
        for (const name of new Set(namesOf(symbol).map(rustPath)))
          if (name !== own) bodies.push([bodyAt(symbol, this.origins.renamed(owner.origin, name))]);
        continue;
      }
      for (const name of namesOf(symbol)) {
        tables ??= this.definitionsFor(unit, bodies, tree);
        const stem = symbolStem(name);
        const reference = thunkTarget(name) === null ? tables.find((table) => table.has(stem))?.get(stem) : undefined;
        if (reference === undefined) continue;
        const origin = this.origins.of(this.entry.follow(unit, reference));
        if (here.some((root) => root.origin.functionIndex === origin.functionIndex)) continue;
        const body = [bodyAt(symbol, origin)];
        if (here.push(body[0]) === 1) this.copies.push(body);
        bodies.push(body);
      }
    }
  }

  /** Plans the unit, each folded body with its own lines, and gives the added ones the calls inlined into them. */
  plan(planner: Planner, unit: UnitScopes): void {
    let rivals: RivalSequences | null = null;
    const together: Scope[][] = [];
    for (const body of unit.bodies) {
      const isShared = body.length > 1 && isSharedSymbol(this.image.functionAt(body[0].entry));
      if (isShared) rivals ??= new RivalSequences(unit.rows);
      const rows = isShared ? rivals?.rowsOf(body) : null;
      if (rows) planner.plan({ ...unit, bodies: [body], rows });
      else together.push(body);
    }
    if (together.length > 0) planner.plan({ ...unit, bodies: together });
    if (this.copies.length > 0) completeCopies(this.image, planner, unit, this.copies);
    const { inlineTree } = this;
    for (const [body, lost] of this.displaced) {
      const [{ entry, sites, leftOut }] = body;
      // All wait at the entry until they are matched with the twin's. The code is the twin's, so they have no ranges.
      const scopes = copyTree(lost, () => ({ ranges: [], entry, sites }));
      inlineTree.load(scopes);
      for (const [index, scope] of scopes.entries())
        scope.leftOut = inlineTree.head[index] === index ? null : SPLIT_TAIL;
      scopes[0].leftOut = leftOut;
      body.splice(0, 1, ...scopes);
    }
  }

  /** The bodies that may have a twin at their address. `rowOf` is negative for a scope without a row. */
  shared(unit: Unit, bodies: readonly Scope[][], rowOf: (root: Scope) => number): SharedBody[] {
    // An assembler describes each name of a function as a function.
    if (unit.producer.startsWith('GNU AS')) return [];
    const shared: SharedBody[] = [];
    for (const body of bodies) {
      const [root] = body;
      const row = isSharedSymbol(this.image.functionAt(root.entry)) ? rowOf(root) : -1;
      if (row < 0) continue;
      const isPlaced = root.argumentsAt >= 0 || root.copyOf !== undefined;
      shared.push({ row, calls: isPlaced ? 'placed' : this.displaced.has(body) ? 'unplaced' : 'unknown' });
    }
    return shared;
  }

  /** Where the code of a discarded subprogram lives on, if it was discarded for being identical to another. */
  private foldedInto(entry: Entry): FunctionSymbol[] {
    this.sharedSymbols ??= this.indexSharedSymbols();
    if (this.sharedSymbols.size === 0) return [];
    const size = entry.isConstant(Attribute.highPc) ? entry.number(Attribute.highPc) : null;
    const named = this.sharedSymbols.get(linkageNameIn(entry)) ?? [];
    // A function with a cold part has ranges, which have lost their lengths too.
    return named.filter((symbol) => size === null || symbol.size === size);
  }

  private indexSharedSymbols(): Map<string, FunctionSymbol[]> {
    const byName = new Map<string, FunctionSymbol[]>();
    for (const symbol of this.image.functions.filter(isSharedSymbol)) {
      for (const name of new Set(namesOf(symbol).map(symbolStem)))
        if (byName.get(name)?.push(symbol) === undefined) byName.set(name, [symbol]);
    }
    return byName;
  }

  private symbolsOf(unit: Unit): Set<FunctionSymbol> {
    const ranges = rangesOf(this.entry.readAt(unit, unit.rootPosition));
    const symbols = new Set<FunctionSymbol>();
    for (let at = 0; at < ranges.length; at += 2) {
      if (!this.image.sectionAt(ranges[at])?.executable) continue;
      for (const symbol of this.image.functionsBetween(ranges[at], ranges[at + 1])) symbols.add(symbol);
    }
    return symbols;
  }

  private definitionsFor(unit: Unit, bodies: readonly Scope[][], tree: TreeReader): ReadonlyMap<string, Reference>[] {
    const isLinkTime = unit.producer.startsWith('GNU GIMPLE');
    const origins = isLinkTime ? bodies.map(([{ origin }]) => (origin as ScannedOrigin).reference) : [];
    const elsewhere = origins.filter((reference) => !unit.holds(reference));
    return [this.indexNames(unit, tree.definitions.view()), ...this.imported.of(unit, [...tree.imports, ...elsewhere])];
  }

  private indexNames(unit: Unit, definitions: Int32Array): Map<string, Reference> {
    return new Map(
      Array.from(definitions, (position) => {
        const { reference } = this.entry.readAt(unit, position);
        return [linkageNameIn(this.entry), reference];
      }),
    );
  }
}
