// Finds the `.dwp` or the `.dwo` files that hold an image's entries when it was built with -gsplit-dwarf.

import { InlinetraceError } from '../../src/base/error';
import { DebugFile, type DwarfInput } from '../../src/dwarf/debug-file';
import type { SplitInput } from '../../src/dwarf/dwarf';
import type { Skeleton } from '../../src/dwarf/root';
import { requireReferable } from '../../src/dwarf/unit-table';
import type { ElfFile } from '../../src/elf/elf-file';
import { withElf } from '../../src/host/elf-source';
import { statusOf } from '../../src/host/files';
import { SplitPlaces } from '../../src/host/split-places';
import { requireTrustedBeside } from '../../src/host/trust';
import { type DwarfData, dwarfInput, readDwarf } from './dwarf-data';
import { ImageLayout } from './layout';
import { loadStored } from './section-data';

export interface SplitData extends Omit<SplitInput, 'read'> {
  /** A package is open. A `.dwo` is only a path, since there may be more of them than descriptors or memory allow. */
  readonly source: DwarfData | string;
}

export interface SplitSearch {
  /** The file that has the skeletons. */
  readonly dwarf: DwarfData;
  readonly supplement: DwarfData | null;
  /** The program, if that is another file. */
  readonly program: string;
  readonly shared: boolean;
  /** For a file that must stay open as long as the image. */
  open(path: string): ElfFile;
}

function readSplit(elf: ElfFile, shared: boolean, wanted?: readonly ['abbrev']): DwarfData {
  return readDwarf(new ImageLayout(elf, false, shared), '.dwo', wanted);
}

function unitsIn(data: DwarfData): DebugFile {
  return new DebugFile(dwarfInput(data), 0, { role: 'split', firstReference: 0, skeletonFor: () => null });
}

export function splitInput({ source, ...split }: SplitData): SplitInput {
  const read = (): DwarfInput =>
    typeof source !== 'string'
      ? dwarfInput(source)
      : withElf(source, (elf) => {
          const data = readSplit(elf, false);
          return dwarfInput({ ...data, info: loadStored(source, data.info) });
        });
  return { ...split, read };
}

/** What `use` gives for the first file that it takes. Why others could not be used is added to `problems`. */
function firstUsable<Found>(
  paths: Iterable<string>,
  named: string,
  problems: InlinetraceError[],
  use: (path: string) => Found,
): Found | null {
  for (const path of paths) {
    // Opening a named pipe would wait for ever.
    if (statusOf(path)?.isFile() !== true) continue;
    try {
      requireTrustedBeside(path, named);
      return use(path);
    } catch (error) {
      if (!(error instanceof InlinetraceError)) throw error;
      problems.push(error);
    }
  }
  return null;
}

function otherBuild(path: string, image: string, skeleton: Skeleton): InlinetraceError {
  return new InlinetraceError(
    'mismatch',
    `${path} is from another build than ${image}: it lacks the unit 0x${skeleton.id.toString(16)} (${skeleton.path}). ` +
      'Use the one from the same build, or build both again.',
  );
}

function missing(image: string, skeleton: Skeleton, places: SplitPlaces): InlinetraceError {
  const [expected] = places.objects(skeleton);
  return new InlinetraceError(
    'not-found',
    `${image} has split DWARF, and its part ${expected} is missing. ` +
      `Restore the build's .dwo files, or put their package at ${places.packages[0]}.`,
  );
}

export function findSplitFiles({ dwarf, supplement, program, shared, open }: SplitSearch): SplitData[] {
  const strings = supplement && new DebugFile(dwarfInput(supplement), 0, { role: 'supplement' });
  const main = new DebugFile(dwarfInput(dwarf), 0, { role: 'main', supplement: strings });
  const skeletons = main.skeletons();
  if (skeletons.size === 0) return [];
  const places = new SplitPlaces([program, dwarf.file]);
  const splits: SplitData[] = [];
  let end = main.input.info.size;
  const add = (source: SplitData['source'], size: number, ids: Map<number, bigint>): void => {
    splits.push({ source, size, ids, firstReference: end });
    end += size;
    requireReferable(dwarf.file, end);
  };

  // Libraries that were linked in may have .dwo files that the package lacks.
  const packageProblems: InlinetraceError[] = [];
  const packed = firstUsable(places.packages, dwarf.file, packageProblems, (path) => readSplit(open(path), shared));
  const packedUnits = packed && unitsIn(packed);
  const packedIds = new Map<number, bigint>();
  for (const [index, skeleton] of skeletons) {
    if (packedUnits !== null && packedUnits.findSplitUnit(skeleton.id) !== null) {
      packedIds.set(index, skeleton.id);
      continue;
    }
    const problems = packed === null ? [...packageProblems] : [otherBuild(packed.file, dwarf.file, skeleton)];
    const found = firstUsable(places.objects(skeleton), dwarf.file, problems, (path) =>
      withElf(path, (elf) => {
        const units = unitsIn(readSplit(elf, false, ['abbrev']));
        if (units.findSplitUnit(skeleton.id) === null) throw otherBuild(path, dwarf.file, skeleton);
        return { path, size: units.input.info.size };
      }),
    );
    if (found === null) throw problems[0] ?? missing(dwarf.file, skeleton, places);
    add(found.path, found.size, new Map([[index, skeleton.id]]));
  }
  if (packed !== null && packedIds.size > 0) add(packed, dwarfInput(packed).info.size, packedIds);
  return splits;
}
