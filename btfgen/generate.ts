// btfgen from end to end: a kernel or program first, with its units spread over threads, then modules, each on one thread.

import { statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { crc32 } from 'node:zlib';
import { InlinetraceError } from '../src/base/error';
import type { Btf } from '../src/btf/btf';
import { prepareLookup } from '../src/btf/lookup';
import { withElf } from '../src/host/elf-source';
import { stampOf } from '../src/host/files';
import { COMPANIONS, type CompanionName } from '../src/sites/companion-names';
import { type EncodedImage, encodeImage, planBtf } from './encode/image-encoder';
import { identify, type OpenImage, openImage } from './image/open-image';
import { expandModules, isFolder, moduleNameOf, namesakeText, readBase } from './inputs';
import {
  encodeModules,
  type ModuleResult,
  type ModulesJob,
  newTickets,
  scannerFor,
  scanUnits,
  type UnitsJob,
} from './jobs';
import { type LedgerKeeper, TreeLedger } from './ledger';
import { holdsModules, type OutputPlace, writeImageFiles, writtenKernelBase } from './output';
import { Pool } from './pool';
import { prepareCodeSymbols } from './ranges/symbols';
import type { ScanPart } from './scan/results';
import type { Scanner } from './scan/scanner';
import type { ImageSummary, Summary } from './summary';

/** A thread takes about as long to start and warm up as this much input takes to scan. */
const BYTES_PER_THREAD = 16 << 20;
/** Beyond this the serial encoding dominates, and each thread only adds memory. */
const DEFAULT_MAX_JOBS = 8;
/** How much of the progress bar is the scan. */
const SCAN_SHARE = 0.8;

export interface GenerateOptions {
  /** A kernel, program or module; then any modules and folders of modules. */
  readonly inputs: readonly string[];
  readonly outputDirectory: string;
  /** Lays the folder out as a store. It needs `split`. */
  readonly store?: boolean | undefined;
  readonly split: boolean;
  /** The optional files that are not wanted. They come with `split` alone. */
  readonly without?: readonly CompanionName[] | undefined;
  readonly jobs?: number | undefined;
  /** For the first input. */
  readonly debugFile?: string | undefined;
  /** A BTF file, or an ELF file with a `.BTF` section. */
  readonly base?: string | undefined;
  readonly force?: boolean | undefined;
  /** With it, a run with modules leaves alone what has not changed since the last, unless `force` is set. */
  readonly ledger?: LedgerKeeper | undefined;
  readonly onProgress?: ((fraction: number, label: string) => void) | undefined;
  /** May add files to those of the kernel, which are then written together. */
  readonly addFiles?: ((encoded: EncodedImage, image: OpenImage) => Promise<void>) | undefined;
}

function jobCount({ jobs }: GenerateOptions): number {
  return jobs ?? Math.min(availableParallelism(), DEFAULT_MAX_JOBS);
}

function companionsFor({ split, without = [] }: GenerateOptions): CompanionName[] {
  return COMPANIONS.filter((name) => split && !without.includes(name));
}

async function encodeFirst(
  path: string,
  base: Btf | null,
  options: GenerateOptions,
  destination: OutputPlace,
  hasModules: boolean,
): Promise<EncodedImage> {
  const size = statSync(options.debugFile ?? path, { throwIfNoEntry: false })?.size ?? 0;
  const worthwhile = Math.ceil(size / BYTES_PER_THREAD);
  const threads = options.jobs ?? Math.max(1, Math.min(jobCount(options), worthwhile));
  const pool = new Pool(threads - 1);
  let image: OpenImage | null = null;
  try {
    image = openImage(path, { debugFile: options.debugFile, shared: threads > 1 });
    const { name } = image;
    const plan = planBtf(image, base);
    const job: UnitsJob = {
      kind: 'units',
      tickets: newTickets(),
      data: image.data,
      companions: companionsFor(options),
    };
    const progress = (fraction: number): void => options.onProgress?.(fraction * SCAN_SHARE, name);
    const [scanner, others] = await pool.run<Scanner, ScanPart>(job, () => {
      // Whatever this thread does before its share of the scan runs beside the others; after it, nothing does.
      if (plan.own !== null) prepareLookup(plan.own);
      const own = scannerFor(job);
      if (job.companions.includes('ranges')) prepareCodeSymbols(own.image);
      return scanUnits(job, own, progress);
    });
    void pool.close();
    const encoded = encodeImage(image, scanner, others, plan, options.split);
    // Modules are split on the kernel's types alone, which a combined blob no longer is.
    if (!options.split && image.kind === 'kernel' && (hasModules || holdsModules(destination)))
      encoded.files.set(`${name}.BTF.base`, encoded.base.bytes);
    await options.addFiles?.(encoded, image);
    const summary = writeImageFiles(encoded.summary, encoded.files, destination);
    options.onProgress?.(1, name);
    return { ...encoded, summary };
  } finally {
    // The workers read through the image's descriptor, so they end first.
    await pool.close();
    image?.close();
  }
}

/** Two files for one module would write the same outputs. The first is kept, and the other reported. */
function withoutNamesakes(paths: readonly string[], failures: { input: string; error: string }[]): string[] {
  const byName = new Map<string, string>();
  for (const path of paths) {
    const first = byName.get(moduleNameOf(path));
    if (first === undefined) byName.set(moduleNameOf(path), path);
    else failures.push({ input: path, error: namesakeText(path, first) });
  }
  return [...byName.values()];
}

/** Adds what comes of the modules to `images` and `failures`. */
async function encodeAll(
  paths: readonly string[],
  kernel: ModulesJob['kernel'],
  options: GenerateOptions,
  destination: OutputPlace,
  { images, failures }: { images: ImageSummary[]; failures: { input: string; error: string }[] },
): Promise<void> {
  const pool = new Pool(Math.min(jobCount(options), paths.length) - 1);
  try {
    const job: ModulesJob = {
      kind: 'modules',
      tickets: newTickets(),
      paths,
      kernel,
      split: options.split,
      companions: companionsFor(options),
      destination,
    };
    const progress = (fraction: number): void => options.onProgress?.(fraction, 'modules');
    const [own, others] = await pool.run<ModuleResult[], ModuleResult[]>(job, () => encodeModules(job, progress));
    const renamed: string[] = [];
    const collect = (results: ModuleResult[], inputs: readonly string[]): void => {
      for (const result of results.sort((left, right) => left.index - right.index)) {
        if ('summary' in result) images.push(result.summary);
        else if ('error' in result) failures.push({ input: inputs[result.index], error: result.error });
        else renamed.push(inputs[result.index]);
      }
    };
    collect([...own, ...others.flat()], paths);
    if (renamed.length > 0) {
      const owners = new Map(images.map(({ name, input }) => [name, input]));
      collect(encodeModules({ ...job, tickets: newTickets(), paths: renamed, owners }), renamed);
    }
    progress(1);
  } finally {
    await pool.close();
  }
}

/** Programs share nothing. Only a store takes several, since in a folder two of one name would meet. */
async function generateEach(options: GenerateOptions): Promise<Summary> {
  const summaries: Summary[] = [];
  for (const [index, input] of options.inputs.entries())
    summaries.push(
      await generate({ ...options, inputs: [input], debugFile: index === 0 ? options.debugFile : undefined }),
    );
  return {
    schema: 1,
    images: summaries.flatMap(({ images }) => images),
    failures: summaries.flatMap(({ failures }) => failures),
  };
}

export async function generate(options: GenerateOptions): Promise<Summary> {
  const [first] = options.inputs;
  const destination = {
    directory: options.outputDirectory,
    force: options.force ?? false,
    isStore: options.store ?? false,
  };
  const kind = isFolder(first) ? 'module' : withElf(first, identify).kind;
  if (options.addFiles !== undefined && kind !== 'kernel') {
    throw new InlinetraceError(
      'usage',
      `--module carries the metadata of a kernel, and ${first} is not one. Name a vmlinux first.`,
    );
  }
  if (kind === 'program' && options.inputs.length > 1) {
    if (options.store) return generateEach(options);
    throw new InlinetraceError(
      'usage',
      `${first} is a program, so no modules can follow it. Give one program at a time.`,
    );
  }
  const alone =
    !isFolder(first) && (kind !== 'module' || options.inputs.length === 1 || options.debugFile !== undefined);
  const failures: { input: string; error: string }[] = [];
  const paths = withoutNamesakes(expandModules(options.inputs.slice(alone ? 1 : 0)), failures);
  const base = options.base === undefined ? null : readBase(options.base);
  let kernel: ModulesJob['kernel'] = base && { btf: base.bytes, file: base.file, release: null };
  const ledger = options.ledger && paths.length > 0 ? new TreeLedger(options.ledger, destination.directory) : null;
  const reusable = (path: string, ...basis: unknown[]): ImageSummary | null => {
    const earlier = ledger?.unchanged(path, basis) ?? null;
    return options.force ? null : earlier;
  };
  const images: ImageSummary[] = [];

  if (alone) {
    const earlier = reusable(first, ...[options.debugFile, options.base].map((path) => path && stampOf(path)));
    const { summary, base: types } = earlier
      ? { summary: earlier, base: null }
      : await encodeFirst(first, base, options, destination, paths.length > 0);
    images.push(summary);
    if (summary.kind === 'kernel') {
      const btf = types?.bytes ?? writtenKernelBase(summary, destination);
      kernel = { btf, file: types?.file ?? first, release: summary.release };
    }
  }
  const basis = ledger && kernel && [crc32(kernel.btf), kernel.btf.length, kernel.release];
  const changed = paths.filter((path) => {
    const earlier = reusable(path, basis);
    // One whose file has another name is checked against its namesakes anew.
    if (earlier?.name !== moduleNameOf(path)) return true;
    images.push(earlier);
    return false;
  });
  if (changed.length > 0) await encodeAll(changed, kernel, options, destination, { images, failures });
  await ledger?.save(images);
  return { schema: 1, images, failures };
}
