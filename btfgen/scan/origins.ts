// From an inline instance or a body to the source function that it is a copy of, with its prototype.

import { IntList } from '../../src/base/int-list';
import { ABSENT, IntMap } from '../../src/base/int-map';
import { Kind } from '../../src/btf/kinds';
import { Attribute, DW_TAG } from '../../src/dwarf/constants';
import { NO_REFERENCE, type Reference } from '../../src/dwarf/encoding';
import { Entry } from '../../src/dwarf/entry';
import { containerAt, qualifierAt, withoutTemplateArguments } from '../../src/dwarf/qualified-names';
import type { Unit } from '../../src/dwarf/unit';
import type { TypeReader } from '../types/type-reader';
import { Item, TypeNode, type TypeTable, VOID_NODE } from '../types/type-table';
import type { Origin, SourceFacts } from './scope';
import type { SourcePaths } from './source-paths';

/** Link-time optimisation and C++ make chains of three. */
const MAX_CHAIN = 16;
const DW_CC_normal = 1;
/** The C standard asks for 127. */
export const MAX_PARAMETERS = 1024;

export interface ScannedOrigin extends Origin {
  /** Where the reader keeps the entries that describe its parameters, and how many there are. */
  readonly parametersAt: number;
  readonly parameterCount: number;
  /** The entry that its first scope in the unit names. */
  readonly reference: Reference;
}

/** What a caller passes and gets back, as references to types. */
export interface DeclaredPrototype {
  readonly result: Reference;
  readonly parameters: readonly { readonly name: string; readonly type: Reference }[];
}

/** Moves the entry along the chain of its origins and declarations, to the first that has the attribute. */
export function seekAttribute(entry: Entry, attribute: Attribute): boolean {
  for (let hops = 0; !entry.has(attribute) && hops < MAX_CHAIN; hops++) {
    const next = entry.link(Attribute.abstractOrigin) || entry.link(Attribute.specification);
    if (next === NO_REFERENCE) return false;
    entry.follow(entry.unit, next);
  }
  return entry.has(attribute);
}

/** The name of a subprogram's symbol, without any suffix. The entry is moved. */
export function linkageNameIn(entry: Entry): string {
  return entry.string(seekAttribute(entry, Attribute.linkageName) ? Attribute.linkageName : Attribute.name);
}

/** `-g1` and `-gline-tables-only` describe no types and no parameters, so no entry has a type. */
function isMinimal({ abbreviations: { forms }, producer }: Unit): boolean {
  for (let at: number = Attribute.type; at < forms.length; at += Attribute.END) if (forms[at] !== 0) return false;
  return !producer.startsWith('GNU AS');
}

export class OriginReader {
  /** Whether any origin since it last forgot is `minimal`. */
  hasMinimal = false;
  private readonly indexes = new IntMap();
  private origins: ScannedOrigin[] = [];
  private readonly parameters = new IntList();
  private readonly words = new Int32Array(TypeNode.ITEMS + (MAX_PARAMETERS + 1) * Item.END);
  private variadic = false;
  private readonly entry = new Entry();
  private readonly child = new Entry();
  private readonly packed = new Entry();

  constructor(
    private readonly table: TypeTable,
    private readonly types: TypeReader,
    private readonly paths: SourcePaths,
  ) {}

  /** Drops what was remembered of the last unit's entries. */
  forget(): void {
    this.indexes.clear();
    this.origins = [];
    this.hasMinimal = false;
    this.parameters.length = 0;
    this.types.forget();
  }

  /** For an inline instance or a subprogram, which was read. */
  of(scope: Entry): ScannedOrigin {
    const reference = scope.link(Attribute.abstractOrigin) || scope.reference;
    const index = this.indexes.get(reference);
    if (index !== ABSENT) return this.origins[index];
    const origin = this.read(this.abstractEntry(scope.unit, reference), reference);
    this.indexes.set(reference, this.origins.push(origin) - 1);
    return origin;
  }

  /** For an origin that this reader has given out since it last forgot. */
  linkageNameOf(unit: Unit, origin: Origin): string {
    return linkageNameIn(this.entry.follow(unit, (origin as ScannedOrigin).reference));
  }

  /** Likewise. Null for a function that is marked as not following the usual calling convention. */
  prototypeOf(unit: Unit, origin: Origin): DeclaredPrototype | null {
    const { reference, parametersAt, parameterCount } = origin as ScannedOrigin;
    const { entry } = this;
    const isMarked = seekAttribute(entry.follow(unit, reference), Attribute.callingConvention);
    if (isMarked && entry.number(Attribute.callingConvention) !== DW_CC_normal) return null;
    seekAttribute(entry.follow(unit, reference), Attribute.type);
    const result = entry.link(Attribute.type);
    const parameters = Array.from(this.parameters.data.subarray(parametersAt, parametersAt + parameterCount), (at) => {
      entry.follow(unit, at);
      return { name: unit.flat ? '' : entry.string(Attribute.name), type: entry.link(Attribute.type) };
    });
    return { result, parameters };
  }

  /** For such origins too. */
  factsIn(unit: Unit): SourceFacts {
    return {
      labelsOf: (origin) => this.labelsOf(unit, origin),
      hasResult: ({ functionIndex }) => this.table.get(functionIndex, TypeNode.target) !== VOID_NODE,
    };
  }

  private labelsOf(unit: Unit, origin: Origin): number[] {
    const lines: number[] = [];
    const entry = this.abstractEntry(unit, (origin as ScannedOrigin).reference);
    for (let depth = entry.hasChildren ? 1 : 0; depth > 0; ) {
      entry.open(entry.unit, entry.next);
      if (entry.tag === 0) {
        depth--;
        continue;
      }
      entry.read();
      if (entry.tag === DW_TAG.label) lines.push(entry.number(Attribute.declLine));
      else if (entry.hasChildren && entry.tag === DW_TAG.lexical_block) depth++;
      else if (entry.hasChildren) entry.skipChildren();
    }
    return lines;
  }

  /** A function of which only the name is known, and that its code is the same as another's. */
  renamed(twin: Origin, name: string): Origin {
    const words = this.table.nodes.at(twin.functionIndex).slice();
    words[TypeNode.name] = this.table.strings.intern(name);
    words[TypeNode.file] = words[TypeNode.line] = words[TypeNode.fullName] = 0;
    return { ...twin, functionIndex: this.table.nodes.intern(words), name, file: 0, line: 0, column: 0 };
  }

  /** Which of the origin's parameters a concrete parameter entry describes, or -1. */
  indexOf(origin: ScannedOrigin, parameter: Entry): number {
    const reference = parameter.link(Attribute.abstractOrigin);
    const index = this.search(origin, reference || parameter.reference);
    if (index >= 0 || reference === NO_REFERENCE) return index;
    return this.search(origin, this.abstractEntry(parameter.unit, reference).reference);
  }

  private search({ parametersAt, parameterCount }: ScannedOrigin, reference: Reference): number {
    const parameters = this.parameters.data;
    for (let index = 0; index < parameterCount; index++)
      if (parameters[parametersAt + index] === (reference | 0)) return index;
    return -1;
  }

  private abstractEntry(from: Unit, reference: Reference): Entry {
    const entry = this.entry.follow(from, reference);
    for (let hops = 0; entry.has(Attribute.abstractOrigin); hops++) this.hop(entry, Attribute.abstractOrigin, hops);
    return entry;
  }

  private hop(entry: Entry, attribute: Attribute, hops: number): void {
    if (hops >= MAX_CHAIN) throw entry.error(`a chain of origins is longer than ${MAX_CHAIN}, or circular`);
    entry.follow(entry.unit, entry.link(attribute));
  }

  private read(entry: Entry, reference: Reference): ScannedOrigin {
    const minimal = isMinimal(entry.unit);
    this.hasMinimal ||= minimal;
    const { words, types } = this;
    const { strings, nodes } = this.table;
    const parametersAt = this.parameters.length;
    this.variadic = false;
    this.readParameters(entry, this.child, parametersAt);
    const parameterCount = this.parameters.length - parametersAt;
    if (this.variadic) this.setParameter(parameterCount, 0, VOID_NODE);

    let name = 0;
    let result = VOID_NODE;
    let file = 0;
    let line = 0;
    let column = 0;
    // A definition repeats only what differs from its declaration, so each fact comes from the first entry that has it.
    for (let hops = 0; ; hops++) {
      name ||= types.names.of(entry);
      result ||= types.typeOf(entry);
      file ||= this.paths.declaredFile(entry);
      line ||= entry.number(Attribute.declLine) | 0;
      column ||= entry.number(Attribute.declColumn) | 0;
      if (!entry.has(Attribute.specification)) break;
      this.hop(entry, Attribute.specification, hops);
    }
    words[TypeNode.fullName] = 0;
    if (name !== 0 && !entry.unit.flat) {
      const fullName = qualifierAt(entry.unit, entry.position) + strings.strings[name];
      name = strings.intern(withoutTemplateArguments(fullName));
      if (strings.strings[name] !== fullName) words[TypeNode.fullName] = strings.intern(fullName);
    }
    words[TypeNode.kind] = Kind.FUNC;
    words[TypeNode.name] = name;
    words[TypeNode.target] = result;
    words[TypeNode.file] = file;
    words[TypeNode.line] = line;
    // GCC gives a lambda's position only to its class. Without one, all lambdas of a function would be one function.
    const container = line === 0 && !entry.unit.flat ? containerAt(entry.unit, entry.position) : null;
    if (container !== null) {
      entry.readAt(entry.unit, container.position).followSignature();
      words[TypeNode.file] = this.paths.declaredFile(entry);
      words[TypeNode.line] = entry.number(Attribute.declLine) | 0;
    }
    const functionIndex = nodes.intern(
      words,
      0,
      TypeNode.ITEMS + (parameterCount + (this.variadic ? 1 : 0)) * Item.END,
    );
    const text = strings.strings[name];
    return { functionIndex, name: text, file, line, column, minimal, parametersAt, parameterCount, reference };
  }

  private readParameters(owner: Entry, child: Entry, parametersAt: number): void {
    for (let more = child.firstChildOf(owner); more; more = child.nextSibling()) {
      if (child.tag === DW_TAG.formal_parameter) {
        const index = this.parameters.push(child.reference) - 1 - parametersAt;
        if (index >= MAX_PARAMETERS) throw owner.error(`a function has more than ${MAX_PARAMETERS} parameters`);
        // The kernel accepts no FUNC with a nameless parameter.
        this.setParameter(
          index,
          this.types.names.of(child) || this.table.strings.intern(`arg${index}`),
          this.types.typeOf(child),
        );
      } else if (child.tag === DW_TAG.unspecified_parameters) this.variadic = true;
      else if (child.tag === DW_TAG.GNU_formal_parameter_pack && child !== this.packed)
        this.readParameters(child, this.packed, parametersAt);
    }
  }

  private setParameter(index: number, name: number, type: number): void {
    this.words[TypeNode.ITEMS + index * Item.END + Item.name] = name;
    this.words[TypeNode.ITEMS + index * Item.END + Item.type] = type;
  }
}
