// The units of an image, and the way from a reference to its unit.

import type { ByteSource } from '../base/byte-source';
import { Cursor, TWO_TO_32 } from '../base/cursor';
import { InlinetraceError, malformed } from '../base/error';
import { lastAtOrBelow } from '../base/search';
import { Attribute, FLAT_LANGUAGES } from './constants';
import { type Reference, readInitialLength } from './encoding';
import { Entry } from './entry';
import { DebugSections, type DwarfBytes } from './sections';
import { Unit, type UnitFinder } from './unit';

const CACHED_UNIT_BYTES = 32 << 20;

export interface DwarfInput {
  readonly sections: DwarfBytes;
  readonly info: ByteSource;
  /** From `findUnits`. */
  readonly unitStarts: Float64Array;
}

/** Where each unit begins, and where the last one ends. */
export function findUnits(info: ByteSource): Float64Array {
  const origin = { file: info.name, section: '.debug_info' };
  if (info.size >= TWO_TO_32)
    throw new InlinetraceError('limit', `${info.name}: .debug_info is beyond the limit of 4 GiB.`);
  const starts = [0];
  const head = Buffer.alloc(12);
  for (let start = 0; start < info.size; ) {
    const bytes = head.subarray(0, Math.min(head.length, info.size - start));
    info.readInto(bytes, start);
    const { end } = readInitialLength(new Cursor(bytes, origin, start));
    if (end < 11 || start + end > info.size) throw malformed(origin, start, 'a unit has an impossible length');
    start += end;
    starts.push(start);
  }
  return Float64Array.from(starts);
}

function readRoot(unit: Unit): void {
  const root = new Entry().readAt(unit, unit.rootPosition);
  if (root.has(Attribute.dwoName)) throw unit.splitDwarfError();
  unit.strOffsetsBase = root.number(Attribute.strOffsetsBase);
  unit.addrBase = root.number(Attribute.addrBase);
  unit.rnglistsBase = root.number(Attribute.rnglistsBase);
  unit.loclistsBase = root.number(Attribute.loclistsBase);
  unit.lineOffset = root.has(Attribute.stmtList) ? root.number(Attribute.stmtList) : -1;
  unit.baseAddress = root.has(Attribute.lowPc) ? root.address(Attribute.lowPc) : -unit.dwarf.addressBase;
  unit.directory = root.string(Attribute.compDir);
  unit.producer = root.string(Attribute.producer);
  unit.flat = FLAT_LANGUAGES.has(root.number(Attribute.language));
}

export class Dwarf implements UnitFinder {
  readonly sections: DebugSections;
  private readonly supplement: Dwarf | null;
  private readonly cachedUnits = new Map<number, Unit>();
  private cachedBytes = 0;
  private scratch = Buffer.alloc(0);
  private scanned: Unit | null = null;

  constructor(
    private readonly input: DwarfInput,
    addressBase: number,
    supplement: DwarfInput | null,
    /** -1 in a supplementary file. */
    private readonly sign: 1 | -1 = 1,
  ) {
    this.supplement = supplement && new Dwarf(supplement, addressBase, null, -1);
    this.sections = new DebugSections(
      input.info.name,
      input.sections,
      addressBase,
      this.supplement?.sections ?? null,
      sign,
    );
  }

  get unitCount(): number {
    return this.input.unitStarts.length - 1;
  }

  /** Reads a unit into memory that the next call reuses, so that a pass over all units makes no garbage. */
  scanUnit(index: number): Unit {
    const size = this.unitSize(index);
    if (size > this.scratch.length) this.scratch = Buffer.allocUnsafeSlow(size + (size >> 1));
    this.scanned = null;
    this.scanned = this.readUnit(index, this.scratch.subarray(0, size));
    return this.scanned;
  }

  unitOf(reference: Reference): Unit {
    if (reference * this.sign < 0 && this.supplement !== null) return this.supplement.unitOf(reference);
    const offset = reference * this.sign;
    if (this.scanned?.holds(offset)) return this.scanned;
    const starts = this.input.unitStarts;
    const index = lastAtOrBelow(starts.length, (at) => starts[at], offset);
    if (index < 0 || index >= this.unitCount) {
      throw malformed(
        { file: this.sections.file, section: '.debug_info' },
        offset,
        'a reference points outside the section',
      );
    }
    return this.cachedUnits.get(index) ?? this.cacheUnit(index);
  }

  private unitSize(index: number): number {
    return this.input.unitStarts[index + 1] - this.input.unitStarts[index];
  }

  private readUnit(index: number, bytes: Buffer): Unit {
    const start = this.input.unitStarts[index];
    this.input.info.readInto(bytes, start);
    const unit = new Unit(this.sections, this, bytes, start);
    readRoot(unit);
    return unit;
  }

  private cacheUnit(index: number): Unit {
    for (const [oldest, unit] of this.cachedUnits) {
      if (this.cachedBytes <= CACHED_UNIT_BYTES) break;
      this.cachedUnits.delete(oldest);
      this.cachedBytes -= unit.bytes.length;
    }
    const unit = this.readUnit(index, Buffer.allocUnsafeSlow(this.unitSize(index)));
    this.cachedUnits.set(index, unit);
    this.cachedBytes += unit.bytes.length;
    return unit;
  }
}
