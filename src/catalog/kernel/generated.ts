// Metadata of a kernel and its modules that is made from their DWARF on first need, and then kept in the cache.

import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InlinetraceError } from '../../base/error';
import { plural } from '../../base/text';
import { writeFileAtomically } from '../../host/files';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata, Note } from '../../sites/model';
import { qualifierMatcher } from '../../sites/names';
import { Cache, cacheKeyOf, orSkip, skip } from '../cache/cache';
import type { MetadataFolder } from '../metadata-folder';
import { checked, KERNEL, SITES } from '../open-image';
import type { CatalogOptions, Machine } from '../options';
import { requireTrusted } from '../trust';
import { debugModules, type ElfFacts, elfFacts, installedModules } from './debug-files';
import { KernelImages } from './images';
import { openKernelIn } from './named';

/** One search for a kernel's metadata. */
export interface Search {
  readonly options: CatalogOptions;
  readonly machine: Machine;
  readonly cache: Cache;
  /** What was passed over, and why. */
  readonly notes: Note[];
}

/** Null, with a note, if what the store has is damaged or untrusted. */
export function storedKernel(store: MetadataFolder, { machine, notes }: Search): ImageMetadata | null {
  return store.files.has(KERNEL + SITES) ? orSkip(notes, () => checked(openKernelIn([store], machine, false))) : null;
}

export async function generateKernel(search: Search, path: string, debugFile?: string): Promise<ImageMetadata> {
  const step = `Reading the DWARF of ${debugFile ?? path} (once)`;
  const store = await search.cache.generate(step, { inputs: [path], debugFile });
  const kernel = store.files.has(KERNEL + SITES) ? openKernelIn([store], search.machine, false) : null;
  if (kernel !== null) return kernel;
  throw new InlinetraceError('usage', `${path} is not a kernel. Give a program with -x, and -k a vmlinux.`);
}

/** The file to give btfgen for one module, or null if none of `candidates` has the DWARF of its build. */
function moduleInput(
  name: string,
  candidates: readonly string[],
  buildId: string | null,
  search: Search,
): string | null {
  const { options, machine, notes } = search;
  const vetted = (path: string): ElfFacts | null =>
    orSkip(notes, () => {
      // A build tree is named along with its vmlinux.
      if (options.kernel === undefined || !path.startsWith(join(resolve(options.kernel), '../'))) requireTrusted(path);
      return elfFacts(path);
    });
  for (const path of candidates.filter((each) => existsSync(each))) {
    const facts = vetted(path);
    if (!facts?.hasDwarf || (buildId !== null && facts.buildId !== buildId)) continue;
    if (facts.hasCode) return path;
    // Fedora's and SUSE's debug files have no code. btfgen takes the installed module, and finds them again from there.
    const installed = installedModules(machine).get(name);
    if (installed !== undefined && vetted(installed)?.buildId === facts.buildId) return installed;
  }
  return null;
}

/** The modules that are loaded, or named by a pattern, and have DWARF but no metadata yet. */
function missingModules(search: Search, present: KernelImages, release: string, vmlinux: string | null): string[] {
  const { options, machine } = search;
  const uncovered = present.uncovered();
  const named = options.live ? [] : (options.qualifiers ?? []).filter((name) => name !== KERNEL).map(qualifierMatcher);
  if (uncovered.length + named.length === 0) return [];
  const known = new Set(present.known());
  return [...debugModules(machine, release, vmlinux)].flatMap(([name, candidates]) => {
    const isLoaded = uncovered.includes(name);
    if (!isLoaded && (known.has(name) || !named.some((matches) => matches(name)))) return [];
    return moduleInput(name, candidates, isLoaded ? machine.moduleBuildId(name) : null, search) ?? [];
  });
}

/** Makes what it can of the module metadata that `stores` lack. A failure leaves those modules uncovered. */
export async function generateModules(
  search: Search,
  kernel: ImageMetadata,
  stores: readonly MetadataFolder[],
  vmlinux: string | null,
): Promise<void> {
  const { options, machine, cache, notes } = search;
  if (options.readyOnly || kernel.info.release === null) return;
  const present = new KernelImages({ kernel, stores, machine, live: options.live ?? false });
  const inputs = missingModules(search, present, kernel.info.release, vmlinux);
  if (inputs.length === 0) return;
  try {
    const base = join(cache.writable(), `${KERNEL}.BTF`);
    writeFileAtomically(base, present.kernelBase().bytes);
    await cache.generate(`Reading the DWARF of ${plural(inputs.length, 'module')} (once)`, { inputs, base });
  } catch (error) {
    if (!(error instanceof InlinetraceError)) throw error;
    skip(notes, error.message);
  }
}

/** `-k VMLINUX`. */
export async function openDebugKernel(path: string, options: CatalogOptions, machine: Machine): Promise<ImageSet> {
  const notes: Note[] = [];
  const cache = new Cache(await cacheKeyOf(path, elfFacts(path).buildId), options, machine, notes);
  const search = { options, machine, cache, notes };
  let kernel: ImageMetadata | null = null;
  for (const store of cache.stores()) kernel ??= storedKernel(store, search);
  kernel ??= await generateKernel(search, path);
  await generateModules(search, kernel, cache.stores(), path);
  return new KernelImages({ kernel, stores: cache.stores(), machine, live: options.live ?? false, notes });
}
