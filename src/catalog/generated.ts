// Metadata of a kernel and its modules that is made from their DWARF on first need, and then kept in the cache.

import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InlinetraceError } from '../base/error';
import { plural } from '../base/text';
import { writeFileAtomically } from '../host/files';
import type { ImageMetadata, Note } from '../sites/model';
import { qualifierMatcher } from '../sites/pattern';
import type { ImageSet } from '../sites/selection';
import { Cache, cacheKeyOf, orSkip } from './cache';
import { debugModules, elfFacts } from './debug-files';
import { KernelImages, traceableModules } from './kernel-images';
import { openKernelIn } from './named';
import type { CatalogOptions, Machine } from './options';
import type { Store } from './store';
import { checked, KERNEL, SITES } from './stored';
import { requireTrusted } from './trust';

/** One search for a kernel's metadata. */
export interface Search {
  readonly options: CatalogOptions;
  readonly machine: Machine;
  readonly cache: Cache;
  /** What was passed over, and why. */
  readonly notes: Note[];
}

/** Null, with a note, if what the store has is damaged or untrusted. */
export function storedKernel(store: Store, { machine, notes }: Search): ImageMetadata | null {
  return store.files.has(KERNEL + SITES) ? orSkip(notes, () => checked(openKernelIn([store], machine, false))) : null;
}

export async function generateKernel(search: Search, path: string, debugFile?: string): Promise<ImageMetadata> {
  const step = `Reading the DWARF of ${debugFile ?? path} (once)`;
  const store = await search.cache.generate(step, { inputs: [path], debugFile });
  const kernel = store.files.has(KERNEL + SITES) ? openKernelIn([store], search.machine, false) : null;
  if (kernel !== null) return kernel;
  throw new InlinetraceError('usage', `${path} is not a kernel. Give a program with -x, and -k a vmlinux.`);
}

function isUsable(path: string, buildId: string | null, isNamed: boolean): boolean {
  if (!isNamed) requireTrusted(path);
  const facts = elfFacts(path);
  return facts.hasDwarf && facts.hasCode && (buildId === null || facts.buildId === buildId);
}

/** The files with DWARF of the modules that are loaded, or named by a pattern, and have no metadata yet. */
function missingModules(
  search: Search,
  kernel: ImageMetadata,
  stores: readonly Store[],
  vmlinux: string | null,
): string[] {
  const { options, machine, notes } = search;
  const present = new KernelImages({ kernel, stores, machine, live: options.live ?? false });
  const uncovered = present.uncovered();
  const named = options.live ? [] : (options.qualifiers ?? []).filter((name) => name !== KERNEL).map(qualifierMatcher);
  const { release } = kernel.info;
  if (release === null || uncovered.length + named.length === 0) return [];
  const loaded = kernel.info.buildId === machine.buildId ? traceableModules(machine) : [];
  const hasFiles = (name: string): boolean => stores.some(({ files }) => files.has(name + SITES));
  return [...debugModules(machine, release, vmlinux)].flatMap(([name, paths]) => {
    if (!uncovered.includes(name) && (hasFiles(name) || !named.some((matches) => matches(name)))) return [];
    const buildId = loaded.includes(name) ? machine.moduleBuildId(name) : null;
    // A build tree is named along with its vmlinux.
    const isNamed = (path: string): boolean =>
      options.kernel !== undefined && path.startsWith(join(resolve(options.kernel), '../'));
    return paths.find((path) => existsSync(path) && orSkip(notes, () => isUsable(path, buildId, isNamed(path)))) ?? [];
  });
}

/** Makes what it can of the module metadata that `stores` lack. A failure leaves those modules uncovered. */
export async function generateModules(
  search: Search,
  kernel: ImageMetadata,
  stores: readonly Store[],
  vmlinux: string | null,
): Promise<void> {
  const inputs = search.options.readyOnly ? [] : missingModules(search, kernel, stores, vmlinux);
  if (inputs.length === 0) return;
  try {
    const base = join(search.cache.writable(), `${KERNEL}.BTF`);
    writeFileAtomically(base, kernel.types.chain()[0].bytes);
    await search.cache.generate(`Reading the DWARF of ${plural(inputs.length, 'module')} (once)`, { inputs, base });
  } catch (error) {
    if (!(error instanceof InlinetraceError)) throw error;
    search.notes.push({ code: 'metadata-skipped', text: error.message });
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
