// Opens an input file, finds its debug info, and decides what it is.

import { basename } from 'node:path';
import { InlinetraceError } from '../../src/base/error';
import { type ElfFile, EM_AARCH64, EM_X86_64, ET_DYN, ET_EXEC, ET_REL } from '../../src/elf/elf-file';
import { buildIdOf, modinfoOf } from '../../src/elf/notes';
import { findDebugFile, findSupplementaryFile, hasDebugInfo } from '../../src/host/debug-files';
import { openElf } from '../../src/host/elf-source';
import type { Architecture, ImageKind } from '../../src/sites/model';
import { readDwarf } from './dwarf-data';
import type { ImageData } from './image-data';
import { ImageLayout } from './layout';
import { findSplitFiles } from './split-files';

const ARCHITECTURES: Readonly<Record<number, Architecture>> = { [EM_X86_64]: 'x86-64', [EM_AARCH64]: 'arm64' };

const DEBUG_INFO_REMEDIES: Readonly<Record<ImageKind, string>> = {
  kernel:
    'Use the vmlinux of the debug package (linux-image-RELEASE-dbg, -dbgsym or kernel-debuginfo), or of a build with CONFIG_DEBUG_INFO.',
  module: "Use the module from the kernel's debug package or build tree, before it is stripped.",
  program: 'Install its debug package (-dbg, -dbgsym or -debuginfo), or build it with -g.',
};

export interface Identity {
  /** What its output files are called. */
  readonly name: string;
  readonly kind: ImageKind;
}

export interface OpenImage extends Identity {
  readonly data: ImageData;
  readonly buildId: string | null;
  /** From a module's vermagic. A kernel's is in its data. */
  readonly release: string | null;
  readonly ownBtf: Uint8Array | null;
  readonly distilledBtf: Uint8Array | null;
  close(): void;
}

export function identify(elf: ElfFile): Identity {
  const file = basename(elf.name);
  if (elf.type === ET_REL) {
    const declared = modinfoOf(elf).get('name') ?? '';
    // The name becomes part of a path, so it is taken only if it is one that kbuild could have made.
    const name = /^[\w-]+$/.test(declared) ? declared : file.replace(/\.ko(\.(xz|zst|gz|debug))?$/, '');
    return { name: file.includes('.ko') ? name.replaceAll('-', '_') : name, kind: 'module' };
  }
  if (elf.type !== ET_EXEC && elf.type !== ET_DYN) {
    throw new InlinetraceError(
      'unsupported',
      `${elf.name} is an ELF file of type ${elf.type}, not a kernel, module or program.`,
    );
  }
  const has = (name: string): boolean => elf.sections.some((section) => section.name === name);
  return has('.init.text') && has('.init.data') ? { name: 'vmlinux', kind: 'kernel' } : { name: file, kind: 'program' };
}

export interface OpenOptions {
  readonly debugFile?: string | undefined;
  /** Whether worker threads will read the data. */
  readonly shared: boolean;
}

export function openImage(path: string, options: OpenOptions): OpenImage {
  const opened: ElfFile[] = [];
  const open = (file: string): ElfFile => opened[opened.push(openElf(file)) - 1];
  const close = (): void => {
    for (const elf of opened) elf.close();
  };
  try {
    return { ...readImage(open(path), open, options), close };
  } catch (error) {
    close();
    throw error;
  }
}

function openDebugFile(
  elf: ElfFile,
  kind: ImageKind,
  open: (path: string) => ElfFile,
  named: string | undefined,
): ElfFile {
  const path = named ?? (hasDebugInfo(elf) ? null : findDebugFile(elf));
  const debug = path === null ? elf : open(path);
  if (!hasDebugInfo(debug)) {
    throw new InlinetraceError(
      'not-found',
      `${debug.name} has no DWARF debug info (it is stripped: no .debug_info section), and no separate debug file matches it. ${DEBUG_INFO_REMEDIES[kind]}`,
    );
  }
  if (debug !== elf && (buildIdOf(debug) !== buildIdOf(elf) || debug.type !== elf.type)) {
    throw new InlinetraceError(
      'mismatch',
      `${debug.name} (build ID ${buildIdOf(debug)}) is not the debug file of ${elf.name} (build ID ${buildIdOf(elf)}). Use the one from the same build.`,
    );
  }
  return debug;
}

function readImage(
  elf: ElfFile,
  open: (path: string) => ElfFile,
  { debugFile, shared }: OpenOptions,
): Omit<OpenImage, 'close'> {
  const architecture = ARCHITECTURES[elf.machine];
  if (architecture === undefined) {
    throw new InlinetraceError(
      'unsupported',
      `${elf.name} is for ELF machine ${elf.machine}; only x86-64 and arm64 are supported.`,
    );
  }
  const { name, kind } = identify(elf);
  const debug = openDebugFile(elf, kind, open, debugFile);
  const layout = new ImageLayout(elf, kind === 'kernel', shared);
  const debugLayout = debug === elf ? layout : new ImageLayout(debug, kind === 'kernel', shared, layout);
  const sharedFile = findSupplementaryFile(debug);
  // Code is relocated against the module's own symbols; a stripped program has the fuller table in its debug file.
  const richest =
    kind !== 'module' && debugLayout.symbols.entries.length > layout.symbols.entries.length ? debugLayout : layout;
  const contentsOf = (sectionName: string): Uint8Array | null => {
    const holder = [elf, debug].find((file) => file.section(sectionName)?.size);
    const section = holder?.section(sectionName);
    return holder && section ? holder.read(section) : null;
  };
  const dwarf = readDwarf(debugLayout);
  const supplement = sharedFile === null ? null : readDwarf(new ImageLayout(open(sharedFile), false, shared, layout));
  return {
    name,
    kind,
    buildId: buildIdOf(elf),
    release: modinfoOf(elf).get('vermagic')?.split(' ')[0] ?? null,
    ownBtf: contentsOf('.BTF'),
    distilledBtf: contentsOf('.BTF.base'),
    data: {
      path: elf.name,
      kind,
      architecture,
      base: layout.base,
      sections: layout.sections(),
      symbols: richest.symbols,
      symbolAddresses: layout.symbolAddresses,
      importsStart: layout.importsStart,
      dwarf,
      supplement,
      splits: findSplitFiles({ dwarf, supplement, program: elf.name, shared, open }),
    },
  };
}
