// Metadata of a kernel and its modules that is made from their DWARF on first need, and then kept in the cache.

import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InlinetraceError } from '../../base/error';
import { plural } from '../../base/text';
import { type ElfFacts, elfFacts } from '../../host/debug-files';
import { stampOf, writeFileAtomically } from '../../host/files';
import { requireTrusted, requireTrustedBeside } from '../../host/trust';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata, Note } from '../../sites/model';
import { qualifierMatcher } from '../../sites/names';
import { Cache } from '../cache/cache';
import { cacheKeys, MAX_BUILD_ID_DIGITS, shortHash } from '../cache/keys';
import type { MetadataFolder } from '../metadata-folder';
import { checked, KERNEL, SITES } from '../open-image';
import type { CatalogOptions, Machine } from '../options';
import { orSkip, orSkipLater } from '../skipped';
import { KernelImages } from './images';
import { debugModules, installedModules } from './installed-files';
import { openKernelIn } from './open-kernel';

/** One search for a kernel's metadata. */
export interface Search {
  readonly options: CatalogOptions;
  readonly machine: Machine;
  readonly cache: Cache;
  /** What was passed over, and why. */
  readonly notes: Note[];
}

/** Null, with a note, if what the folder has is damaged or untrusted. */
export function storedKernel(folder: MetadataFolder, { machine, notes }: Search): ImageMetadata | null {
  return folder.files.has(KERNEL + SITES) ? orSkip(notes, () => checked(openKernelIn([folder], machine, false))) : null;
}

export async function generateKernel(search: Search, path: string, debugFile?: string): Promise<ImageMetadata> {
  const step = `Reading the DWARF of ${debugFile ?? path} (once)`;
  const folder = await search.cache.generate(step, { inputs: [path], debugFile });
  const kernel = folder.files.has(KERNEL + SITES) ? openKernelIn([folder], search.machine, false) : null;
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
      // Another user's build tree is named along with its vmlinux.
      if (options.kernel === undefined || !path.startsWith(join(resolve(options.kernel), '../'))) requireTrusted(path);
      else requireTrustedBeside(path, options.kernel);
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

/** Makes what it can of the module metadata that `folders` lack. A failure leaves those modules uncovered. */
export async function generateModules(
  search: Search,
  kernel: ImageMetadata,
  folders: readonly MetadataFolder[],
  vmlinux: string | null,
): Promise<void> {
  const { options, machine, cache, notes } = search;
  if (options.readyOnly || kernel.info.release === null) return;
  const present = new KernelImages({ kernel, folders, machine, live: options.live ?? false });
  const inputs = missingModules(search, present, kernel.info.release, vmlinux);
  if (inputs.length === 0) return;
  const generate = async (entry: string): Promise<unknown> => {
    const base = join(entry, `${KERNEL}.BTF`);
    writeFileAtomically(base, present.kernelBase().bytes);
    return cache.generate(`Reading the DWARF of ${plural(inputs.length, 'module')} (once)`, { inputs, base });
  };
  await orSkipLater(notes, cache.write(generate));
}

/** `-k VMLINUX`. */
export async function openDebugKernel(path: string, options: CatalogOptions, machine: Machine): Promise<ImageSet> {
  const notes: Note[] = [];
  const build = elfFacts(path).buildId?.slice(0, MAX_BUILD_ID_DIGITS) ?? `file-${shortHash(stampOf(path))}`;
  const cache = new Cache(cacheKeys(build, [path], resolve(path)), options, machine, notes);
  const search = { options, machine, cache, notes };
  let kernel: ImageMetadata | null = null;
  for (const folder of cache.folders()) kernel ??= storedKernel(folder, search);
  kernel ??= await generateKernel(search, path);
  await generateModules(search, kernel, cache.folders(), path);
  return new KernelImages({ kernel, folders: cache.folders(), machine, live: options.live ?? false, notes });
}
