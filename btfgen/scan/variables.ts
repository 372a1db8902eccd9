// The variables that are declared outside functions and lie at one fixed address.

import { Attribute, DW_OP } from '../../src/dwarf/constants';
import { readSigned64 } from '../../src/dwarf/encoding';
import { blockAt, Entry } from '../../src/dwarf/entry';
import { qualifierAt } from '../../src/dwarf/qualified-names';
import type { Unit } from '../../src/dwarf/unit';
import type { CodeImage } from '../image/code-image';
import type { TypeReader } from '../types/type-reader';
import { seekAttribute } from './origins';
import type { ScannedVariable } from './results';
import type { SourcePaths } from './source-paths';

/** A kernel's other sections are freed after boot, are templates of per-CPU data, or hold tables that macros made. */
const KERNEL_DATA = /^\.(data|bss|rodata)(?!\.\.percpu)/;
const NAME = /^[A-Za-z_]\w*$/;

export class VariableReader {
  readonly found: ScannedVariable[] = [];
  private readonly entry = new Entry();

  constructor(
    private readonly image: CodeImage,
    private readonly types: TypeReader,
    private readonly paths: SourcePaths,
  ) {}

  read(unit: Unit, index: number, positions: Int32Array): void {
    const { entry, image, paths } = this;
    for (const position of positions) {
      const seek = (attribute: Attribute): boolean => seekAttribute(entry.readAt(unit, position), attribute);
      const address = addressOf(entry.readAt(unit, position));
      const section = address === null ? null : image.sectionAt(address);
      if (address === null || section === null || (image.kind !== 'program' && !KERNEL_DATA.test(section.name)))
        continue;
      const bare = seek(Attribute.name) ? entry.string(Attribute.name) : '';
      if (!NAME.test(bare)) continue;
      // GCC repeats the name where it defines a namespace's variable, but only the declaration lies in the namespace.
      if (entry.has(Attribute.specification)) entry.follow(entry.unit, entry.link(Attribute.specification));
      const name = qualifierAt(entry.unit, entry.position) + bare;
      const file = seek(Attribute.declFile) ? paths.strings.strings[paths.declaredFile(entry)] : '';
      const isExternal = seek(Attribute.external);
      if (seek(Attribute.type))
        this.found.push({ name, file, type: this.types.typeOf(entry), address, isExternal, unit: index });
    }
  }
}

/** Null for any other location: a thread's variable, or one that the compiler has split up or shrunk. */
function addressOf(entry: Entry): number | null {
  const { unit } = entry;
  const { cursor } = unit;
  const length = blockAt(unit, entry.form(Attribute.location), entry.number(Attribute.location));
  if (length < 2) return null;
  const end = cursor.position + length;
  const op = cursor.u8();
  if (op !== DW_OP.addr && op !== DW_OP.addrx && op !== DW_OP.GNU_addr_index) return null;
  const start = op === DW_OP.addr ? readSigned64(cursor) - unit.dwarf.addressBase : unit.indexedAddress(cursor.uleb());
  if (cursor.position === end) return start;
  // clang for arm64 merges variables into one object.
  const offset = cursor.u8() === DW_OP.plus_uconst ? cursor.uleb() : null;
  return offset !== null && cursor.position === end ? start + offset : null;
}
