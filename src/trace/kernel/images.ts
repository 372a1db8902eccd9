// Ties metadata to what is running: checks that the builds are the same, and turns link-time addresses into real ones.

import { InlinetraceError } from '../../base/error';
import { requireHostArchitecture } from '../../host/architecture';
import {
  loadedModules,
  moduleBuildId,
  moduleIncarnation,
  moduleSectionAddress,
  runningKernel,
} from '../../host/kernel';
import type { ImageInfo, ImageMetadata, Note } from '../../sites/model';
import { REFUSED } from '../notes';

function verifyKernel(info: ImageInfo): void {
  const running = runningKernel();
  const comparable = info.buildId !== null && running.buildId !== null;
  if (comparable ? info.buildId === running.buildId : info.release === null || info.release === running.release) return;
  const describe = ({ release, buildId }: Pick<ImageInfo, 'release' | 'buildId'>): string =>
    `${release ?? 'a kernel'} with build ID ${buildId ?? 'unknown'}`;
  throw new InlinetraceError(
    'mismatch',
    `The metadata is for ${describe(info)}, but the running kernel is ${describe(running)}. ` +
      "Run btfgen on the running kernel's vmlinux, or name that file with -k.",
  );
}

/** Why the module's sites cannot be probed now, or null. */
function moduleProblem({ name, buildId }: ImageInfo): Note | null {
  if (moduleIncarnation(name) === null) return REFUSED.moduleAbsent(name);
  return buildId === null || buildId === moduleBuildId(name) ? null : REFUSED.moduleMismatch(name);
}

/** A module that does not fit only has its sites refused, unless there is nothing else to count. */
export function verifyImages(images: readonly ImageMetadata[]): void {
  for (const { info } of images) {
    requireHostArchitecture(info.name, info.architecture);
    if (info.kind === 'kernel') verifyKernel(info);
  }
  if (images.length === 0 || images.some(({ info }) => info.kind !== 'module' || moduleProblem(info) === null)) return;
  const { name, buildId } = images[0].info;
  if (!loadedModules().includes(name.replaceAll('-', '_'))) {
    throw new InlinetraceError('not-found', `The module ${name} is not loaded. Load it first: modprobe ${name}`);
  }
  throw new InlinetraceError(
    'mismatch',
    `The metadata of ${name} is for build ID ${buildId}, but the loaded module has ${moduleBuildId(name) ?? 'none'}. ` +
      'Run btfgen on the module that is loaded.',
  );
}

/** One loading of a module. Another may later be at the same addresses, or the same one at others. */
class LoadedModule {
  readonly problem: Note | null;
  private readonly incarnation: bigint | null;
  private readonly sections = new Map<string, bigint | null>();

  constructor(private readonly info: ImageInfo) {
    this.incarnation = moduleIncarnation(info.name);
    this.problem = moduleProblem(info);
  }

  isStillLoaded(): boolean {
    return moduleIncarnation(this.info.name) === this.incarnation;
  }

  sectionAddress(section: string): bigint | null {
    if (!this.sections.has(section)) this.sections.set(section, moduleSectionAddress(this.info.name, section));
    return this.sections.get(section) ?? null;
  }
}

export class RunningImages {
  private readonly modules = new Map<ImageMetadata, LoadedModule>();
  private readonly unloaded = new Set<ImageMetadata>();

  constructor(private readonly text: bigint) {}

  baseOf(image: ImageMetadata, section: string | null): bigint | null {
    if (image.info.kind === 'kernel') return this.text;
    return section === null ? null : this.moduleOf(image).sectionAddress(section);
  }

  runtimeAddress(image: ImageMetadata, section: string, address: bigint): bigint | Note {
    const { kind, name, linkBase } = image.info;
    if (kind === 'kernel') return this.text + (address - linkBase);
    const loaded = this.moduleOf(image);
    if (loaded.problem !== null) return loaded.problem;
    if (this.unloaded.has(image)) return REFUSED.moduleAbsent(name);
    const base = loaded.sectionAddress(section);
    return base === null ? REFUSED.sectionAbsent(name, section) : base + address;
  }

  /** Whether addresses that were worked out for the image still hold. */
  isStillLoaded(image: ImageMetadata): boolean {
    return this.modules.get(image)?.isStillLoaded() ?? true;
  }

  /** The modules in use that have been unloaded since the last call. */
  takeUnloaded(): ImageMetadata[] {
    const gone = [...this.modules]
      .filter(([image, loaded]) => loaded.problem === null && !this.unloaded.has(image) && !loaded.isStillLoaded())
      .map(([image]) => image);
    for (const image of gone) this.unloaded.add(image);
    return gone;
  }

  /** An image that may still have probes is kept, and shows as unloaded in its turn. */
  forget(name: string): void {
    for (const [image, { problem }] of this.modules) {
      if (image.info.name === name && (this.unloaded.delete(image) || problem !== null)) this.modules.delete(image);
    }
  }

  private moduleOf(image: ImageMetadata): LoadedModule {
    const loaded = this.modules.get(image) ?? new LoadedModule(image.info);
    this.modules.set(image, loaded);
    return loaded;
  }
}
