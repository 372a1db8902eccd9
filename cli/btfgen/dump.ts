// `btfgen dump`: builds the chain of blobs and streams the last one out.

import { once } from 'node:events';
import { basename, dirname, join, resolve } from 'node:path';
import { InlinetraceError } from '../../src/base/error';
import { Btf } from '../../src/btf/btf';
import { dumpBtf } from '../../src/btf/dump';
import { isElfFile } from '../../src/catalog/metadata-folder';
import type { ElfFile } from '../../src/elf/elf-file';
import { sectionContents, withElf } from '../../src/host/elf-source';
import { readBytes } from '../../src/host/files';

export interface DumpFlags {
  readonly baseBtf?: readonly string[];
  readonly section?: string;
  readonly json?: boolean;
}

const KERNEL_BTF = '/sys/kernel/btf';
const CHUNK_LENGTH = 1 << 16;

function sectionBlob(elf: ElfFile, name: string, parent: Btf | null): Btf {
  const section = elf.section(name);
  if (section === null) {
    throw new InlinetraceError(
      'not-found',
      `${elf.name} has no ${name} section. Dump a file that btfgen wrote instead.`,
    );
  }
  // An out-of-tree module stands on its own distilled base, whatever the kernel is.
  const base = name === '.BTF' && elf.section('.BTF.base') !== null ? sectionBlob(elf, '.BTF.base', null) : parent;
  return new Btf(sectionContents(elf, section), `${elf.name} (${name})`, base);
}

function load(path: string, parent: Btf | null, section = '.BTF'): Btf {
  if (isElfFile(path)) return withElf(path, (elf) => sectionBlob(elf, section, parent));
  return new Btf(readBytes(path), path, parent);
}

/** Only in sysfs does a file's name say what it is split on. */
function parentsInSysfs(path: string): string[] {
  const name = basename(path);
  if (dirname(resolve(path)) !== KERNEL_BTF || name === 'vmlinux') return [];
  const parent = join(KERNEL_BTF, name.endsWith('.inline') ? name.slice(0, -'.inline'.length) : 'vmlinux');
  return [...parentsInSysfs(parent), parent];
}

export async function runDump(path: string, flags: DumpFlags): Promise<void> {
  let parent: Btf | null = null;
  for (const parentPath of flags.baseBtf ?? parentsInSysfs(path)) parent = load(parentPath, parent);
  let chunk = '';
  for (const piece of dumpBtf(load(path, parent, flags.section), flags.json ? 'json' : 'text')) {
    chunk += piece;
    if (chunk.length < CHUNK_LENGTH) continue;
    if (!process.stdout.write(chunk)) await once(process.stdout, 'drain');
    chunk = '';
  }
  process.stdout.write(chunk);
}
