// Which files a command will load, found without running it.

import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { InlinetraceError } from '../base/error';
import { isElf } from '../elf/elf-file';
import { withElf } from './elf-source';
import { readHead } from './files';
import { statusOf } from './mappings';

/** What execvp searches when PATH is not set. */
const DEFAULT_PATH = '/bin:/usr/bin';
/** The kernel's limits for `#!`. */
const SCRIPT_HEAD_BYTES = 256;
const MAX_INTERPRETERS = 4;
const TOOL_MILLISECONDS = 30_000;
const PT_DYNAMIC = 2;
const DYNAMIC_ENTRY_BYTES = 16;
/** DT_DEPAUDIT and DT_AUDIT. */
const AUDIT_TAGS = [0x6fff_fefbn, 0x6fff_fefcn];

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

/** The dynamic linker that the executable names. Null for a static one, and for one that cannot be read. */
export function dynamicLinkerOf(executable: string): string | null {
  try {
    return withElf(executable, (elf) => {
      const section = elf.section('.interp');
      return section === null ? null : elf.cursor(section).string();
    });
  } catch (error) {
    if (error instanceof InlinetraceError) return null;
    throw error;
  }
}

/** Whether the executable names an audit library, which the linker runs even under `--list`, or cannot be read. */
function mayRunAuditor(executable: string): boolean {
  try {
    return withElf(executable, (elf) => {
      for (const { offset, fileSize } of elf.segments().filter(({ type }) => type === PT_DYNAMIC)) {
        const entries = elf.readRange('the dynamic segment', offset, fileSize);
        for (let at = 0; at + DYNAMIC_ENTRY_BYTES <= entries.length; at += DYNAMIC_ENTRY_BYTES) {
          if (AUDIT_TAGS.includes(entries.readBigUInt64LE(at))) return true;
        }
      }
      return false;
    });
  } catch (error) {
    if (error instanceof InlinetraceError) return true;
    throw error;
  }
}

function outputOf(program: string, args: readonly string[]): string {
  return spawnSync(program, args, { encoding: 'utf8', stdio: 'pipe', timeout: TOOL_MILLISECONDS }).stdout ?? '';
}

/**
 * The libraries that the executable gets at its start. Only the linker knows its own rules (run paths, hardware
 * capabilities, preloads), so it is asked; with `--list` it runs none of the program's code. `executable` is absolute.
 */
export function startupLibraries(linker: string, executable: string): string[] {
  if (mayRunAuditor(executable)) return [];
  const lines = outputOf(linker, ['--list', executable]).matchAll(/^\t(?:.* => )?(.*\/.*) \(0x[0-9a-f]+\)$/gm);
  return [...lines].map(([, path]) => path);
}

function librariesIn(folder: string): string[] {
  try {
    return readdirSync(folder)
      .filter((name) => /\.so(\.|$)/.test(name))
      .map((name) => join(folder, name));
  } catch {
    return [];
  }
}

/** What `dlopen` could find by name, in its order. A name's links (libz.so, libz.so.1) are all there. */
export function installedLibraries(): string[] {
  const folders = (process.env.LD_LIBRARY_PATH ?? '').split(/[:;]/).filter((folder) => folder !== '');
  const cached = outputOf('/sbin/ldconfig', ['-p']).matchAll(/^\t\S+ \([^)]*64[^)]*\) => (\/.*)$/gm);
  return [...folders.flatMap(librariesIn), ...[...cached].map(([, path]) => path)];
}
