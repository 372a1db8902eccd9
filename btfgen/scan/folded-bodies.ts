// Out-of-line copies that only the symbol table shows.
//
// When GCC finds two functions identical (-fipa-icf, on at -O2), it keeps the second one's symbol but gives its DWARF
// entry no address. The symbol is then either an alias of the first or a copy that has no debug info. A kernel has 800.

import { lastAtOrBelow } from '../../src/base/search';
import { Attribute } from '../../src/dwarf/constants';
import { Entry } from '../../src/dwarf/entry';
import { rangesOf } from '../../src/dwarf/lists';
import type { Unit } from '../../src/dwarf/unit';
import type { FunctionSymbol, MappedImage } from '../image/mapped-image';
import type { OriginReader } from './origins';
import type { Scope } from './scope';

/** Padding and trampolines that have function symbols. */
const NO_FUNCTION = /^__(pfx|cfi|SCT)_/;
const SHARED_CODE = 'shared-code';

export class FoldedBodies {
  private readonly entry = new Entry();
  private readonly sharing: Scope[] = [];

  constructor(
    private readonly image: MappedImage,
    private readonly origins: OriginReader,
  ) {}

  /** Appends them to `bodies`. `definitions` are the positions of the unit's subprograms that have no code. */
  add(unit: Unit, bodies: Scope[][], definitions: Int32Array): void {
    // By symbol, since a body may begin after its symbol does: on arm64, after ftrace's no-ops.
    const described = new Map<FunctionSymbol | null, Scope>();
    for (const [body] of bodies) {
      for (let at = 0; at < body.ranges.length; at += 2) described.set(this.image.functionAt(body.ranges[at]), body);
    }
    let byName: Map<string, number> | null = null;
    const addBody = (name: string, { start, size }: FunctionSymbol): Scope | null => {
      byName ??= this.indexNames(unit, definitions);
      const position = byName.get(name.replace(/\..*/, ''));
      if (position === undefined) return null;
      const origin = this.origins.of(this.entry.readAt(unit, position));
      const scope: Scope = {
        origin,
        parent: null,
        ranges: [start, start + size],
        entry: start,
        hasEntryPc: false,
        entryView: 0,
        callFile: 0,
        callLine: 0,
        callColumn: 0,
        argumentsAt: -1,
        sites: [],
        leftOut: null,
      };
      bodies.push([scope]);
      return scope;
    };

    this.sharing.length = 0;
    for (const symbol of this.symbolsOf(unit)) {
      const owner = described.get(symbol);
      if (
        owner === undefined
          ? NO_FUNCTION.test(symbol.name) || symbol.size === 0
          : !symbol.hasAliases || owner.entry !== symbol.start
      )
        continue;
      const here = owner === undefined ? [] : [owner];
      for (const name of [symbol.name, ...symbol.aliases]) {
        const scope = addBody(name, symbol);
        if (scope === null) continue;
        if (here.some(({ origin }) => origin.functionIndex === scope.origin.functionIndex)) bodies.pop();
        else here.push(scope);
      }
      if (here.length > 1) this.sharing.push(...here);
    }
  }

  /** After planning: a probe cannot tell apart the calls of functions that are one piece of code. */
  addCaveats(): void {
    for (const scope of this.sharing) {
      scope.sites = scope.sites.map((site) =>
        site.caveats.includes(SHARED_CODE) ? site : { ...site, caveats: [...site.caveats, SHARED_CODE] },
      );
    }
  }

  private symbolsOf(unit: Unit): FunctionSymbol[] {
    const { functions } = this.image;
    const ranges = rangesOf(this.entry.readAt(unit, unit.rootPosition));
    const symbols: FunctionSymbol[] = [];
    for (let at = 0; at < ranges.length; at += 2) {
      let index = lastAtOrBelow(functions.length, (probe) => functions[probe].start, ranges[at] - 1) + 1;
      while (index < functions.length && functions[index].start < ranges[at + 1]) symbols.push(functions[index++]);
    }
    return symbols;
  }

  private indexNames(unit: Unit, definitions: Int32Array): Map<string, number> {
    const { entry } = this;
    const byName = new Map<string, number>();
    for (const position of definitions) {
      entry.readAt(unit, position);
      const elsewhere = entry.link(Attribute.specification) || entry.link(Attribute.abstractOrigin);
      if (elsewhere && !entry.has(Attribute.linkageName)) entry.follow(unit, elsewhere);
      byName.set(entry.string(entry.has(Attribute.linkageName) ? Attribute.linkageName : Attribute.name), position);
    }
    return byName;
  }
}
