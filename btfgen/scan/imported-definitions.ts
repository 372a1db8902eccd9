// The entry of a function that GCC folded can be in another unit than its code. dwz moves it into a partial unit if
// several have it alike, since no address sets it apart. With link-time optimisation it stays in its source's unit.

import { Attribute, DW_TAG } from '../../src/dwarf/constants';
import type { Reference } from '../../src/dwarf/encoding';
import { Entry } from '../../src/dwarf/entry';
import type { Unit } from '../../src/dwarf/unit';
import { linkageNameIn } from './origins';

interface OtherUnit {
  readonly definitions: ReadonlyMap<string, Reference>;
  readonly imports: readonly Reference[];
}

export class ImportedDefinitions {
  private readonly entry = new Entry();
  private readonly known = new Map<number, OtherUnit>();

  /** The subprograms, by symbol name, of each unit that `references` lead into and of all that those import. */
  of(unit: Unit, references: readonly Reference[]): ReadonlyMap<string, Reference>[] {
    const reached = new Set(references);
    const tables = new Set<ReadonlyMap<string, Reference>>();
    // A Set's iterator also visits what is added meanwhile.
    for (const reference of reached) {
      const holder = this.entry.follow(unit, reference).unit;
      const key = (holder.start + holder.rootPosition) * holder.dwarf.sign;
      const other = this.known.get(key) ?? this.read(holder);
      this.known.set(key, other);
      for (const next of other.imports) reached.add(next);
      if (other.definitions.size > 0) tables.add(other.definitions);
    }
    return [...tables];
  }

  private read(unit: Unit): OtherUnit {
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
