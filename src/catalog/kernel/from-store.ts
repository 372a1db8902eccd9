// The running kernel's metadata, and its modules', fetched from a store on first need and then kept in the cache.

import { InlinetraceError } from '../../base/error';
import { plural } from '../../base/text';
import { elfFacts } from '../../host/debug-files';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata } from '../../sites/model';
import { qualifierMatcher } from '../../sites/names';
import type { MetadataFolder } from '../metadata-folder';
import { KERNEL, openGenerated } from '../open-image';
import { orSkip, skip } from '../skipped';
import type { Stores } from '../store/stores';
import { type Search, storedKernel } from './from-dwarf';
import { findKernelBase, KernelImages } from './images';
import { installedModules } from './installed-files';

const REQUESTS_AT_ONCE = 6;

export async function fetchKernel(stores: Stores, { machine }: Search, buildId: string): Promise<ImageMetadata> {
  const folder = await stores.fetch({ name: KERNEL, kind: 'kernel', buildId });
  return openGenerated(folder, KERNEL, () => findKernelBase([folder], machine, buildId));
}

/** By name, the build IDs of the modules without metadata that are loaded, or installed and named by a pattern. */
function lackingModules(
  { options, machine, notes }: Search,
  present: KernelImages,
  isNamed: (name: string) => boolean,
): [string, string][] {
  const known = new Set([...machine.modules, ...present.known()]);
  const installed = options.live || !options.qualifiers?.length ? [] : [...installedModules(machine)];
  const builds = [
    ...present.uncovered().map((name) => [name, machine.moduleBuildId(name)]),
    ...installed
      .filter(([name]) => isNamed(name) && !known.has(name))
      .map(([name, path]) => [name, orSkip(notes, () => elfFacts(path).buildId)]),
  ];
  return builds.filter((build): build is [string, string] => build[1] !== null);
}

/** Fetches what it can of the module metadata that `folders` lack. A failure leaves that module uncovered. */
export async function fetchModules(
  stores: Stores,
  search: Search,
  kernel: ImageMetadata,
  folders: readonly MetadataFolder[],
): Promise<void> {
  const { options, machine, notes } = search;
  if (options.readyOnly) return;
  const present = new KernelImages({ kernel, folders, machine, live: options.live ?? false });
  const matchers = (options.qualifiers ?? []).map(qualifierMatcher);
  const isNamed = (name: string): boolean => matchers.some((matches) => matches(name));
  const queue = lackingModules(search, present, isNamed);
  if (queue.length === 0) return;
  const fetched: MetadataFolder[] = [];
  const work = async (): Promise<void> => {
    for (let next = queue.shift(); next !== undefined; next = queue.shift()) {
      const [name, buildId] = next;
      try {
        fetched.push(await stores.download({ name, kind: 'module', buildId, kernelBase: () => present.kernelBase() }));
      } catch (error) {
        if (!(error instanceof InlinetraceError)) throw error;
        // Every output names the uncovered modules, and a store that simply lacks one adds nothing to that.
        if (error.code !== 'not-found' || isNamed(name)) skip(notes, error.message);
      }
    }
  };
  await stores.reporting(plural(queue.length, 'module'), () =>
    Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, work)),
  );
  await stores.keep(fetched);
}

/** `--btf URL`. As with a folder, nothing else is searched. */
export async function openFromStore(stores: Stores, search: Search, buildId: string): Promise<ImageSet> {
  const { options, machine, notes } = search;
  let kernel: ImageMetadata | null = null;
  for (const folder of stores.cache.folders()) kernel ??= storedKernel(folder, search);
  kernel ??= await fetchKernel(stores, search, buildId);
  await fetchModules(stores, search, kernel, stores.cache.folders());
  return new KernelImages({ kernel, folders: stores.cache.folders(), machine, live: options.live ?? false, notes });
}
