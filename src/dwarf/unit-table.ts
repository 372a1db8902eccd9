// The headers of a file's units: where each unit is, and which ones are known by a signature.

import type { ByteSource } from '../base/byte-source';
import { Cursor, TWO_TO_32 } from '../base/cursor';
import { type ByteOrigin, InlinetraceError } from '../base/error';
import { readInitialLength, readOffset } from './encoding';

export const enum DW_UT {
  compile = 1,
  type,
  partial,
  skeleton,
  split_compile,
  split_type,
}

const LONGEST_HEADER = 40;

export interface UnitHeader {
  readonly size: number;
  readonly offsetSize: number;
  readonly version: number;
  /** Before DWARF 5 it is `type` in `.debug_types`, and `compile` elsewhere. */
  readonly type: DW_UT;
  readonly abbreviationOffset: number;
  /** A type unit's signature, or what joins a skeleton of DWARF 5 to its split unit. */
  readonly id: bigint | null;
  /** Where in a type unit its type is; 0 in any other unit. */
  readonly typePosition: number;
}

/** Where a file's units are. Offsets count through `.debug_info`, and on through `.debug_types`. */
export interface UnitSource {
  readonly info: ByteSource;
  readonly typesStart: number;
  /** `.dwo` where the sections' names end so. */
  readonly suffix: '' | '.dwo';
}

export interface UnitTable {
  /** Where each unit begins, and where the last one ends. */
  readonly unitStarts: Float64Array;
  /** The offsets of the types in type units. */
  readonly typesBySignature: ReadonlyMap<bigint, number>;
  /** The indexes of the units that are halves of split DWARF, or might be: before DWARF 5 the header does not say. */
  readonly halves: readonly number[];
}

/** A cursor over the bytes of the unit at `offset`, whose errors name the right section. */
export function unitCursor({ info, typesStart, suffix }: UnitSource, bytes: Uint8Array, offset: number): Cursor {
  const inTypes = offset >= typesStart;
  const origin: ByteOrigin = { file: info.name, section: `.debug_${inTypes ? 'types' : 'info'}${suffix}` };
  return new Cursor(bytes, origin, inTypes ? offset - typesStart : offset);
}

/** Leaves the cursor at the root entry. */
export function readUnitHeader(cursor: Cursor, inTypes: boolean): UnitHeader {
  const { offsetSize, end: size } = readInitialLength(cursor);
  if (size < 11) throw cursor.error('a unit has an impossible length', 0);
  const version = cursor.u16();
  if (version < 2 || version > 5) throw cursor.error(`DWARF version ${version} is not known`, 4);
  const type: DW_UT = version >= 5 ? cursor.u8() : inTypes ? DW_UT.type : DW_UT.compile;
  let addressSize = version >= 5 ? cursor.u8() : 0;
  const abbreviationOffset = readOffset(cursor, offsetSize);
  if (version < 5) addressSize = cursor.u8();
  if (addressSize !== 8) throw cursor.error(`the unit has ${addressSize}-byte addresses in a 64-bit file`, 0);
  if (type < DW_UT.compile || type > DW_UT.split_type) throw cursor.error(`unit type ${type} is not known`, 0);
  const id = type === DW_UT.compile || type === DW_UT.partial ? null : cursor.u64();
  const holdsType = type === DW_UT.type || type === DW_UT.split_type;
  const typePosition = holdsType ? readOffset(cursor, offsetSize) : 0;
  if (holdsType && !(typePosition >= cursor.position && typePosition < size))
    throw cursor.error('the type of a type unit lies outside it', 0);
  return { size, offsetSize, version, type, abbreviationOffset, id, typePosition };
}

export function requireReferable(file: string, size: number): void {
  if (size >= TWO_TO_32) throw new InlinetraceError('limit', `${file}: .debug_info is beyond the limit of 4 GiB.`);
}

export function findUnits(source: UnitSource): UnitTable {
  const { info, typesStart } = source;
  requireReferable(info.name, info.size);
  const starts = [0];
  const typesBySignature = new Map<bigint, number>();
  const halves: number[] = [];
  const head = Buffer.alloc(LONGEST_HEADER);
  for (let start = 0; start < info.size; ) {
    const room = (start < typesStart ? typesStart : info.size) - start;
    const bytes = head.subarray(0, Math.min(head.length, room));
    info.readInto(bytes, start);
    const cursor = unitCursor(source, bytes, start);
    const { size, version, id, typePosition } = readUnitHeader(cursor, start >= typesStart);
    if (size > room) throw cursor.error('a unit has an impossible length', 0);
    if (id !== null && typePosition > 0) typesBySignature.set(id, start + typePosition);
    else if (id !== null || version < 5) halves.push(starts.length - 1);
    start += size;
    starts.push(start);
  }
  return { unitStarts: Float64Array.from(starts), typesBySignature, halves };
}
