// The units of one file: the image's own, dwz's shared file, a `.dwo` or a `.dwp`.

import { asInteger } from '../base/cursor';
import { malformed } from '../base/error';
import { lastAtOrBelow } from '../base/search';
import { checkSections, checkUnit } from './damage';
import type { Reference } from './encoding';
import { type PackedUnit, WHOLE_FILE } from './package-index';
import { joinSkeleton, readRoot, readSplitRoot, type Skeleton, skeletonOf, splitIdOf } from './root';
import { DebugSections, type DwarfBytes, type DwarfHoles } from './sections';
import { Unit, type UnitFinder } from './unit';
import { readUnitHeader, type UnitSource, type UnitTable, unitCursor } from './unit-table';

const CACHED_UNIT_BYTES = 32 << 20;

export interface DwarfInput extends UnitSource, UnitTable {
  readonly sections: DwarfBytes;
  readonly holes: DwarfHoles;
  /** The units of a `.dwp`, by their offsets. Null in any other file. */
  readonly packed: ReadonlyMap<number, PackedUnit> | null;
}

/** How a file stands to the image's own. */
export type FileRole =
  | { readonly role: 'main'; readonly supplement: DebugFile | null }
  | { readonly role: 'supplement' }
  | { readonly role: 'split'; readonly firstReference: number; skeletonFor(unit: Unit): Unit | null };

export class DebugFile implements UnitFinder {
  readonly sections: DebugSections;
  readonly firstReference: number;
  private readonly supplement: DebugFile | null;
  private readonly cachedUnits = new Map<number, Unit>();
  private cachedBytes = 0;
  private scratch = Buffer.alloc(0);
  private scanned: Unit | null = null;
  private splitUnits: Map<bigint, number> | null = null;

  constructor(
    readonly input: DwarfInput,
    addressBase: number,
    private readonly place: FileRole,
  ) {
    this.supplement = place.role === 'main' ? place.supplement : null;
    this.firstReference = place.role === 'split' ? place.firstReference : 0;
    const shared = this.supplement?.sections ?? null;
    this.sections = new DebugSections(input.info.name, input.sections, input.holes, addressBase, shared, place.role);
  }

  get unitCount(): number {
    return this.input.unitStarts.length - 1;
  }

  checked(): this {
    checkSections(this.sections, this);
    return this;
  }

  /** Reads a unit into memory that the next call reuses, so that a pass over all units makes no garbage. */
  scanUnit(index: number): Unit {
    const size = this.unitSize(index);
    if (size > this.scratch.length) this.scratch = Buffer.allocUnsafeSlow(size + (size >> 1));
    this.scanned = null;
    this.scanned = this.readUnit(index, this.scratch.subarray(0, size));
    return this.scanned;
  }

  unitAt(index: number): Unit {
    return this.cachedUnits.get(index) ?? this.cacheUnit(index);
  }

  unitOf(reference: Reference): Unit {
    if (reference < 0 && this.supplement !== null) return this.supplement.unitOf(reference);
    if (this.scanned?.holds(reference * this.sections.sign)) return this.scanned;
    const offset = reference * this.sections.sign - this.firstReference;
    const { unitStarts, info, suffix } = this.input;
    const index = lastAtOrBelow(unitStarts.length, (at) => unitStarts[at], offset);
    if (index < 0 || index >= this.unitCount) {
      const origin = { file: info.name, section: `.debug_info${suffix}` };
      throw malformed(origin, offset, 'a reference points outside the section');
    }
    return this.unitAt(index);
  }

  typeSigned(signature: bigint): Reference | null {
    const offset = this.input.typesBySignature.get(signature);
    return offset === undefined ? null : (this.firstReference + offset) * this.sections.sign;
  }

  /** By unit index. */
  skeletons(): Map<number, Skeleton> {
    const skeletons = new Map<number, Skeleton>();
    // A split unit's code is named through `.debug_addr`. This spares plain DWARF 4 a reading of every unit.
    for (const index of this.input.sections.addr === undefined ? [] : this.input.halves) {
      const skeleton = skeletonOf(this.scanUnit(index));
      if (skeleton !== null) skeletons.set(index, skeleton);
    }
    return skeletons;
  }

  /** The index of the split unit with this ID, or null. Of the other sections it needs only the abbreviations. */
  findSplitUnit(id: bigint): number | null {
    const { halves, packed, unitStarts } = this.input;
    this.splitUnits ??= new Map(
      halves.map((index) => [packed?.get(unitStarts[index])?.id ?? splitIdOf(this.openUnit(index)), index]),
    );
    return this.splitUnits.get(id) ?? null;
  }

  private unitSize(index: number): number {
    return this.input.unitStarts[index + 1] - this.input.unitStarts[index];
  }

  private openUnit(index: number, bytes: Buffer = Buffer.allocUnsafeSlow(this.unitSize(index))): Unit {
    const { input, sections } = this;
    const offset = asInteger(input.unitStarts[index]);
    input.info.readInto(bytes, offset);
    const cursor = unitCursor(input, bytes, offset);
    const header = readUnitHeader(cursor, offset >= input.typesStart);
    const contribution = input.packed === null ? WHOLE_FILE : input.packed.get(offset);
    if (contribution === undefined) throw cursor.error("the unit is not in the package's index", 0);
    const abbreviationsAt = contribution.abbrev + header.abbreviationOffset;
    const abbreviations = sections.abbreviations(abbreviationsAt, header.offsetSize, header.version);
    return new Unit(sections, this, cursor, header, abbreviations, this.firstReference + offset);
  }

  private readUnit(index: number, bytes?: Buffer): Unit {
    const { input, place } = this;
    const unit = this.openUnit(index, bytes);
    checkUnit(unit);
    if (place.role !== 'split') readRoot(unit);
    else {
      readSplitRoot(unit, input.packed?.get(input.unitStarts[index]) ?? WHOLE_FILE);
      const skeleton = place.skeletonFor(unit);
      if (skeleton !== null) joinSkeleton(unit, skeleton);
    }
    return unit;
  }

  private cacheUnit(index: number): Unit {
    for (const [oldest, unit] of this.cachedUnits) {
      if (this.cachedBytes <= CACHED_UNIT_BYTES) break;
      this.cachedUnits.delete(oldest);
      this.cachedBytes -= unit.bytes.length;
    }
    const unit = this.readUnit(index);
    this.cachedUnits.set(index, unit);
    this.cachedBytes += unit.bytes.length;
    return unit;
  }
}
