// Which files a command will load. The rules of ld.so(8) are followed here, since even `ld.so --list` maps, and can
// run, what the program names.

import { spawnSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { machine } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { InlinetraceError } from '../base/error';
import { type Linking, linkingOf } from '../elf/dynamic';
import { isElf } from '../elf/elf-file';
import { withElf } from './elf-source';
import { namesIn, readHead, statusOf, tryReadText } from './files';
import { isSameFile } from './mappings';

/** What execvp searches when PATH is not set. */
const DEFAULT_PATH = '/bin:/usr/bin';
/** The kernel's limits for `#!`. */
const SCRIPT_HEAD_BYTES = 256;
const MAX_INTERPRETERS = 4;
const TOOL_MILLISECONDS = 30_000;
/** The subfolders that glibc prefers, best first. Each needs its flags of /proc/cpuinfo, and those of the ones after it. */
const CPU_LEVELS = [
  ['x86-64-v4', 'avx512f avx512bw avx512cd avx512dq avx512vl'],
  ['x86-64-v3', 'avx avx2 bmi1 bmi2 f16c fma abm movbe xsave'],
  ['x86-64-v2', 'cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3'],
];

function isRunnable(path: string): boolean {
  const status = statusOf(path);
  return status?.isFile() === true && (status.mode & 0o111n) !== 0n;
}

/** The file that exec would take for the word, or null. */
export function findCommand(word: string): string | null {
  const paths = word.includes('/')
    ? [word]
    : (process.env.PATH ?? DEFAULT_PATH).split(':').map((folder) => join(folder, word));
  return paths.find(isRunnable) ?? null;
}

/** The ELF file that runs for a command, which for a script is its interpreter. Null if that is not clear. */
export function executableOf(word: string): string | null {
  let path = findCommand(word);
  try {
    for (let depth = 0; path !== null && depth <= MAX_INTERPRETERS; depth++) {
      const head = readHead(path, SCRIPT_HEAD_BYTES);
      if (isElf(head)) return path;
      const interpreter = /^#![ \t]*(?:\S*\/env[ \t]+(?=[^-\s]))?(\S+)/.exec(head.toString())?.[1];
      path = interpreter === undefined ? null : findCommand(interpreter);
    }
  } catch (error) {
    if (!(error instanceof InlinetraceError)) throw error;
  }
  return null;
}

interface Loaded extends Linking {
  readonly path: string;
  readonly machine: number;
  /** The file that first needed it. */
  readonly parent: Loaded | null;
}

/** Null for what a linker would pass over too: no file, or no 64-bit ELF file for the parent's machine. */
function load(path: string, parent: Loaded | null): Loaded | null {
  try {
    if (!statusOf(path)?.isFile() || !isElf(readHead(path, 4))) return null;
    const file = withElf(path, (elf) => ({ ...linkingOf(elf), path, machine: elf.machine, parent }));
    return parent === null || file.machine === parent.machine ? file : null;
  } catch (error) {
    if (error instanceof InlinetraceError) return null;
    throw error;
  }
}

function cpuLevels(): string[] {
  const flags = /^flags\s*: (.*)/m.exec(tryReadText('/proc/cpuinfo') ?? '')?.[1].split(' ') ?? [];
  const lacking = CPU_LEVELS.findLastIndex(([, needed]) => !needed.split(' ').every((flag) => flags.includes(flag)));
  return CPU_LEVELS.slice(lacking + 1).map(([level]) => level);
}

/** The linker's cache, with each library's best build for this CPU first. ldconfig is the system's, and only prints. */
function cachedLibraries(levels: readonly string[]): { name: string; path: string }[] {
  const { stdout } = spawnSync('/sbin/ldconfig', ['-p'], { encoding: 'utf8', timeout: TOOL_MILLISECONDS });
  const rows = [...(stdout ?? '').matchAll(/^\t(\S+) \([^)]*?64[^)]*?(?:hwcap: "(.*?)"[^)]*)?\) => (\/.*)$/gm)];
  return [...levels, undefined].flatMap((level) =>
    rows.filter((row) => row[2] === level).map(([, name, , path]) => ({ name, path })),
  );
}

/** The libraries that the executable gets at its start, in the linker's order. One that is not found is left out. */
export function startupLibraries(executable: string): string[] {
  // $ORIGIN is where the file really is.
  const main = statusOf(executable) && load(realpathSync(executable), null);
  const linker = main?.interpreter ? load(main.interpreter, main) : null;
  if (!main || !linker) return [];
  const home = dirname(realpathSync(linker.path));
  const musl = /^ld-musl-\w+/.exec(basename(linker.path))?.[0];
  const levels = musl ? [] : cpuLevels();
  const cached = musl ? [] : cachedLibraries(levels);
  const system = musl
    ? (tryReadText(`/etc/${musl}.path`) ?? '/lib:/usr/local/lib:/usr/lib').split(/[:\n]/).filter(Boolean)
    : [home, '/lib64', '/usr/lib64', '/lib', '/usr/lib'];

  const expand = (text: string, owner: Loaded): string => {
    const values = { ORIGIN: dirname(owner.path), LIB: home.replace(/^(\/usr)?\//, ''), PLATFORM: machine() };
    return text.replace(/\$\{?(ORIGIN|LIB|PLATFORM)\b\}?/g, (_, token: keyof typeof values) => values[token]);
  };
  const foldersIn = (list: string | null | undefined, owner: Loaded): string[] =>
    list ? list.split(':').map((folder) => expand(folder, owner) || '.') : [];
  const inherited = (file: Loaded | null): string[] =>
    file ? [...foldersIn(file.rpath ?? (musl && file.runpath), file), ...inherited(file.parent)] : [];
  const given = foldersIn(process.env.LD_LIBRARY_PATH?.replaceAll(';', ':'), main);
  const candidates = (name: string, parent: Loaded): string[] => {
    if (name.includes('/')) return [expand(name, parent)];
    const within = (folder: string): string[] =>
      [...levels.map((level) => `${folder}/glibc-hwcaps/${level}`), folder].map((each) => `${each}/${name}`);
    const before = musl || parent.runpath !== null ? [] : inherited(parent);
    const after = musl ? inherited(parent) : foldersIn(parent.runpath, parent);
    const known = cached.filter((entry) => entry.name === name).map(({ path }) => path);
    return [...[...before, ...given, ...after].flatMap(within), ...known, ...system.flatMap(within)];
  };

  const files = [main];
  const answered = new Set([linker.soname]);
  const preloads = `${process.env.LD_PRELOAD ?? ''} ${tryReadText('/etc/ld.so.preload') ?? ''}`.match(/[^\s:]+/g) ?? [];
  for (const parent of files) {
    for (const name of [...(parent === main ? preloads : []), ...parent.needed]) {
      if (answered.has(name)) continue;
      const file = candidates(name, parent).reduce<Loaded | null>((found, path) => found ?? load(path, parent), null);
      if (file === null) continue;
      answered.add(name).add(file.soname);
      if (![linker, ...files].some(({ path }) => isSameFile(path, file.path))) files.push(file);
    }
  }
  // The folder is resolved, since `..` after a link does not lead where its text does.
  const settle = ({ path }: Loaded): string =>
    path.includes('..') ? join(realpathSync.native(dirname(path)), basename(path)) : path;
  return [...files.slice(1), linker].map(settle);
}

/** What `dlopen` could find by name, in its order. A name's links (libz.so, libz.so.1) are all there. */
export function installedLibraries(): string[] {
  const folders = (process.env.LD_LIBRARY_PATH ?? '').split(/[:;]/).filter((folder) => folder !== '');
  const given = folders.flatMap((folder) => namesIn(folder).map((name) => join(folder, name)));
  return [
    ...given.filter((path) => /\.so(\.|$)/.test(basename(path))),
    ...cachedLibraries(cpuLevels()).map(({ path }) => path),
  ];
}
