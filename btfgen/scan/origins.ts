// From an inline instance or a body to the source function that it is a copy of, with its prototype.

import { Kind } from '../../src/btf/kinds';
import { Attribute, DW_TAG } from '../../src/dwarf/constants';
import { NO_REFERENCE, type Reference } from '../../src/dwarf/dwarf';
import { Entry, forEachChild } from '../../src/dwarf/entry';
import { qualifierAt, withoutTemplateArguments } from '../../src/dwarf/qualified-names';
import type { Unit } from '../../src/dwarf/unit';
import { nodeWords, type TypeReader } from '../types/type-reader';
import { Node, type TypeTable, VOID_NODE } from '../types/type-table';
import type { Origin } from './scope';
import type { SourcePaths } from './source-paths';

/** Link-time optimisation and C++ make chains of three. */
const MAX_CHAIN = 16;
/** The C standard asks for 127. */
const MAX_PARAMETERS = 1024;

export interface ScannedOrigin extends Origin {
  /** The entries that describe its parameters, in order. */
  readonly parameters: readonly Reference[];
}

export class OriginReader {
  private readonly known = new Map<Reference, ScannedOrigin>();
  private readonly entry = new Entry();
  private readonly child = new Entry();
  private readonly packed = new Entry();

  constructor(
    private readonly table: TypeTable,
    private readonly types: TypeReader,
    private readonly paths: SourcePaths,
  ) {}

  forget(): void {
    this.known.clear();
    this.types.forget();
  }

  /** For an inline instance or a subprogram, which was read. */
  of(scope: Entry): ScannedOrigin {
    const reference = scope.link(Attribute.abstractOrigin) || scope.reference;
    let origin = this.known.get(reference);
    if (origin === undefined) {
      origin = this.read(this.abstractEntry(scope.unit, reference));
      this.known.set(reference, origin);
    }
    return origin;
  }

  /** Which of the origin's parameters a concrete parameter entry describes, or -1. */
  indexOf(origin: ScannedOrigin, parameter: Entry): number {
    const reference = parameter.link(Attribute.abstractOrigin);
    const index = origin.parameters.indexOf(reference || parameter.reference);
    if (index >= 0 || reference === NO_REFERENCE) return index;
    return origin.parameters.indexOf(this.abstractEntry(parameter.unit, reference).reference);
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

  private read(entry: Entry): ScannedOrigin {
    const words = nodeWords(Kind.FUNC, 0, 0, VOID_NODE);
    const parameters = this.readParameters(entry, words);
    let name = '';
    let column = 0;
    // A definition repeats only what differs from its declaration, so each fact comes from the first entry that has it.
    for (let hops = 0; ; hops++) {
      name ||= entry.string(Attribute.name);
      words[Node.target] ||= this.types.typeOf(entry);
      words[Node.line] ||= entry.number(Attribute.declLine) | 0;
      column ||= entry.number(Attribute.declColumn) | 0;
      if (entry.has(Attribute.declFile))
        words[Node.file] ||= this.paths.of(entry.unit).idOf(entry.number(Attribute.declFile));
      if (!entry.has(Attribute.specification)) break;
      this.hop(entry, Attribute.specification, hops);
    }
    const { strings, nodes } = this.table;
    if (name !== '' && !entry.unit.flat) {
      const fullName = qualifierAt(entry.unit, entry.position) + name;
      name = withoutTemplateArguments(fullName);
      if (name !== fullName) words[Node.fullName] = strings.intern(fullName);
    }
    words[Node.name] = strings.intern(name);
    return {
      functionIndex: nodes.intern(words),
      name,
      file: words[Node.file],
      line: words[Node.line],
      column,
      parameters,
    };
  }

  private readParameters(entry: Entry, words: number[]): Reference[] {
    const { child, packed } = this;
    const parameters: Reference[] = [];
    let variadic = false;
    const add = (parameter: Entry): void => {
      if (parameter.tag !== DW_TAG.formal_parameter) return;
      if (parameters.push(parameter.reference) > MAX_PARAMETERS)
        throw entry.error(`a function has more than ${MAX_PARAMETERS} parameters`);
      // The kernel accepts no FUNC with a nameless parameter.
      const name = parameter.string(Attribute.name) || `arg${parameters.length - 1}`;
      words.push(this.table.strings.intern(name), this.types.typeOf(parameter), 0, 0);
    };
    forEachChild(entry, child, () => {
      if (child.tag === DW_TAG.unspecified_parameters) variadic = true;
      else if (child.tag === DW_TAG.GNU_formal_parameter_pack) forEachChild(child, packed, () => add(packed));
      else add(child);
    });
    if (variadic) words.push(0, VOID_NODE, 0, 0);
    return parameters;
  }
}
