// Finds the running kernel's metadata when no flag says where it is. Each source is tried in turn, by build ID.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { InlinetraceError } from '../../base/error';
import { CARRIER_MODULE, CARRIER_SYSFS_FOLDER, UPSTREAM_CARRIER_MODULE } from '../../host/carrier-names';
import { elfFacts } from '../../host/debug-files';
import { requireTrusted } from '../../host/trust';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata, Note } from '../../sites/model';
import { Cache } from '../cache/cache';
import { hasDebuginfod, withDownloads } from '../cache/debuginfod';
import { carrierFolder, diskFolder, type MetadataFolder, trustedFolder } from '../metadata-folder';
import { KERNEL } from '../open-image';
import { type CatalogOptions, type Machine, thisMachine } from '../options';
import { orSkip, orSkipLater, passedOver, skip } from '../skipped';
import { Stores } from '../store/stores';
import { generateKernel, generateModules, type Search, storedKernel } from './from-dwarf';
import { fetchKernel, fetchModules, openFromStore } from './from-store';
import { KernelImages } from './images';
import { debugKernels, debugPackage, installedModules, strippedKernels } from './installed-files';
import { openKernelIn } from './open-kernel';
import { hasInlineSites, SYSFS_BTF } from './upstream';

interface Discovery extends Search {
  readonly buildId: string;
  readonly stores: Stores | null;
}

/** A place that has the running kernel's metadata, or the means to make it. */
export interface SearchOutcome {
  readonly source: 'files' | 'carrier' | 'store' | 'dwarf' | 'upstream' | 'debuginfod';
  readonly place: string;
  /** May take a while: it generates or downloads if it has to. */
  open(): Promise<ImageMetadata>;
}

function ready(
  source: SearchOutcome['source'],
  folder: MetadataFolder,
  kernel: ImageMetadata | null,
  search: Search,
): SearchOutcome | null {
  if (kernel === null) return null;
  if (kernel.info.buildId === search.machine.buildId) return { source, place: folder.place, open: async () => kernel };
  return skip(search.notes, `${folder.place} is for another build of the kernel.`);
}

function installedFolder({ machine, notes }: Search): MetadataFolder | null {
  return orSkip(notes, () => trustedFolder(join(machine.root, 'lib/modules', machine.release, 'inlinetrace')));
}

function fileFolders(search: Discovery): MetadataFolder[] {
  return [...search.cache.folders(), installedFolder(search) ?? [], search.stores?.cache.folders() ?? []].flat();
}

/** Also where depmod has not run yet. */
function carrierFiles(name: string, machine: Machine): string[] {
  const folders = ['inlinetrace', 'updates', 'extra', 'kernel', 'kernel/kernel/bpf', '.'];
  const guesses = folders.flatMap((folder) =>
    ['', '.xz', '.zst', '.gz'].map((suffix) =>
      join(machine.root, 'lib/modules', machine.release, folder, `${name}.ko${suffix}`),
    ),
  );
  return [...new Set([installedModules(machine).get(name) ?? [], guesses].flat())].filter((path) => existsSync(path));
}

function trustedCarrier(path: string, { notes }: Search): MetadataFolder | null {
  return orSkip(notes, () => {
    requireTrusted(path);
    return carrierFolder(path);
  });
}

/** The module is never loaded from here: that taints a kernel unless it is signed, and the file serves as well. */
function* carrierFindings(search: Search): Iterable<SearchOutcome | null> {
  const served = diskFolder(join(search.machine.root, 'sys', CARRIER_SYSFS_FOLDER));
  if (served !== null) yield ready('carrier', served, storedKernel(served, search), search);
  for (const path of carrierFiles(CARRIER_MODULE, search.machine)) {
    const folder = trustedCarrier(path, search);
    if (folder !== null) yield ready('carrier', folder, storedKernel(folder, search), search);
  }
}

function dwarfFinding(path: string, search: Search): SearchOutcome | null {
  const { machine, notes } = search;
  const facts = elfFacts(path);
  // Distributions leave stripped kernels in several of the usual places, which is not worth a word.
  if (!facts.hasDwarf) return null;
  if (facts.buildId !== machine.buildId) return skip(notes, `${path} is another build of the kernel.`);
  requireTrusted(path);
  if (facts.hasCode) return { source: 'dwarf', place: path, open: () => generateKernel(search, path) };
  const code = strippedKernels(machine).find((each) => orSkip(notes, () => elfFacts(each).buildId === machine.buildId));
  if (code === undefined)
    return skip(notes, `${path} has no code, and the vmlinux that it was split from is not installed.`);
  requireTrusted(code);
  return { source: 'dwarf', place: path, open: () => generateKernel(search, code, path) };
}

function upstreamFinding(folder: MetadataFolder | null, search: Search): SearchOutcome | null {
  if (folder === null) return null;
  const kernel = orSkip(search.notes, () => openKernelIn([folder], search.machine, search.options.live ?? false));
  if (kernel === null || hasInlineSites(kernel.types)) return ready('upstream', folder, kernel, search);
  return skip(
    search.notes,
    "The kernel's own inline BTF lists no site: it was built with a pahole that cannot write them.",
  );
}

function* upstreamFindings(search: Search): Iterable<SearchOutcome | null> {
  const published = diskFolder(join(search.machine.root, SYSFS_BTF));
  if (!published?.files.has(`${KERNEL}.inline`)) return;
  yield upstreamFinding(published, search);
  // That read fails when the kernel may not load its carrier, as with modules disabled.
  for (const path of carrierFiles(UPSTREAM_CARRIER_MODULE, search.machine)) {
    yield upstreamFinding(trustedCarrier(path, search), search);
  }
}

function downloadKernel(search: Search, buildId: string): Promise<ImageMetadata> {
  return withDownloads(search.cache, search.options, async (download) => {
    const debugFile = await download('debuginfo', buildId);
    if (elfFacts(debugFile).hasCode) return generateKernel(search, debugFile);
    return generateKernel(search, await download('executable', buildId), debugFile);
  });
}

/** In the order of preference, each looked at only once those before it have failed. */
function* findings(search: Discovery): Iterable<SearchOutcome | null> {
  const { buildId, stores } = search;
  for (const folder of fileFolders(search)) yield ready('files', folder, storedKernel(folder, search), search);
  yield* carrierFindings(search);
  if (stores !== null) yield { source: 'store', place: stores.place, open: () => fetchKernel(stores, search, buildId) };
  for (const path of debugKernels(search.machine, buildId))
    yield orSkip(search.notes, () => dwarfFinding(path, search));
  yield* upstreamFindings(search);
  if (!hasDebuginfod(search.options)) return;
  yield { source: 'debuginfod', place: '$DEBUGINFOD_URLS', open: () => downloadKernel(search, buildId) };
}

function beginSearch(options: CatalogOptions, machine: Machine): Discovery {
  const { buildId } = machine;
  if (buildId === null) {
    throw new InlinetraceError(
      'not-found',
      "No metadata can be found without the running kernel's build ID, and /sys/kernel/notes gives none. " +
        'Mount sysfs, or name the metadata with --btf or -k.',
    );
  }
  const notes: Note[] = [];
  const cache = new Cache([buildId], options, machine, notes);
  return { options, machine, notes, cache, buildId, stores: Stores.of(buildId, options, machine, notes) };
}

function nothingFound({ machine, notes }: Search): InlinetraceError {
  const remedy = `Install ${debugPackage(machine)}, or name it with --btf DIR or -k VMLINUX.`;
  return new InlinetraceError(
    'not-found',
    `There is no metadata for Linux ${machine.release}. ${remedy}${passedOver(notes)}`,
  );
}

/** The source that a run with no flags would try first, without generating or downloading. Throws if there is none. */
export function locateKernel(options: CatalogOptions): { finding: SearchOutcome; notes: readonly Note[] } {
  const search = beginSearch(options, options.machine ?? thisMachine());
  for (const finding of findings(search)) if (finding !== null) return { finding, notes: search.notes };
  throw nothingFound(search);
}

export async function discoverKernel(options: CatalogOptions, machine: Machine): Promise<ImageSet> {
  const search = beginSearch(options, machine);
  const { stores } = search;
  if (stores !== null && options.btf !== undefined) return openFromStore(stores, search, search.buildId);
  for (const finding of findings(search)) {
    const kernel = finding && (await orSkipLater(search.notes, finding.open()));
    if (!finding || !kernel) continue;
    if (stores !== null) await orSkipLater(search.notes, fetchModules(stores, search, kernel, fileFolders(search)));
    await generateModules(search, kernel, fileFolders(search), finding.source === 'dwarf' ? finding.place : null);
    const folders = [...fileFolders(search), diskFolder(join(machine.root, SYSFS_BTF)) ?? []].flat();
    return new KernelImages({ kernel, folders, machine, live: options.live ?? false, notes: search.notes });
  }
  throw nothingFound(search);
}
