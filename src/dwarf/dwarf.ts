// The units of an image, whichever files they are in, and the way from a reference to its unit.

import { InlinetraceError } from '../base/error';
import { lastAtOrBelow } from '../base/search';
import { DebugFile, type DwarfInput } from './debug-file';
import type { Reference } from './encoding';
import { joinSkeleton, skeletonOf, splitIdOf } from './root';
import type { DebugSections } from './sections';
import type { Unit } from './unit';

/** Of `.debug_info.dwo`. A file's other sections take about as much again. */
const CACHED_SPLIT_BYTES = 16 << 20;

/** A `.dwo` or `.dwp`. A kernel has thousands, so each is read when it is needed. */
export interface SplitInput {
  /** The references of each file follow those of the one before, and the first file's the image's own. */
  readonly firstReference: number;
  readonly size: number;
  /** The IDs of the units that the image takes from it, by the index of their skeletons. */
  readonly ids: ReadonlyMap<number, bigint>;
  read(): DwarfInput;
}

export class Dwarf {
  readonly sections: DebugSections;
  private readonly main: DebugFile;
  private readonly splitBySkeleton = new Map<number, SplitInput>();
  private readonly splitFiles = new Map<SplitInput, DebugFile>();
  private cachedBytes = 0;

  constructor(
    input: DwarfInput,
    addressBase: number,
    shared: DwarfInput | null,
    private readonly splits: readonly SplitInput[],
  ) {
    const supplement = shared && new DebugFile(shared, addressBase, { role: 'supplement' }).checked();
    this.main = new DebugFile(input, addressBase, { role: 'main', supplement }).checked();
    this.sections = this.main.sections;
    for (const split of splits) for (const index of split.ids.keys()) this.splitBySkeleton.set(index, split);
  }

  get unitCount(): number {
    return this.main.unitCount;
  }

  /** The unit is valid until the next call. For a skeleton it is the split unit. */
  scanUnit(index: number): Unit {
    const split = this.splitBySkeleton.get(index);
    if (split === undefined) {
      const unit = this.main.scanUnit(index);
      if (skeletonOf(unit) !== null) throw unit.cursor.error('a unit of split DWARF has no .debug_addr', 0);
      return unit;
    }
    const file = this.splitFile(split);
    const skeleton = this.main.unitAt(index);
    const found = file.findSplitUnit(splitIdOf(skeleton));
    if (found === null || file.input.info.size !== split.size) {
      throw new InlinetraceError('io', `${file.sections.file} changed while it was read. Try again once it is built.`);
    }
    const unit = file.scanUnit(found);
    // An object that was linked twice has two skeletons.
    joinSkeleton(unit, skeleton);
    return unit;
  }

  /** Like `scanUnit`, but gives a skeleton itself, which is enough to tell where the unit's code is. */
  scanLinkedUnit(index: number): Unit {
    return this.main.scanUnit(index);
  }

  unitOf(reference: Reference): Unit {
    const { splits } = this;
    const index = lastAtOrBelow(splits.length, (at) => splits[at].firstReference, reference);
    return (index < 0 ? this.main : this.splitFile(splits[index])).unitOf(reference);
  }

  private splitFile(split: SplitInput): DebugFile {
    const known = this.splitFiles.get(split);
    if (known !== undefined) return known;
    for (const oldest of this.splitFiles.keys()) {
      if (this.cachedBytes <= CACHED_SPLIT_BYTES) break;
      this.splitFiles.delete(oldest);
      this.cachedBytes -= oldest.size;
    }
    const skeletons = new Map([...split.ids].map(([index, id]) => [id, index]));
    const [first] = skeletons.values();
    const skeletonFor = (unit: Unit): Unit | null => {
      // Which compilation a package's type unit came from is not recorded.
      const ofType = skeletons.size === 1 ? first : undefined;
      const index = unit.header.typePosition > 0 ? ofType : skeletons.get(splitIdOf(unit));
      return index === undefined ? null : this.main.unitAt(index);
    };
    const place = { role: 'split', firstReference: split.firstReference, skeletonFor } as const;
    const file = new DebugFile(split.read(), this.sections.addressBase, place).checked();
    this.splitFiles.set(split, file);
    this.cachedBytes += split.size;
    return file;
  }
}
