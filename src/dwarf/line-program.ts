// A unit's line program: its table of files, read lazily, and the machine that produces its rows.

import type { Cursor } from '../base/cursor';
import { DW_FORM } from './constants';
import { readInitialLength, readOffset } from './encoding';
import { END_SEQUENCE, IS_STMT, type LineRows, PROLOGUE_END } from './line-rows';
import { clampAddress } from './lists';
import type { Unit } from './unit';

const enum DW_LNS {
  extended,
  copy,
  advance_pc,
  advance_line,
  set_file,
  set_column,
  negate_stmt,
  set_basic_block,
  const_add_pc,
  fixed_advance_pc,
  set_prologue_end,
}
const enum DW_LNE {
  end_sequence = 1,
  set_address = 2,
  set_discriminator = 4,
}
const DW_LNCT_path = 1;
const DW_LNCT_directory_index = 2;

export function emptyRows(capacity = 0): LineRows {
  const column = (): Int32Array => new Int32Array(capacity);
  return {
    count: 0,
    address: column(),
    view: column(),
    file: column(),
    line: column(),
    column: column(),
    discriminator: column(),
    flags: new Uint8Array(capacity),
  };
}

/** What the rows held is not kept. */
function reserveRows(rows: LineRows, count: number): void {
  if (rows.flags.length < count) Object.assign(rows, emptyRows(Math.max(4096, count, rows.flags.length * 2)));
}

const advancesByRange: Uint8Array[] = [];

/** By special opcode, counted from the first: how many instructions it moves on. A division for each row costs more. */
function advancesFor(lineRange: number): Uint8Array {
  advancesByRange[lineRange] ??= new Uint8Array(256).map((_, adjusted) => adjusted / lineRange);
  return advancesByRange[lineRange];
}

/** A directory or file table: where each path is, in one form, and each file's directory. */
interface PathTable {
  form: DW_FORM;
  readonly positions: number[];
  readonly directories: number[];
}

export class LineProgram {
  private readonly cursor: Cursor;
  private readonly version: number;
  private readonly offsetSize: number;
  private readonly start: number;
  private readonly end: number;
  private readonly instructionLength: number;
  private readonly defaultIsStmt: boolean;
  private readonly lineBase: number;
  private readonly lineRange: number;
  private readonly operandCounts: Uint8Array;
  private readonly directories: PathTable;
  private readonly files: PathTable;
  private readonly unit: Unit;

  constructor(owner: Unit) {
    const unit = owner.skeleton ?? owner;
    this.unit = unit;
    const cursor = unit.dwarf.cursors.line.seek(unit.lineOffset);
    this.cursor = cursor;
    ({ offsetSize: this.offsetSize, end: this.end } = readInitialLength(cursor));
    if (this.end > cursor.end) throw cursor.error('a line program runs past the end of the section', unit.lineOffset);
    this.version = cursor.u16();
    if (this.version < 2 || this.version > 5) throw cursor.error(`line table version ${this.version} is not known`);
    if (this.version >= 5) cursor.skip(2);
    this.start = readOffset(cursor, this.offsetSize) + cursor.position;
    this.instructionLength = cursor.u8();
    if (this.version >= 4) cursor.u8();
    this.defaultIsStmt = cursor.u8() !== 0;
    this.lineBase = (cursor.u8() << 24) >> 24;
    this.lineRange = cursor.u8();
    if (this.lineRange === 0) throw cursor.error('the line range is 0');
    this.operandCounts = cursor.take(cursor.u8() - 1);
    this.directories = this.version >= 5 ? this.readDescribedTable() : this.readPlainTable(false);
    this.files = this.version >= 5 ? this.readDescribedTable() : this.readPlainTable(true);
    if (this.start > this.end || !cursor.isPadding(cursor.position, this.start))
      throw cursor.error("a line program's table of files does not end where its header does");
  }

  /** One more than the highest file number. */
  get fileCount(): number {
    return this.files.positions.length;
  }

  get directoryCount(): number {
    return this.directories.positions.length;
  }

  /** Empty for file 0 before DWARF 5, which means "no file". */
  fileName(file: number): string {
    return this.path(this.files, file);
  }

  directoryOf(file: number): number {
    return this.files.directories[file];
  }

  /** Directory 0 is the compilation's own; the others may be relative to it. */
  directoryName(directory: number): string {
    return directory === 0 && this.version < 5 ? this.unit.directory : this.path(this.directories, directory);
  }

  /** Replaces the contents of `rows`. `fileId` gives the number under which a file appears there. */
  run(rows: LineRows, fileId: (file: number) => number): void {
    const { cursor, end, instructionLength, lineBase, lineRange } = this;
    const { bytes } = cursor;
    const opcodeBase = this.operandCounts.length + 1;
    const advances = advancesFor(lineRange);
    const initialFlags = this.defaultIsStmt ? IS_STMT : 0;
    const firstFile = this.fileCount > 1 ? fileId(1) : 0;
    // Every row takes a byte. The pages that are not needed are never touched.
    reserveRows(rows, end - this.start);
    const { address: addresses, view: views, file: files, line: lines, column: columns, flags: allFlags } = rows;
    const { discriminator: discriminators } = rows;
    let count = 0;
    let discarded = true;
    let address = 0;
    let view = 0;
    let file = firstFile;
    let line = 1;
    let column = 0;
    let discriminator = 0;
    let flags = initialFlags;
    for (let at = this.start; at < end; ) {
      const opcode = bytes[at++];
      // The commonest instructions with a one-byte operand are done here, without the cursor.
      const operand = at < end ? bytes[at] : 0x80;
      let advance = 0;
      let emit = true;
      if (opcode >= opcodeBase) {
        const adjusted = opcode - opcodeBase;
        advance = advances[adjusted];
        line = (line + lineBase + adjusted - advance * lineRange) | 0;
      } else if (opcode === DW_LNS.set_column && operand < 0x80) {
        column = operand;
        at++;
        continue;
      } else if (opcode === DW_LNS.negate_stmt) {
        flags ^= IS_STMT;
        continue;
      } else if (opcode !== DW_LNS.copy) {
        emit = false;
        cursor.position = at;
        switch (opcode) {
          case DW_LNS.advance_line:
            line = (line + cursor.sleb()) | 0;
            break;
          case DW_LNS.set_file: {
            const number = cursor.uleb();
            const resume = cursor.position;
            file = fileId(number) | 0;
            cursor.position = resume;
            break;
          }
          case DW_LNS.set_column:
            column = cursor.uleb() | 0;
            break;
          case DW_LNS.advance_pc:
            advance = cursor.uleb() | 0;
            break;
          case DW_LNS.const_add_pc:
            advance = advances[255 - opcodeBase];
            break;
          case DW_LNS.fixed_advance_pc:
            // The one way to move on that does not begin a new run of views.
            address = (address + cursor.u16()) | 0;
            break;
          case DW_LNS.set_prologue_end:
            flags |= PROLOGUE_END;
            break;
          case DW_LNS.extended: {
            if (operand === 0 || at === end) {
              if (!cursor.isPadding(at, end)) throw cursor.error('a line program has an empty instruction');
              cursor.position = end;
              break;
            }
            const next = cursor.uleb() + cursor.position;
            const extended = cursor.u8();
            if (extended === DW_LNE.set_discriminator) discriminator = cursor.uleb() | 0;
            else if (extended === DW_LNE.set_address) {
              address = clampAddress(this.unit.dwarf.address(cursor)) | 0;
              discarded = address < 0;
              view = 0;
            } else if (extended === DW_LNE.end_sequence) {
              flags |= END_SEQUENCE;
              emit = true;
            }
            cursor.seek(next);
            break;
          }
          default:
            for (let operands = this.operandCounts[opcode - 1]; operands > 0; operands--) cursor.uleb();
        }
        at = cursor.position;
      }
      if (advance !== 0) {
        address = (address + advance * instructionLength) | 0;
        view = 0;
      }
      if (!emit) continue;
      if (!discarded) {
        addresses[count] = address;
        views[count] = view;
        files[count] = file;
        lines[count] = line;
        columns[count] = column;
        discriminators[count] = discriminator;
        allFlags[count++] = flags;
      }
      view++;
      discriminator = 0;
      if (flags & END_SEQUENCE) {
        discarded = true;
        file = firstFile;
        line = 1;
        column = 0;
        flags = initialFlags;
      } else flags &= IS_STMT;
    }
    if (count > 0 && !(allFlags[count - 1] & END_SEQUENCE))
      throw cursor.error('a line program ends inside a sequence', end);
    rows.count = count;
  }

  private path(table: PathTable, index: number): string {
    const { cursor, unit } = this;
    const position = table.positions[index];
    if (position === undefined) throw cursor.error(`the line table has no file or directory ${index}`, unit.lineOffset);
    if (position < 0) return '';
    cursor.seek(position);
    if (table.form === DW_FORM.string) return cursor.string();
    const offset = readOffset(cursor, this.offsetSize);
    if (table.form === DW_FORM.line_strp) return unit.dwarf.lineString(offset);
    if (table.form === DW_FORM.strp) return unit.dwarf.string(offset);
    throw cursor.error('a path has a form that is not known', position);
  }

  /** Before DWARF 5, tables count from 1. */
  private readPlainTable(ofFiles: boolean): PathTable {
    const { cursor } = this;
    const table: PathTable = { form: DW_FORM.string, positions: [-1], directories: [0] };
    for (let start = cursor.skipString(); cursor.position > start + 1; start = cursor.skipString()) {
      table.positions.push(start);
      if (!ofFiles) continue;
      table.directories.push(cursor.uleb());
      cursor.uleb();
      cursor.uleb();
    }
    return table;
  }

  private readDescribedTable(): PathTable {
    const { cursor } = this;
    const fields = Array.from({ length: cursor.u8() }, () => ({ content: cursor.uleb(), form: cursor.uleb() }));
    const count = cursor.uleb();
    const path = fields.find((field) => field.content === DW_LNCT_path);
    if (path === undefined && count > 0) throw cursor.error('a table of paths has no paths');
    const table: PathTable = { form: path?.form ?? DW_FORM.string, positions: [], directories: [] };
    for (let index = 0; index < count; index++) {
      let directory = 0;
      for (let at = 0; at < fields.length; at++) {
        if (fields[at] === path) table.positions.push(cursor.position);
        const value = this.readField(fields[at].form);
        if (fields[at].content === DW_LNCT_directory_index) directory = value;
      }
      table.directories.push(directory);
    }
    return table;
  }

  /** The value of a small constant; other forms are only stepped over. */
  private readField(form: DW_FORM): number {
    const { cursor } = this;
    switch (form) {
      case DW_FORM.udata:
        return cursor.uleb();
      case DW_FORM.data1:
        return cursor.u8();
      case DW_FORM.data2:
        return cursor.u16();
      case DW_FORM.data4:
        return cursor.u32();
      case DW_FORM.line_strp:
      case DW_FORM.strp:
        return cursor.skip(this.offsetSize);
      case DW_FORM.string:
        return cursor.skipString();
      case DW_FORM.data8:
        return cursor.skip(8);
      case DW_FORM.data16:
        return cursor.skip(16);
      case DW_FORM.block:
        return cursor.skip(cursor.uleb());
      default:
        throw cursor.error(`form 0x${form.toString(16)} is not known in a table of paths`);
    }
  }
}
