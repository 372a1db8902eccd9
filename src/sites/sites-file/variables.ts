// The global variables of a `.sites` file.

import { StringInterner } from '../../base/interners';
import type { Variable } from '../model';
import type { SitesHeader } from './header';
import { type Message, MessageWriter } from './wire';

const enum Field {
  names = 1,
  files,
  file,
  type,
  offset,
  flags,
}

const EXTERNAL = 1;
const INDIRECT = 2;

type StoredVariable = Omit<Variable, 'section' | 'offset'> & { readonly offset: number };

export function encodeVariables(variables: readonly StoredVariable[]): Uint8Array {
  const files = new StringInterner();
  const fileNumbers = variables.map(({ file }) => files.intern(file));
  const column = (cell: (variable: StoredVariable) => number): number[] => variables.map(cell);
  return new MessageWriter()
    .bytes(Field.names, variables.map(({ name }) => `${name}\0`).join(''))
    .bytes(Field.files, files.strings.map((file) => `${file}\0`).join(''))
    .packed(Field.file, fileNumbers, true)
    .packed(
      Field.type,
      column(({ typeId }) => typeId),
      true,
    )
    .packed(
      Field.offset,
      column(({ offset }) => offset),
      true,
    )
    .packed(
      Field.flags,
      column(({ isExternal, isIndirect }) => (isExternal ? EXTERNAL : 0) | (isIndirect ? INDIRECT : 0)),
    )
    .view();
}

export function decodeVariables(message: Message, { info, sections }: SitesHeader): Variable[] {
  const [names, files] = [Field.names, Field.files].map((field) => message.string(field).split('\0').slice(0, -1));
  const [file, type, offset] = [Field.file, Field.type, Field.offset].map((field) => message.packed(field, true));
  const flags = message.packed(Field.flags);
  if ([file, type, offset, flags].some(({ length }) => length !== names.length))
    throw message.cursor.error("the variables' columns differ in length", 0);
  return names.map((name, row): Variable => {
    const at = offset[row];
    const section =
      info.kind === 'module' ? sections.find(({ start, size }) => at >= start && at < start + size) : null;
    if (section === undefined || files[file[row]] === undefined)
      throw message.cursor.error(`variable ${row} has no place`, 0);
    return {
      name,
      file: files[file[row]],
      typeId: type[row],
      section: section?.name ?? null,
      offset: BigInt(at - (section?.start ?? 0)),
      isExternal: (flags[row] & EXTERNAL) !== 0,
      isIndirect: (flags[row] & INDIRECT) !== 0,
    };
  });
}
