// What a program or library asks of the dynamic linker, read from the segments as the linker reads it.

import { Cursor } from '../base/cursor';
import type { ElfFile } from './elf-file';

const [PT_LOAD, PT_DYNAMIC, PT_INTERP] = [1, 2, 3];
const [DT_NULL, DT_NEEDED, DT_STRTAB, DT_STRSZ, DT_SONAME, DT_RPATH, DT_RUNPATH] = [0n, 1n, 5n, 10n, 14n, 15n, 29n];
/** 4,096 entries. Real files have a few dozen. */
const MAX_DYNAMIC_BYTES = 1 << 16;

export interface Linking {
  readonly interpreter: string | null;
  readonly needed: readonly string[];
  readonly soname: string | null;
  readonly rpath: string | null;
  readonly runpath: string | null;
}

export function linkingOf(elf: ElfFile): Linking {
  const segments = elf.segments();
  const read = (what: string, offset = 0, size = 0) => new Cursor(elf.readRange(what, offset, size), elf.origin(what));
  const [interpreter, dynamic] = [PT_INTERP, PT_DYNAMIC].map((wanted) => segments.find(({ type }) => type === wanted));
  const table = read('the dynamic segment', dynamic?.offset, Math.min(dynamic?.fileSize ?? 0, MAX_DYNAMIC_BYTES));
  const entries: [bigint, bigint][] = [];
  while (!table.done && entries.at(-1)?.[0] !== DT_NULL) entries.push([table.u64(), table.u64()]);
  const values = (wanted: bigint): bigint[] => entries.filter(([tag]) => tag === wanted).map(([, value]) => value);
  const [[start = -1n], [size = 0n]] = [values(DT_STRTAB), values(DT_STRSZ)];
  const holder = segments.find(
    ({ type, address, fileSize }) => type === PT_LOAD && start >= address && start < address + BigInt(fileSize),
  );
  const strings = read('the dynamic strings', holder && holder.offset + Number(start - holder.address), Number(size));
  const texts = (tag: bigint): string[] => values(tag).map((offset) => strings.seek(Number(offset)).string());
  const runpath = texts(DT_RUNPATH).at(-1) ?? null;
  return {
    interpreter: interpreter ? read('the interpreter', interpreter.offset, interpreter.fileSize).string() : null,
    needed: texts(DT_NEEDED),
    soname: texts(DT_SONAME).at(-1) ?? null,
    rpath: runpath === null ? (texts(DT_RPATH).at(-1) ?? null) : null,
    runpath,
  };
}
