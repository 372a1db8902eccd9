// `-x BINARY`: a program's metadata, from the folder that `--btf` names or else generated once and cached.

import { basename } from 'node:path';
import { InlinetraceError } from '../base/error';
import type { ImageMetadata, Note } from '../sites/model';
import type { ImageSet } from '../sites/selection';
import { Cache, cacheKeyOf, orSkip } from './cache';
import { elfFacts } from './debug-files';
import { namedPlace } from './named';
import type { CatalogOptions, Machine } from './options';
import { ProgramImages } from './program-images';
import { imageNames, type Store } from './store';
import { checked, openStored, SITES } from './stored';

function notAProgram(path: string): never {
  throw new InlinetraceError('usage', `${path} is a kernel or a module, not a program. Give a vmlinux with -k.`);
}

/** By build ID, since the file may have had another name when its metadata was made. */
function programIn(store: Store, path: string, buildId: string | null): ImageMetadata | null {
  const images = imageNames(store, SITES).map((name) => openStored(store, name, () => notAProgram(path)));
  const image = images.find(({ info }) => info.buildId === buildId) ?? null;
  return image === null || image.info.kind === 'program' ? image : notAProgram(path);
}

/** One executable or library. What is passed over on the way is added to `notes`. */
export async function openProgramImage(
  path: string,
  options: CatalogOptions,
  machine: Machine,
  notes: Note[],
): Promise<ImageMetadata> {
  const { buildId } = elfFacts(path);
  if (options.btf !== undefined) {
    const image = programIn(namedPlace(options.btf).folder, path, buildId);
    if (image !== null) return image;
    throw new InlinetraceError(
      'mismatch',
      `${options.btf} has no metadata for this build of ${path} (build ID ${buildId ?? 'none'}). ` +
        'If it was rebuilt, run btfgen on it again, or leave out --btf.',
    );
  }
  const cache = new Cache(await cacheKeyOf(path, buildId), options, machine, notes);
  for (const store of cache.stores()) {
    const image = orSkip(notes, () => checked(programIn(store, path, buildId)));
    if (image !== null) return image;
  }
  const store = await cache.generate(`Reading the DWARF of ${basename(path)} (once)`, { inputs: [path] });
  return programIn(store, path, buildId) ?? notAProgram(path);
}

export async function openProgram(path: string, options: CatalogOptions, machine: Machine): Promise<ImageSet> {
  const notes: Note[] = [];
  return new ProgramImages([await openProgramImage(path, options, machine, notes)], [], notes);
}
