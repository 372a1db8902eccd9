// What the catalog is asked for, and what it is given to work with.

import { loadedModules, moduleBuildId, runningKernel } from '../host/kernel';

/** The machine whose metadata is looked for. */
export interface Machine {
  /** Put before each of the usual places: `/`, unless a test has laid out a tree of its own. */
  readonly root: string;
  readonly release: string;
  readonly buildId: string | null;
  readonly modules: readonly string[];
  moduleBuildId(name: string): string | null;
}

export function thisMachine(): Machine {
  return { root: '/', ...runningKernel(), modules: loadedModules(), moduleBuildId };
}

export interface GenerateJob {
  readonly inputs: readonly string[];
  readonly outputDirectory: string;
  /** The DWARF, when it is not in the one input. */
  readonly debugFile?: string;
  /** vmlinux's BTF, for modules. */
  readonly base?: string;
  readonly onProgress: (fraction: number) => void;
}

/** btfgen, which this layer may not import. */
export interface Generator {
  /** Each version has a cache of its own, since a newer one finds sites that an older one missed. */
  readonly version: string;
  /** Of several modules, some may fail while the others are written. */
  run(job: GenerateJob): Promise<{ readonly failures: readonly { readonly error: string }[] } | undefined>;
}

export interface CatalogOptions {
  /** A folder of metadata, one file in such a folder, a carrier module, or a store's URL or folder. */
  readonly btf?: string;
  /** Whether a store may be read over plain HTTP. */
  readonly allowHttp?: boolean;
  /** A vmlinux with DWARF. */
  readonly kernel?: string;
  /** A user-space program or library. */
  readonly binary?: string;
  /** Whether the sites will be probed here and now. Then only loaded modules can be named. */
  readonly live?: boolean;
  /** What the patterns have before `:`. Metadata is made for these too, not only for what is loaded. */
  readonly qualifiers?: readonly string[];
  /** Whether some pattern has no qualifier, and so needs the program's own metadata. */
  readonly hasBarePatterns?: boolean;
  /** The process or command to be traced, in which `libname:` finds a library. */
  readonly pid?: number;
  readonly command?: readonly string[];
  readonly generator: Generator;
  /** Uses only what is ready, and neither generates nor downloads. */
  readonly readyOnly?: boolean;
  /** Reports a slow step: first with 0, last with 1. */
  readonly onProgress?: (step: string, fraction: number) => void;
  readonly machine?: Machine;
}
