// A kernel and its modules as one set of images. A module's metadata is opened when a pattern first reaches it.

import { join } from 'node:path';
import { InlinetraceError } from '../../base/error';
import { nearNames } from '../../base/near-names';
import { someOf } from '../../base/text';
import type { Btf } from '../../btf/btf';
import { CARRIER_MODULE, UPSTREAM_CARRIER_MODULE } from '../../host/carrier-names';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata, Note } from '../../sites/model';
import { FILTER_HEAD_BYTES, type NameFilter, nameFilterIn, nameHash } from '../../sites/name-filter';
import { qualifierMatcher } from '../../sites/names';
import { diskFolder, imageNames, type MetadataFolder } from '../metadata-folder';
import { KERNEL, openGenerated, readBlob, SITES } from '../open-image';
import type { Machine } from '../options';
import { orSkip, passedOver, skip } from '../skipped';
import { openUpstreamModule, SYSFS_BTF } from './upstream';

export interface KernelSources {
  /** Null when there is metadata of modules only. */
  readonly kernel: ImageMetadata | null;
  /** Where modules are looked for, in this order. */
  readonly folders: readonly MetadataFolder[];
  readonly machine: Machine;
  readonly live: boolean;
  /** A module whose file was named, and which is searched whether it is loaded or not. */
  readonly pinned?: string;
  /** For a kernel that is not running: whether all modules in `folders` are searched, or only those that are named. */
  readonly searchesAll?: boolean;
  readonly notes?: readonly Note[];
}

/** vmlinux's types alone, for the kernel with that build ID; null stands for a kernel of which nothing is known. */
export function findKernelBase(folders: readonly MetadataFolder[], machine: Machine, buildId: string | null): Btf {
  const sysfs = diskFolder(join(machine.root, SYSFS_BTF));
  const published = sysfs?.files.has(KERNEL) ? sysfs : null;
  if (published !== null && buildId !== null && buildId === machine.buildId) return readBlob(published, KERNEL, null);
  for (const folder of folders) {
    // Without --split, vmlinux.BTF holds the locations too, and modules do not stand on those.
    const isCombined = folder.files.has(KERNEL + SITES) && !folder.files.has(`${KERNEL}.BTF.inline`);
    const file = isCombined ? `${KERNEL}.BTF.base` : `${KERNEL}.BTF`;
    if (folder.files.has(file)) return readBlob(folder, file, null);
  }
  if (published !== null && buildId === null) return readBlob(published, KERNEL, null);
  throw new InlinetraceError(
    'not-found',
    `The metadata in ${folders[0].place} builds on its kernel's own BTF, and that kernel is not running. ` +
      'Run btfgen with --split, and keep its vmlinux.BTF in that folder.',
  );
}

/** The loaded modules that hold code of their own. */
function traceableModules(machine: Machine): string[] {
  return machine.modules.filter((name) => name !== CARRIER_MODULE && name !== UPSTREAM_CARRIER_MODULE).sort();
}

export class KernelImages implements ImageSet {
  /** Whether the metadata is of the kernel that runs here. Only then does it matter which modules are loaded. */
  private readonly isRunning: boolean;
  private readonly loaded: readonly string[];
  private readonly opened = new Map<string, ImageMetadata | null>();
  private readonly filters = new Map<string, NameFilter | null>();
  private readonly stale = new Set<string>();
  private readonly refusals: Note[] = [];
  private base: Btf | undefined;
  private searchedModules: string[] | undefined;

  constructor(private readonly sources: KernelSources) {
    const { kernel, machine, live } = sources;
    const buildId = kernel?.info.buildId ?? null;
    this.isRunning = buildId === null || machine.buildId === null ? live : buildId === machine.buildId;
    this.loaded = this.isRunning || live ? traceableModules(machine) : [];
    this.opened.set(KERNEL, kernel);
  }

  searched(functionName?: string): readonly ImageMetadata[] {
    const names = this.searchedNames();
    if (functionName === undefined) return this.openAll(names);
    const hash = nameHash(functionName);
    return this.openAll(names.filter((name) => name === KERNEL || (this.filterOf(name)?.(hash) ?? true)));
  }

  named(qualifier: string): readonly ImageMetadata[] {
    const matches = qualifierMatcher(qualifier);
    const candidates = [KERNEL, ...this.loaded, ...(this.sources.live ? [] : this.known())];
    const images = this.openAll(candidates.filter(matches));
    if (images.length > 0) return images;
    const { code, message } = this.noSuchModule(qualifier, matches);
    throw new InlinetraceError(code, message + passedOver([...(this.sources.notes ?? []), ...this.refusals]));
  }

  dormant(functionName?: string): Iterable<ImageMetadata> {
    const searched = new Set(this.searchedNames());
    const mayHave = (name: string): boolean =>
      functionName === undefined || (this.filterOf(name)?.(nameHash(functionName)) ?? true);
    return this.openAll(this.known().filter((name) => !searched.has(name) && mayHave(name)));
  }

  uncovered(): readonly string[] {
    return this.isRunning ? [KERNEL, ...this.loaded].filter((name) => this.open(name) === null) : [];
  }

  notes(): readonly Note[] {
    const stale = [...this.stale].filter((name) => this.opened.get(name) === null);
    const text = `The metadata of ${someOf(stale)} is for another build than the one that is loaded, and is not used.`;
    const staleNotes = stale.length > 0 && this.isRunning ? [{ code: 'stale-module-metadata', text }] : [];
    return [...(this.sources.notes ?? []), ...this.refusals, ...staleNotes];
  }

  /** Every module that some folder has files of. */
  known(): string[] {
    const names = this.sources.folders.flatMap((folder) => [
      ...imageNames(folder, SITES),
      ...imageNames(folder, '.inline').map((name) => name.replace(/\.BTF$/, '')),
    ]);
    return [...new Set(names)].filter((name) => name !== KERNEL).sort();
  }

  private searchedNames(): string[] {
    const { pinned, live, searchesAll } = this.sources;
    this.searchedModules ??= [
      KERNEL,
      ...(searchesAll && !this.isRunning && !live ? this.known() : this.loaded),
      ...(pinned === undefined || live ? [] : [pinned]),
    ];
    return this.searchedModules;
  }

  /** Null where only opening the module can tell, as when several folders have it and one may be stale. */
  private filterOf(name: string): NameFilter | null {
    let filter = this.filters.get(name);
    if (filter === undefined) {
      const [first, ...others] = this.sources.folders.filter(({ files }) => files.has(name + SITES));
      const head =
        others.length === 0
          ? orSkip(this.refusals, () => first?.peek?.(name + SITES, FILTER_HEAD_BYTES) ?? null)
          : null;
      filter = head && nameFilterIn(head);
      this.filters.set(name, filter);
    }
    return filter;
  }

  private openAll(names: readonly string[]): ImageMetadata[] {
    return [...new Set(names)].flatMap((name) => this.open(name) ?? []);
  }

  private open(name: string): ImageMetadata | null {
    let image = this.opened.get(name);
    if (image !== undefined) return image;
    image = null;
    for (const folder of this.sources.folders) {
      try {
        image ??= this.openFrom(folder, name);
      } catch (error) {
        // One module's files being out of bounds is no reason to trace nothing; it is then named as uncovered.
        if (!(error instanceof InlinetraceError && error.code === 'permission')) throw error;
        skip(this.refusals, error.message);
      }
    }
    this.opened.set(name, image);
    return image;
  }

  private openFrom(folder: MetadataFolder, name: string): ImageMetadata | null {
    const { kernel, machine } = this.sources;
    const isLoaded = this.isRunning && this.loaded.includes(name);
    if (!folder.files.has(name + SITES))
      return kernel && openUpstreamModule(folder, name, kernel, isLoaded ? machine : null);
    const image = openGenerated(folder, name, () => this.kernelBase());
    const { kind, buildId } = image.info;
    if (kind !== 'module') return null;
    const loadedId = isLoaded ? machine.moduleBuildId(name) : null;
    if (loadedId === null || buildId === null || buildId === loadedId) return image;
    this.stale.add(name);
    return null;
  }

  kernelBase(): Btf {
    const { kernel, folders, machine } = this.sources;
    this.base ??= kernel?.types.parent ?? findKernelBase(folders, machine, kernel?.info.buildId ?? null);
    return this.base;
  }

  private noSuchModule(qualifier: string, matches: (name: string) => boolean): InlinetraceError {
    const known = this.known();
    const [bare] = [KERNEL, ...this.loaded].filter(matches);
    const [unloaded] = known.filter(matches);
    const builtIn = `If it is built in, leave out '${qualifier}:'.`;
    if (bare !== undefined) {
      const cause = this.stale.has(bare)
        ? `The metadata of ${bare} is for another build than the one that is loaded`
        : `There is no metadata for ${bare}`;
      const input = bare === KERNEL ? 'vmlinux' : `vmlinux ${bare}.ko`;
      const remedy = `Run btfgen --split ${input} on files with debug info, and give --btf the folder.`;
      return new InlinetraceError(this.stale.has(bare) ? 'mismatch' : 'not-found', `${cause}. ${remedy}`);
    }
    if (unloaded !== undefined && this.sources.live) {
      return new InlinetraceError(
        'not-found',
        `The module ${unloaded} is not loaded. Load it first: modprobe ${unloaded}.`,
      );
    }
    const near = nearNames(qualifier, [KERNEL, ...known, ...this.loaded]);
    const remedy = near.length > 0 ? `Did you mean ${near.join(', ')}? ${builtIn}` : builtIn;
    return new InlinetraceError('not-found', `There is no metadata for a module '${qualifier}'. ${remedy}`);
  }
}
