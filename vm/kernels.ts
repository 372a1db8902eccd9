// The kernels that the VM boots: Debian's cloud kernels, unpacked into the cache and never installed, or a user's own.
// Debian retires point releases, so the current one is looked up at the first use and then kept.

import {
  appendFileSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { InlinetraceError } from '../src/base/error';
import { readBytes } from '../src/host/files';
import { CACHE_ROOT, cached } from './cache';
import { bindToLibraries, newerCompiler } from './newer-programs';
import { type Archive, needPackages, withArchive, withSuites } from './packages';
import { DEFAULT_PLATFORM, PLATFORMS, type PlatformName } from './platforms';
import { runTool } from './tools';

interface Origin {
  readonly metapackage: string;
  /** Where it is, if not in Debian 12. */
  readonly suites?: readonly string[];
}

const ORIGINS = {
  // bullseye-security still lists later point releases, but their files are gone.
  '5.10': { metapackage: 'linux-image-cloud', suites: ['bullseye'] },
  '6.1': { metapackage: 'linux-image-cloud' },
  '6.12': { metapackage: 'linux-image-6.12-cloud' },
  '7.x': { metapackage: 'linux-image-cloud', suites: ['trixie-backports'] },
} as const;

export type Series = keyof typeof ORIGINS;
export const ALL_SERIES = Object.keys(ORIGINS) as readonly Series[];

/** `npm run test:kernels` sets the variable, so that the same tests boot, compile and generate for another kernel. */
export const DEFAULT_SERIES = (process.env.INLINETRACE_VM_KERNEL ?? '6.12') as Series;

export interface BootableKernel {
  readonly platform: PlatformName;
  /** As `uname -r` prints it. */
  readonly release: string;
  /** The bzImage, or arm64's Image. */
  readonly image: string;
  /** What belongs at /lib/modules/RELEASE. */
  readonly modules: string | null;
}

export interface DebianKernel extends BootableKernel {
  readonly series: Series;
  readonly modules: string;
  readonly config: string;
  /** The unpacked debug package, which holds the next two. */
  readonly debugRoot: string;
  /** With DWARF. */
  readonly vmlinux: string;
  /** The tree of modules with DWARF. */
  readonly debugModules: string;
}

function withArchiveOf(series: Series, platform: PlatformName, work: (archive: Archive) => void): void {
  const { suites }: Origin = ORIGINS[series];
  if (suites === undefined && platform === 'x86-64') withArchive(work);
  else withSuites(suites ?? ['bookworm', 'bookworm-security'], work, PLATFORMS[platform].debian);
}

/** Unpacks boot/vmlinuz-RELEASE, boot/config-RELEASE and lib/modules/RELEASE. */
function unpackImage(archive: Archive, series: Series, release: string, directory: string): void {
  if (series !== '7.x') {
    archive.unpack([`linux-image-${release}-unsigned`], directory);
    return;
  }
  // Debian now has three packages for these, and leaves it to their scripts to fill /boot.
  archive.unpack(
    ['base', 'binary-unsigned', 'modules'].map((part) => `linux-${part}-${release}`),
    directory,
  );
  renameSync(join(directory, 'usr/lib'), join(directory, 'lib'));
  mkdirSync(join(directory, 'boot'));
  const modules = join(directory, 'lib/modules', release);
  renameSync(join(modules, 'vmlinuz.unsigned'), join(directory, 'boot', `vmlinuz-${release}`));
  copyFileSync(join(modules, 'config'), join(directory, 'boot', `config-${release}`));
}

function cacheEntry(series: Series, platform: PlatformName): string {
  return platform === 'x86-64' ? `kernels/${series}` : `kernels/${series}-${platform}`;
}

export function debianKernel(series: Series = DEFAULT_SERIES, platform: PlatformName = DEFAULT_PLATFORM): DebianKernel {
  if (!ALL_SERIES.includes(series)) {
    throw new InlinetraceError('usage', `There is no test kernel ${series}. Choose ${ALL_SERIES.join(', ')}.`);
  }
  const root = cached(cacheEntry(series, platform), (directory) => {
    needPackages(['kmod']);
    withArchiveOf(series, platform, (archive) => {
      const metapackage = `${ORIGINS[series].metapackage}-${PLATFORMS[platform].debian}-dbg`;
      const [debugPackage] = archive.dependencies(metapackage, /^linux-image-.*-dbg$/);
      const release = debugPackage.replace(/^linux-image-|-dbg$/g, '');
      unpackImage(archive, series, release, directory);
      runTool('mkdir', ['-p', join(directory, 'debug')]);
      archive.unpack([debugPackage], join(directory, 'debug'));
      runTool('depmod', ['-b', directory, release]);
      writeFileSync(join(directory, 'release'), release);
    });
  });
  const release = readFileSync(join(root, 'release'), 'utf8');
  const debugRoot = join(root, 'debug');
  return {
    platform,
    series,
    release,
    image: join(root, 'boot', `vmlinuz-${release}`),
    config: join(root, 'boot', `config-${release}`),
    modules: join(root, 'lib/modules', release),
    debugRoot,
    vmlinux: join(debugRoot, 'usr/lib/debug/boot', `vmlinux-${release}`),
    debugModules: join(debugRoot, 'usr/lib/debug/lib/modules', release),
  };
}

/** Drops a cached kernel, so that the next use fetches Debian's current point release. */
export function forgetKernel(series: Series, platform: PlatformName): void {
  rmSync(join(CACHE_ROOT, cacheEntry(series, platform)), { recursive: true, force: true });
}

function useCompiler(headers: string, command: readonly string[]): void {
  appendFileSync(join(headers, '.kernelvariables'), `CC = ${command.join(' ')}\n`);
}

/** Makes Debian 13's `headers` work on Debian 12. They are unpacked in `directory`, which will become `root`. */
function adaptNewerHeaders(headers: string, directory: string, root: string): void {
  const files = runTool('find', [join(directory, 'usr/lib'), '-type', 'f', '-executable'])
    .trim()
    .split('\n');
  const programs = files.filter((file) => readBytes(file).toString('latin1', 0, 4) === '\x7fELF');
  withSuites(['trixie'], (archive) => archive.unpack(archive.closure(['libelf1t64']), directory));
  bindToLibraries(programs, root);
  useCompiler(headers, newerCompiler('gcc', '14', 'trixie'));
  // Without it, Kbuild does not run pahole, which is too old here.
  rmSync(join(headers, 'vmlinux'));
}

/** The folder that `make -C` takes to build a module for this kernel. */
export function kernelHeaders(kernel: DebianKernel): string {
  const name = `linux-headers-${kernel.release}`;
  const entry = `headers/${kernel.release}`;
  const root = cached(entry, (directory) => {
    let tools: string[] = [];
    withArchiveOf(kernel.series, kernel.platform, (archive) => {
      archive.unpack([name, ...archive.dependencies(name, /^linux-headers-.*-common/)], directory);
      tools = archive.dependencies(name, /^linux-kbuild-/);
    });
    // Kbuild's own programs run on the host.
    withArchiveOf(kernel.series, 'x86-64', (archive) => archive.unpack(tools, directory));
    const headers = join(directory, 'usr/src', name);
    if (kernel.series === '5.10') useCompiler(headers, ['gcc']);
    if (kernel.series === '7.x') adaptNewerHeaders(headers, directory, join(CACHE_ROOT, entry));
    // Debian's makefile names the common headers by the place where they would be installed.
    const makefile = join(headers, 'Makefile');
    const sources = join(CACHE_ROOT, entry, 'usr/src/');
    writeFileSync(makefile, readFileSync(makefile, 'utf8').replaceAll('/usr/src/', sources));
  });
  needPackages(['make', 'gcc', 'libelf1', 'libssl3', 'pahole', ...PLATFORMS[kernel.platform].compilerPackages]);
  return join(root, 'usr/src', name);
}

// The x86 boot protocol's setup header (Documentation/arch/x86/boot.rst).
const MAGIC_OFFSET = 0x202;
const VERSION_POINTER_OFFSET = 0x20e;
const SETUP_OFFSET = 0x200;

/** A user's bzImage. `modules` is its lib/modules/RELEASE folder, after depmod. */
export function ownKernel(image: string, modules: string | null = null): BootableKernel {
  const bytes = readBytes(image);
  if (bytes.length < 0x1000 || bytes.toString('latin1', MAGIC_OFFSET, MAGIC_OFFSET + 4) !== 'HdrS') {
    throw new InlinetraceError('usage', `${image} is not a bzImage. Name arch/x86/boot/bzImage or a vmlinuz file.`);
  }
  const version = SETUP_OFFSET + bytes.readUInt16LE(VERSION_POINTER_OFFSET);
  const [release] = bytes.toString('latin1', version, version + 128).split(/[ \0]/);
  if (modules !== null && !(existsSync(modules) && readdirSync(modules).includes('modules.dep'))) {
    throw new InlinetraceError('usage', `${modules} has no modules.dep. Name the installed lib/modules/${release}.`);
  }
  return { platform: 'x86-64', release, image: resolve(image), modules: modules === null ? null : resolve(modules) };
}
