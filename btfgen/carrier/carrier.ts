// Builds the carrier: an ordinary module, made by the kernel's own build system, that holds vmlinux's metadata.

import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { errnoOf, fileError, InlinetraceError } from '../../src/base/error';
import { HOST_ARCHITECTURE } from '../../src/host/architecture';
import { CARRIER_MODULE, carrierSection } from '../../src/host/carrier-names';
import { compress } from '../../src/host/compression';
import { readBytes, writeAtomically } from '../../src/host/files';
import { configures, findKernelHeaders } from './headers';

export interface CarrierRequest {
  /** `vmlinux.BTF`, `vmlinux.BTF.inline`, `vmlinux.sites` and its companions, by those names. */
  readonly files: ReadonlyMap<string, Uint8Array>;
  /** A kernel that has BTF serves the base itself, so the carrier leaves it out. */
  readonly kernelHasBtf: boolean;
  readonly release: string | null;
  readonly kdir?: string;
  readonly compress: 'xz' | 'zstd' | 'gzip' | 'none';
}

// Relative to dist/btfgen/carrier/, where this file runs.
const SOURCE = join(__dirname, '../../../btfgen/carrier/serve.c');
const SUFFIXES = { xz: '.xz', zstd: '.zst', gzip: '.gz', none: '' };
/** All else is withheld: when a kernel build runs btfgen, the variables that it exports would derail the inner make. */
const PASSED_VARIABLES = ['PATH', 'HOME', 'TMPDIR', 'LD_LIBRARY_PATH', 'ARCH', 'CROSS_COMPILE', 'LLVM', 'LLVM_IAS'];

/** Each file gets a section of its own, so that it can be read from the module's file as well. */
function payloadSource(folder: string, names: readonly string[]): string {
  const contents = names.map(
    (name, index) => `.section ${carrierSection(name)}, "a"
.balign 8
.Lstart${index}: .incbin "${join(folder, name)}"
.Lend${index}:
.section .rodata
.Lname${index}: .asciz "${name}"
`,
  );
  const table = names.map((_, index) => `.quad .Lname${index}, .Lstart${index}, .Lend${index}\n`);
  return `${contents.join('')}.balign 8\n.globl carried_files\ncarried_files:\n${table.join('')}.quad 0, 0, 0\n`;
}

function failure(error: Error, output: string): InlinetraceError {
  if (errnoOf(error) === 'ENOENT') {
    return new InlinetraceError('not-found', 'The module is built with make, which is missing. Install make and gcc.');
  }
  const lastLines = output.trim().split('\n').slice(-12).join('\n');
  return new InlinetraceError(
    'io',
    `The module did not build. Check that the headers are complete and their compiler is installed.\n${lastLines}`,
  );
}

function make(words: readonly string[]): Promise<void> {
  const env = Object.fromEntries(PASSED_VARIABLES.map((name) => [name, process.env[name]]));
  return new Promise((resolve, reject) => {
    execFile('make', words, { env }, (error, _, stderr) =>
      error === null ? resolve() : reject(failure(error, stderr)),
    );
  });
}

function toolchainOf(headers: string): string[] {
  if (process.env.LLVM !== undefined || !configures(headers, 'CC_IS_CLANG')) return [];
  return configures(headers, 'LD_IS_LLD') ? ['LLVM=1'] : ['CC=clang'];
}

/** Kbuild takes the machine that it runs on for the target, unless it is told. */
function crossSettings(headers: string): string[] {
  const isArm64 = configures(headers, 'ARM64');
  if (HOST_ARCHITECTURE === (isArm64 ? 'arm64' : 'x86-64')) return [];
  const prefix = process.env.CROSS_COMPILE ?? `${isArm64 ? 'aarch64' : 'x86_64'}-linux-gnu-`;
  return [`ARCH=${isArm64 ? 'arm64' : 'x86'}`, `CROSS_COMPILE=${prefix}`];
}

function makeScratchFolder(): string {
  // kbuild cannot cope with spaces and the like in the path of a module's folder.
  const parent = /^\/[\w./+-]*$/.test(tmpdir()) ? tmpdir() : '/tmp';
  try {
    return mkdtempSync(join(parent, 'inlinetrace-carrier-'));
  } catch (error) {
    throw fileError(`create a folder in ${parent}`, error);
  }
}

/** The module's file name and bytes, which are the same on every run. */
export async function buildCarrier(request: CarrierRequest): Promise<{ name: string; bytes: Uint8Array }> {
  const headers = findKernelHeaders(request.release, request.kdir);
  const carried = [...request.files].filter(([name]) => !(request.kernelHasBtf && name === 'vmlinux.BTF'));
  const folder = makeScratchFolder();
  try {
    const sources: [string, Uint8Array | string][] = [
      ...carried,
      ['serve.c', readBytes(SOURCE)],
      ['payload.S', payloadSource(folder, carried.map(([name]) => name).sort())],
      ['Kbuild', `obj-m := ${CARRIER_MODULE}.o\n${CARRIER_MODULE}-y := serve.o payload.o\n`],
    ];
    writeAtomically(new Map(sources.map(([name, contents]) => [join(folder, name), contents])));
    // Debug information would record the scratch folder's name, and BTF of the module's own would need pahole.
    const plain = ['CONFIG_DEBUG_INFO=', 'CONFIG_DEBUG_INFO_BTF_MODULES=', `KCFLAGS=-ffile-prefix-map=${folder}/=`];
    await make([
      '-s',
      '-C',
      headers,
      `M=${folder}`,
      ...plain,
      ...toolchainOf(headers),
      ...crossSettings(headers),
      'modules',
    ]);
    const name = `${CARRIER_MODULE}.ko`;
    const bytes = readBytes(join(folder, name));
    const format = request.compress;
    return { name: name + SUFFIXES[format], bytes: format === 'none' ? bytes : compress(format, bytes) };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
