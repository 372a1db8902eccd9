// The two kinds of work that threads share: the units of one image, and whole modules. The main thread does its part too.

import { InlinetraceError } from '../src/base/error';
import { Btf } from '../src/btf/btf';
import type { CompanionName } from '../src/sites/companion-names';
import { encodeImage, planBtf } from './encode/image-encoder';
import type { ImageData } from './image/image-data';
import { openImage } from './image/open-image';
import { moduleNameOf, namesakeText } from './inputs';
import { type OutputPlace, writeImageFiles } from './output';
import { Scanner } from './scan/scanner';
import type { ImageSummary } from './summary';

/** In shared memory: the number of the next item that no thread has taken. */
export type Tickets = Int32Array;

export interface UnitsJob {
  readonly kind: 'units';
  readonly tickets: Tickets;
  readonly data: ImageData;
  readonly companions: readonly CompanionName[];
}

export interface ModulesJob {
  readonly kind: 'modules';
  readonly tickets: Tickets;
  readonly paths: readonly string[];
  readonly kernel: { readonly btf: Uint8Array; readonly file: string; readonly release: string | null } | null;
  readonly split: boolean;
  readonly companions: readonly CompanionName[];
  readonly destination: OutputPlace;
  /**
   * The input that each module name's files come from. Threads cannot share it, so without it a module whose file has
   * another name is put off: it might write over the files of a namesake.
   */
  readonly owners?: Map<string, string>;
}

export type ModuleResult = { readonly index: number } & (
  | { readonly summary: ImageSummary }
  | { readonly error: string }
  | { readonly putOff: true }
);

export function newTickets(): Tickets {
  return new Int32Array(new SharedArrayBuffer(4));
}

/** Makes every thread stop after its current item. */
export function cancel(tickets: Tickets): void {
  Atomics.store(tickets, 0, 1 << 30);
}

function* take(tickets: Tickets, count: number): Generator<number> {
  for (let index = Atomics.add(tickets, 0, 1); index < count; index = Atomics.add(tickets, 0, 1)) yield index;
}

export function scannerFor(job: UnitsJob, kernel: Btf | null = null): Scanner {
  return new Scanner(job.data, undefined, job.companions, kernel);
}

export function scanUnits(job: UnitsJob, scanner = scannerFor(job), onProgress?: (fraction: number) => void): Scanner {
  const { unitStarts } = job.data.dwarf;
  for (const unit of take(job.tickets, scanner.dwarf.unitCount)) {
    onProgress?.(unitStarts[unit] / unitStarts[unitStarts.length - 1]);
    scanner.scanUnit(unit);
  }
  return scanner;
}

function encodeModule(path: string, job: ModulesJob, kernel: Btf | null): ImageSummary | null {
  const image = openImage(path, { shared: false });
  try {
    if (image.kind !== 'module') {
      throw new InlinetraceError(
        'usage',
        `${path} is not a kernel module. Only the first file may be a kernel or a program.`,
      );
    }
    const release = job.kernel?.release;
    if (release && image.release !== null && image.release !== release) {
      throw new InlinetraceError(
        'mismatch',
        `${path} was built for kernel ${image.release}, not ${release}. Give it with its own kernel.`,
      );
    }
    if (job.owners === undefined && image.name !== moduleNameOf(path)) return null;
    const owner = job.owners?.get(image.name);
    if (owner !== undefined) throw new InlinetraceError('usage', namesakeText(path, owner));
    const plan = planBtf(image, kernel);
    const units: UnitsJob = { kind: 'units', tickets: newTickets(), data: image.data, companions: job.companions };
    const scanner = scanUnits(units, scannerFor(units, kernel));
    const { files, summary } = encodeImage(image, scanner, [], plan, job.split);
    const written = writeImageFiles(summary, files, job.destination);
    job.owners?.set(image.name, path);
    return written;
  } finally {
    image.close();
  }
}

/** One module is in memory at a time, and a bad one does not stop the others. */
export function encodeModules(job: ModulesJob, onProgress?: (fraction: number) => void): ModuleResult[] {
  const kernel = job.kernel && new Btf(job.kernel.btf, job.kernel.file);
  const results: ModuleResult[] = [];
  for (const index of take(job.tickets, job.paths.length)) {
    onProgress?.(index / job.paths.length);
    try {
      const summary = encodeModule(job.paths[index], job, kernel);
      results.push(summary === null ? { index, putOff: true } : { index, summary });
    } catch (error) {
      if (!(error instanceof InlinetraceError)) throw error;
      results.push({ index, error: error.message });
    }
  }
  return results;
}
