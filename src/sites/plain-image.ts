// An image known from its BTF and its symbols alone, which is all that a stock Linux 7.4 offers.
// The LOCSECs give the inlined copies, and the symbols give the out-of-line ones and every site's host.

import { argumentRegisters } from '../arch/registers';
import { lastAtOrBelow } from '../base/search';
import type { Btf } from '../btf/btf';
import { Kind } from '../btf/kinds';
import { ENTRY_WORDS, type LocationSection, locationSectionsOf } from '../btf/location-sections';
import { prototypeOf, sizeOf, underlying } from '../btf/types';
import { readLocProto } from './loc-param';
import type { Location } from './location';
import { functionKey, type ImageInfo, type ImageMetadata, type Note, type Site, type SourceFunction } from './model';
import { sourceNameOf } from './names';
import { caveatNote } from './notes';
import { Signatures } from './signature';

export interface TextSymbol {
  readonly name: string;
  readonly section: string;
  readonly offset: number;
}

export interface PlainInput {
  /** A section that is missing from `info.sections` has no known address. */
  readonly info: ImageInfo;
  /** The blob that holds the LOCSECs, on its chain. */
  readonly types: Btf;
  /** In order of offset within each section; null when their addresses are not known. */
  readonly symbols: readonly TextSymbol[] | null;
  /** Lets a name stand for a function that better metadata knows, so that its copies here add to the same total. */
  readonly identify?: (name: string) => SourceFunction | undefined;
}

function btfOnly({ kind }: ImageInfo): Note {
  return {
    code: 'btf-only',
    text:
      `The metadata of ${kind === 'kernel' ? 'the kernel' : 'some modules'} is BTF alone. It has no files, lines, inline ` +
      'chains or probe plans, does not tell functions of one name apart or predict refusals, and its argument ' +
      'locations are unchecked; --inside takes every depth, in out-of-line copies only. btfgen can make full metadata.',
  };
}

const NO_SYMBOLS: Note = {
  code: 'no-symbols',
  text: 'Symbol addresses are not known, so hosts and out-of-line copies are missing. Run as root, on that kernel.',
};
const NO_INLINE_DATA: Note = {
  code: 'no-inline-data',
  text: 'the BTF lists no inline site at all (its pahole was too old), so inlined copies are not counted',
};
const UNCHECKED_ENTRY: Note = {
  code: 'unchecked-entry',
  text: "the address is from BTF alone, and may not be the copy's true or only entry",
};
const UNPLACED: Note = {
  code: 'unknown-section',
  text: "no symbol says where this site's section is in the running kernel",
};

/** Freed after boot, or after a module's start. The kernel's own exit code goes with it. */
const FREED_SECTION = /^\.(?:init|meminit|altinstr)/;
const NOT_AN_ENTRY = /\.(?:part|cold)\b|^__(?:pfx|cfi)_/;
const WORD_KINDS = new Set([Kind.INT, Kind.PTR, Kind.ENUM, Kind.ENUM64]);

function append<Key, Value>(lists: Map<Key, Value[]>, key: Key, value: Value): void {
  const list = lists.get(key);
  if (list === undefined) lists.set(key, [value]);
  else list.push(value);
}

class PlainImage implements ImageMetadata {
  readonly info: ImageInfo;
  readonly types: Btf;
  readonly limits: readonly Note[];
  private readonly tables: readonly LocationSection[];
  private readonly signatures: Signatures;
  /** By name: `entry index × tables.length + table index` of each inlined copy. */
  private readonly inlined = new Map<string, number[]>();
  /** By source name: every symbol, tails included. */
  private readonly bodies = new Map<string, TextSymbol[]>();
  private readonly sectionSymbols = new Map<string, TextSymbol[]>();
  private declarations: Map<string, number[]> | undefined;

  constructor(private readonly input: PlainInput) {
    this.info = input.info;
    this.types = input.types;
    this.limits = input.symbols === null ? [btfOnly(input.info), NO_SYMBOLS] : [btfOnly(input.info)];
    this.tables = locationSectionsOf(input.types);
    this.signatures = new Signatures(input.types);
    this.indexEntries();
    for (const symbol of input.symbols ?? []) {
      append(this.bodies, sourceNameOf(symbol.name), symbol);
      append(this.sectionSymbols, symbol.section, symbol);
    }
  }

  functionNames(): Iterable<string> {
    const outlined = [...this.bodies.keys()].filter((name) => this.copiesOf(name).length > 0);
    return new Set([...this.inlined.keys(), ...outlined]);
  }

  functionsNamed(name: string): SourceFunction[] {
    return this.inlined.has(name) || this.copiesOf(name).length > 0 ? [this.functionOf(name)] : [];
  }

  countSites({ name, key }: SourceFunction): number {
    const count = (this.inlined.get(name)?.length ?? 0) + this.copiesOf(name).length;
    return count > 0 && this.functionOf(name).key === key ? count : 0;
  }

  sitesOf(sourceFunction: SourceFunction): Site[] {
    if (this.countSites(sourceFunction) === 0) return [];
    const { length } = this.tables;
    const packed = this.inlined.get(sourceFunction.name) ?? [];
    return inOrder([
      ...packed.map((place) => this.inlineSite(this.tables[place % length], Math.floor(place / length))),
      ...this.copiesOf(sourceFunction.name).map((symbol) => this.outlineSite(sourceFunction, symbol)),
    ]);
  }

  sitesInside({ name }: SourceFunction): Site[] {
    const sites: Site[] = [];
    for (const body of this.bodies.get(name) ?? []) {
      const symbols = this.sectionSymbols.get(body.section) ?? [];
      const end = symbols[this.hostIndex(symbols, body.offset) + 1]?.offset ?? Infinity;
      for (const table of this.tables.filter(({ section }) => section === body.section)) {
        for (let index = 0; index < table.count; index++) {
          const offset = table.entries[index * ENTRY_WORDS + 2];
          if (offset >= body.offset && offset < end) sites.push(this.inlineSite(table, index));
        }
      }
    }
    return inOrder(sites);
  }

  private indexEntries(): void {
    const byId = new Map<number, number[]>();
    for (const [tableIndex, { id, entries, count }] of this.tables.entries()) {
      for (let index = 0; index < count; index++) {
        const funcId = entries[index * ENTRY_WORDS];
        let list = byId.get(funcId);
        if (list === undefined) {
          if (this.types.kind(funcId) !== Kind.FUNC) {
            throw this.types.error(id, `entry ${index + 1} names no function (is this the wrong parent?)`);
          }
          const name = this.types.name(funcId);
          list = this.inlined.get(name) ?? [];
          this.inlined.set(name, list);
          byId.set(funcId, list);
        }
        list.push(index * this.tables.length + tableIndex);
      }
    }
  }

  private copiesOf(name: string): TextSymbol[] {
    const copies = (this.bodies.get(name) ?? []).filter((symbol) => !NOT_AN_ENTRY.test(symbol.name));
    // `f` and `f.localalias` are one copy.
    return [...new Map(copies.reverse().map((symbol) => [`${symbol.section} ${symbol.offset}`, symbol])).values()];
  }

  private functionOf(name: string): SourceFunction {
    return this.input.identify?.(name) ?? { key: functionKey(name, null), name, declared: null };
  }

  private hostIndex(symbols: readonly TextSymbol[], offset: number): number {
    return lastAtOrBelow(symbols.length, (index) => symbols[index].offset, offset);
  }

  private inlineSite(table: LocationSection, index: number): Site {
    const [funcId, locProtoId, offset] = table.entries.subarray(index * ENTRY_WORDS, (index + 1) * ENTRY_WORDS);
    const sourceFunction = this.functionOf(this.types.name(funcId));
    const symbols = this.sectionSymbols.get(table.section) ?? [];
    const host: TextSymbol | undefined = symbols[this.hostIndex(symbols, offset)];
    const slots = readLocProto(this.types, locProtoId);
    // pahole reckons a module's addresses in a layout of its own, which is not the one that the kernel loads.
    const locations = slots.map((slot) => (slot?.kind === 'address' && this.info.kind === 'module' ? null : slot));
    // A copy within its own function is far more often a split tail that was inlined back than a recursive call.
    const isInItself = host !== undefined && sourceNameOf(host.name) === sourceFunction.name;
    return {
      ...this.placed(table.section, offset, funcId, locations),
      key: `${this.info.name}:${table.id}:${index}`,
      function: sourceFunction,
      kind: 'inline',
      host: host === undefined ? null : { symbol: host.name, offset: offset - host.offset },
      frames: null,
      caveats: isInItself ? [UNCHECKED_ENTRY, caveatNote('split-function')] : [UNCHECKED_ENTRY],
    };
  }

  private outlineSite(sourceFunction: SourceFunction, symbol: TextSymbol): Site {
    const funcId = this.declarationOf(sourceFunction.name);
    const isOriginal = funcId !== null && symbol.name === sourceFunction.name;
    return {
      ...this.placed(symbol.section, symbol.offset, funcId, isOriginal ? this.conventionalLocations(funcId) : []),
      key: `${this.info.name}:${symbol.section}:${symbol.offset}:${symbol.name}`,
      function: sourceFunction,
      kind: 'outline',
      host: { symbol: symbol.name, offset: 0 },
      frames: [],
      caveats: this.tables.length === 0 ? [NO_INLINE_DATA] : [],
    };
  }

  private placed(
    section: string,
    offset: number,
    funcId: number | null,
    slots: readonly (Location | null)[],
  ): Omit<Site, 'key' | 'function' | 'kind' | 'host' | 'frames' | 'caveats'> {
    const isKernel = this.info.kind === 'kernel';
    const start = isKernel ? this.info.sections.find(({ name }) => name === section)?.address : 0n;
    const address = (start ?? 0n) + BigInt(offset);
    const signature =
      funcId === null ? { returnType: '?', returnTypeId: null, params: [] } : this.signatures.of(funcId);
    const params = signature.params.map((param, index) => ({ ...param, location: slots[index] ?? null }));
    const unreachable = FREED_SECTION.test(section) || (isKernel && section === '.exit.text');
    return {
      image: this,
      section,
      address,
      returnType: signature.returnType,
      returnTypeId: signature.returnTypeId,
      params,
      probes:
        start === undefined ? [] : [{ section, address, weight: 1, locations: params.map((each) => each.location) }],
      refused: start === undefined && !unreachable ? UNPLACED : null,
      unreachable,
    };
  }

  /** The FUNC of that name, if this image has just one. */
  private declarationOf(name: string): number | null {
    if (this.declarations === undefined) {
      this.declarations = new Map();
      const own = this.types.chain().slice(this.info.kind === 'module' ? 1 : 0);
      for (const id of own.flatMap((blob) => blob.ownIds(Kind.FUNC)))
        append(this.declarations, this.types.name(id), id);
    }
    const ids = this.declarations.get(name) ?? [];
    return ids.length === 1 ? ids[0] : null;
  }

  /**
   * The main BTF lists a function only if it keeps the calling convention, which is what fentry relies on. A FUNC
   * that is there for its inlined copies promises nothing, and neither does one that statics of one name share.
   */
  private conventionalLocations(funcId: number): Location[] {
    const { types } = this;
    const name = types.name(funcId);
    const isVouchedFor = funcId < types.firstId || !this.inlined.has(name);
    if (!isVouchedFor || this.copiesOf(name).length > 1) return [];
    const { returnTypeId, params } = prototypeOf(types, funcId);
    // A large result is returned through a hidden first argument.
    if (sizeOf(types, returnTypeId) > 16) return [];
    const firstOther = params.findIndex(
      ({ typeId }) => !WORD_KINDS.has(types.kind(underlying(types, typeId))) || sizeOf(types, typeId) > 8,
    );
    const registers = argumentRegisters(this.info.architecture).slice(0, firstOther < 0 ? params.length : firstOther);
    return registers.map((register) => ({ kind: 'register', register }));
  }
}

function inOrder(sites: Site[]): Site[] {
  return sites.sort((left, right) => Number(left.address - right.address));
}

export function openPlainImage(input: PlainInput): ImageMetadata {
  return new PlainImage(input);
}
