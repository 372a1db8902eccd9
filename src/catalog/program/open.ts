// The metadata of a program and its libraries: from the folder that `--btf` names, or else generated once and cached.

import { rmSync } from 'node:fs';
import { InlinetraceError } from '../../base/error';
import { ElfFile, ET_REL, isElf } from '../../elf/elf-file';
import { buildIdOf } from '../../elf/notes';
import { findDebugFile, hasDebugInfo } from '../../host/debug-files';
import { withElf } from '../../host/elf-source';
import { readHead, statusOf } from '../../host/files';
import { isSameFile } from '../../host/mappings';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata, Note } from '../../sites/model';
import { Cache } from '../cache/cache';
import { cacheKeys } from '../cache/keys';
import { imageNames, type MetadataFolder } from '../metadata-folder';
import { namedPlace } from '../named-metadata';
import { checked, openGenerated, SITES } from '../open-image';
import type { CatalogOptions, Machine } from '../options';
import { orSkip, orSkipLater, passedOver } from '../skipped';
import { namesStore } from '../store/urls';
import { type ProgramFile, ProgramFiles } from './files';
import { bindImage, fileOfImage, fingerprintOf, type ImageFile, ProgramImages } from './images';

interface Build extends ImageFile {
  readonly buildId: string | null;
}

function notAProgram(path: string): never {
  throw new InlinetraceError('usage', `${path} is a kernel or a module, not a program. Give a vmlinux with -k.`);
}

function examine(file: ProgramFile): Build {
  // Opening a named pipe would wait for ever.
  if (statusOf(file.access)?.isFile() === false || !isElf(readHead(file.access, 4))) {
    throw new InlinetraceError(
      'usage',
      `${file.path} is not an ELF file. Name an executable or a shared library; for a script, the program that it starts.`,
    );
  }
  return withElf(file.access, (elf) => {
    if (elf.type !== ET_REL) return { ...file, buildId: buildIdOf(elf), fingerprint: fingerprintOf(elf) };
    throw new InlinetraceError(
      'usage',
      `${file.path} is an object file or a kernel module. Give -x a linked program, and name a module as MODULE:function.`,
    );
  });
}

/** By build ID, since the file may have had another name when its metadata was made. */
function programIn(folder: MetadataFolder, { path, name, buildId }: Build): ImageMetadata | null {
  const images = imageNames(folder, SITES)
    .map((stored) => openGenerated(folder, stored, () => notAProgram(path)))
    .filter(({ info }) => info.buildId === buildId);
  const image = images.find(({ info }) => info.name === name) ?? images.at(0) ?? null;
  return image === null || image.info.kind === 'program' ? image : notAProgram(path);
}

function fromNamedFolder(btf: string, build: Build, live: boolean): ImageMetadata {
  const { path, buildId } = build;
  if (buildId === null && live) {
    throw new InlinetraceError(
      'mismatch',
      `${path} has no build ID, so nothing shows that ${btf} describes it. ` +
        'Leave out --btf to read its own DWARF, or link it with -Wl,--build-id.',
    );
  }
  const image = programIn(namedPlace(btf).folder, build);
  if (image !== null) return image;
  throw new InlinetraceError(
    'mismatch',
    `${btf} has no metadata for this build of ${path} (build ID ${buildId ?? 'none'}). ` +
      'If it was rebuilt, run btfgen on it again, or leave out --btf.',
  );
}

/** The file with the DWARF: the program itself, or one that this machine or the process's container has installed. */
function findDwarf({ access, twin, path, root }: Build): string | null {
  const inFile = (file: string, name: string): string | null =>
    withElf(file, (elf) => {
      if (hasDebugInfo(elf)) return file;
      const asNamed = new ElfFile({ ...elf.source, name });
      return findDebugFile(asNamed) ?? (root === '/' ? null : findDebugFile(asNamed, root));
    });
  return inFile(access, path) ?? (twin === undefined ? null : inFile(twin, twin));
}

async function generateFrom(debugFile: string, build: Build, cache: Cache): Promise<ImageMetadata> {
  const { name, path, access } = build;
  const job = debugFile === path ? { inputs: [access] } : { inputs: [access], debugFile };
  const folder = await cache.generate(`Reading the DWARF of ${name} (once)`, job);
  if (withElf(access, fingerprintOf) === build.fingerprint) return programIn(folder, build) ?? notAProgram(path);
  rmSync(folder.place, { recursive: true, force: true });
  throw new InlinetraceError('mismatch', `${path} changed while it was being read. Try again once it is built.`);
}

function cachedIn(cache: Cache, build: Build, notes: Note[]): ImageMetadata | null {
  let image: ImageMetadata | null = null;
  for (const folder of cache.folders()) image ??= orSkip(notes, () => checked(programIn(folder, build)));
  return image;
}

/** Null if no store is named. */
async function fromStores(
  build: Build,
  options: CatalogOptions,
  machine: Machine,
  notes: Note[],
): Promise<ImageMetadata | null> {
  const { name, buildId } = build;
  const stores =
    buildId === null ? null : (await import('../store/stores')).Stores.of(buildId, options, machine, notes);
  if (buildId === null || stores === null) return null;
  return (
    cachedIn(stores.cache, build, notes) ?? programIn(await stores.fetch({ name, kind: 'program', buildId }), build)
  );
}

async function fromDebuginfod(
  build: Build,
  cache: Cache,
  options: CatalogOptions,
  notes: Note[],
): Promise<ImageMetadata | null> {
  const { buildId } = build;
  const { hasDebuginfod, withDownloads } = await import('../cache/debuginfod');
  if (buildId === null || !hasDebuginfod(options)) return null;
  return withDownloads(cache, options, async (download) => {
    const debugFile = await orSkipLater(notes, download('debuginfo', buildId));
    return debugFile === null ? null : generateFrom(debugFile, build, cache);
  });
}

async function openImage(
  build: Build,
  options: CatalogOptions,
  machine: Machine,
  notes: Note[],
): Promise<ImageMetadata> {
  const { fingerprint, access, twin, path, root, buildId } = build;
  if (options.btf !== undefined) {
    if (!namesStore(options.btf)) return fromNamedFolder(options.btf, build, options.live ?? false);
    const image = await fromStores(build, options, machine, notes);
    if (image !== null) return image;
    throw new InlinetraceError(
      'mismatch',
      `${path} has no build ID to look up in a store. Link it with -Wl,--build-id.`,
    );
  }
  const cache = new Cache(cacheKeys(fingerprint, [access, twin ?? access], path, root), options, machine, notes);
  const cached = cachedIn(cache, build, notes);
  if (cached !== null) return cached;
  const installed = findDwarf(build);
  if (installed !== null) return generateFrom(installed, build, cache);
  const fetched =
    (await orSkipLater(notes, fromStores(build, options, machine, notes))) ??
    (await fromDebuginfod(build, cache, options, notes));
  if (fetched !== null) return fetched;
  throw new InlinetraceError(
    'not-found',
    `${path} has no debug info, and no separate debug file matches it${buildId ? ` (build ID ${buildId})` : ''}. ` +
      `Install its debug package (-dbg, -dbgsym or -debuginfo), or build it with -g.${passedOver(notes)}`,
  );
}

/** Opens only what the patterns reach, so that `libc:malloc` needs no debug info for the program that calls it. */
export async function openProgram(options: CatalogOptions, machine: Machine): Promise<ImageSet> {
  const { qualifiers = [], hasBarePatterns = true } = options;
  const notes: Note[] = [];
  const files = new ProgramFiles(options, notes);
  const opened: ImageMetadata[] = [];
  const imageOf = async (file: ProgramFile): Promise<ImageMetadata> => {
    const known = opened.find((image) => isSameFile(fileOfImage(image)?.access ?? '', file.access));
    if (known !== undefined) return known;
    // Probes are told apart by the name of their image.
    const isTaken = opened.some(({ info }) => info.name === file.name);
    const build = examine(isTaken ? { ...file, name: `${file.name}~${opened.length}` } : file);
    const image = bindImage(await openImage(build, options, machine, notes), build);
    opened.push(image);
    return image;
  };

  if (!hasBarePatterns && qualifiers.length === 0) examine(files.main());
  const main = hasBarePatterns ? await imageOf(files.main()) : null;
  const qualified = new Map<string, ImageMetadata[]>();
  for (const qualifier of new Set(qualifiers)) {
    const images = new Set<ImageMetadata>();
    for (const file of files.named(qualifier)) images.add(await imageOf(file));
    qualified.set(qualifier, [...images]);
  }
  return new ProgramImages(main === null ? opened : [main], qualified, notes);
}
