// `--btf DIR|FILE`. What the command line names is trusted, and nothing else is searched.

import { statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { fileError, InlinetraceError } from '../base/error';
import { CARRIER_MODULE } from '../host/carrier-names';
import type { ImageSet } from '../sites/image-set';
import type { ImageMetadata } from '../sites/model';
import { findKernelBase, KernelImages } from './kernel/images';
import { openCombined, openKernelIn } from './kernel/open-kernel';
import { upstreamFiles } from './kernel/upstream';
import { carrierFolder, diskFolder, imageNames, isElfFile, type MetadataFolder } from './metadata-folder';
import { KERNEL, openGenerated, SITES } from './open-image';
import type { CatalogOptions, Machine } from './options';
import { ProgramImages } from './program/images';

export interface NamedPlace {
  readonly folder: MetadataFolder;
  /** The one file that was named; null for a folder. */
  readonly file: string | null;
}

export function namedPlace(path: string): NamedPlace {
  let isFolder: boolean;
  try {
    isFolder = statSync(path).isDirectory();
  } catch (error) {
    throw fileError(`open ${path}`, error);
  }
  const folder = diskFolder(isFolder ? path : dirname(path));
  if (folder === null) throw new InlinetraceError('not-found', `Cannot open ${path}. Check the path.`);
  return { folder, file: isFolder ? null : basename(path) };
}

/** `ext4` for `ext4.sites`, `ext4.BTF.inline` and the rest. */
export function imageNameOf(file: string): string {
  return file.replace(/\.(?:sites|ranges|flow)$|(?:\.BTF)?(?:\.inline|\.base)?$/, '');
}

function noMetadata(path: string, folder: MetadataFolder): InlinetraceError {
  const advice =
    folder.files.has(KERNEL) && isElfFile(folder.label(KERNEL)) ? `give -k ${folder.label(KERNEL)}` : 'give -k VMLINUX';
  return new InlinetraceError(
    'not-found',
    `${path} holds no inline-site metadata. Make it with btfgen --split -o DIR vmlinux, or ${advice}.`,
  );
}

/** A folder of programs' metadata is for listing. To trace a program, its file is needed too. */
function openPrograms(
  folder: MetadataFolder,
  names: readonly string[],
  options: CatalogOptions,
  machine: Machine,
): ImageSet | null {
  const images = names.map((name) => openGenerated(folder, name, () => findKernelBase([folder], machine, null)));
  const programs = images.filter(({ info }) => info.kind === 'program');
  if (programs.length === 0) return null;
  if (!options.live) return new ProgramImages(programs);
  throw new InlinetraceError(
    'usage',
    `${folder.place} is metadata of a program. Name the program's file too, with -x.`,
  );
}

export function openNamed(path: string, options: CatalogOptions, machine: Machine): ImageSet {
  const live = options.live ?? false;
  const { folder, file } = namedPlace(path);
  const modules = { folders: [folder], machine, live, searchesAll: true };
  const withKernel = (kernel: ImageMetadata | null): ImageSet => {
    if (kernel === null) throw noMetadata(path, folder);
    return new KernelImages({ ...modules, kernel });
  };
  if (file !== null && isElfFile(path)) return withKernel(openKernelIn([carrierFolder(path), folder], machine, live));

  const name = file === null ? null : imageNameOf(file);
  const stored = imageNames(folder, SITES);
  if (file !== null && name !== null && !stored.includes(name) && upstreamFiles(folder, name).inline === null) {
    return withKernel(openCombined(folder, file, machine, live));
  }
  if (name !== null && name !== KERNEL && stored.includes(name)) {
    const program = openPrograms(folder, [name], options, machine);
    if (program !== null) return program;
  }
  const carrier = [...folder.files].find((each) => each.startsWith(`${CARRIER_MODULE}.ko`));
  const kernel =
    openKernelIn([folder], machine, live) ??
    (carrier === undefined ? null : openKernelIn([carrierFolder(folder.label(carrier)), folder], machine, live));
  if (kernel === null && stored.length === 0) throw noMetadata(path, folder);
  const programs = kernel === null && name === null ? openPrograms(folder, stored, options, machine) : null;
  return programs ?? new KernelImages({ ...modules, kernel, pinned: name ?? undefined });
}
