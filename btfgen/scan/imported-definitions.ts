// dwz moves entries that several units have alike into partial units, which each of them imports. A function that GCC
// folded has no address to set it apart, so its entry is moved too.

import { Attribute, DW_TAG } from '../../src/dwarf/constants';
import type { Reference } from '../../src/dwarf/encoding';
import { Entry } from '../../src/dwarf/entry';
import type { Unit } from '../../src/dwarf/unit';
import { linkageNameIn } from './origins';

interface PartialUnit {
  readonly definitions: ReadonlyMap<string, Reference>;
  readonly imports: readonly Reference[];
}

export class ImportedDefinitions {
  private readonly entry = new Entry();
  private readonly partialUnits = new Map<Reference, PartialUnit>();

  /** The subprograms in all that `unit` imports, however indirectly: a table by symbol name for each partial unit. */
  of(unit: Unit, imports: readonly Reference[]): ReadonlyMap<string, Reference>[] {
    const reached = new Set(imports);
    const tables: ReadonlyMap<string, Reference>[] = [];
    // A Set's iterator also visits what is added meanwhile.
    for (const reference of reached) {
      const partial = this.partialUnits.get(reference) ?? this.read(this.entry.follow(unit, reference).unit);
      this.partialUnits.set(reference, partial);
      for (const next of partial.imports) reached.add(next);
      if (partial.definitions.size > 0) tables.push(partial.definitions);
    }
    return tables;
  }

  private read(unit: Unit): PartialUnit {
    const { entry } = this;
    const definitions = new Map<string, Reference>();
    const imports: Reference[] = [];
    for (let position = unit.rootPosition; position < unit.bytes.length; ) {
      entry.open(unit, position);
      if (entry.tag !== 0) entry.read();
      position = entry.next;
      if (entry.tag === DW_TAG.imported_unit && entry.has(Attribute.import)) imports.push(entry.link(Attribute.import));
      else if (entry.tag === DW_TAG.subprogram && !entry.has(Attribute.declaration)) {
        const { reference } = entry;
        definitions.set(linkageNameIn(entry), reference);
      }
    }
    return { definitions, imports };
  }
}
