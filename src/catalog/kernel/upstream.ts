// Opens inline BTF that has no `.sites`, as Linux 7.4 builds and publishes it, and joins it with the kernel's symbols.

import { join } from 'node:path';
import { InlinetraceError } from '../../base/error';
import { compareText } from '../../base/text';
import type { Btf } from '../../btf/btf';
import { Kind } from '../../btf/kinds';
import { tryReadText } from '../../host/files';
import { type KernelSymbol, parseKallsyms } from '../../host/kallsyms';
import type { CodeSection, ImageMetadata, SourceFunction } from '../../sites/model';
import { openPlainImage, type TextSymbol } from '../../sites/plain-image';
import { diskFolder, type MetadataFolder } from '../metadata-folder';
import { KERNEL, readBlob } from '../open-image';
import type { Machine } from '../options';

export const SYSFS_BTF = 'sys/kernel/btf';
/** kallsyms gives only run-time addresses, which no output may show. Nearly every kernel is linked at these. */
const USUAL_LINK_BASE = { 'x86-64': 0xffffffff81000000n, arm64: 0xffff800080000000n };
const SECTION_BOUNDS = [
  ['.text', '_stext', '_etext'],
  ['.init.text', '_sinittext', '_einittext'],
];
/** Labels that share a function's address and must not pass for its name. */
const LABEL = /^_[se]?(?:init)?text$|^__\w+_(?:start|end)$|^__(?:start|stop|end)_|^\$|^\.L/;

function startsWith(whole: Uint8Array | Uint32Array, part: Uint8Array | Uint32Array): boolean {
  const bytes = (view: Uint8Array | Uint32Array): Buffer => Buffer.from(view.buffer, view.byteOffset, view.byteLength);
  return bytes(whole).subarray(0, part.byteLength).equals(bytes(part));
}

/** Whether the running kernel publishes these types under that name. BTF has no build ID, so this has to do. */
function isPublished(blob: Btf, name: string, machine: Machine): boolean {
  const folder = diskFolder(join(machine.root, SYSFS_BTF));
  if (!folder?.files.has(name)) return false;
  if (blob.file === folder.label(name)) return true;
  const published = readBlob(folder, name, blob.parent);
  return startsWith(blob.words, published.words) && startsWith(blob.strings, published.strings);
}

/** The files of `name`, as sysfs or as the kernel's build calls them. Without `inline`, `types` may be combined. */
export function upstreamFiles(folder: MetadataFolder, name: string): { types: string; inline: string | null } {
  const types = folder.files.has(`${name}.inline`) ? name : `${name}.BTF`;
  return { types, inline: folder.files.has(`${types}.inline`) ? `${types}.inline` : null };
}

export function hasInlineSites(blob: Btf): boolean {
  return blob.ownIds(Kind.LOCSEC).length > 0;
}

const symbolTables = new WeakMap<Machine, Map<string | null, KernelSymbol[]>>();

/** Read once for the kernel and all its modules. Empty when the addresses are hidden. */
function runningSymbols(machine: Machine, module: string | null): KernelSymbol[] {
  let table = symbolTables.get(machine);
  if (table === undefined) {
    table = new Map();
    for (const symbol of parseKallsyms(tryReadText(join(machine.root, 'proc/kallsyms')) ?? '')) {
      const symbols = table.get(symbol.module) ?? [];
      if (symbol.address !== 0n) symbols.push(symbol);
      table.set(symbol.module, symbols);
    }
    symbolTables.set(machine, table);
  }
  return table.get(module) ?? [];
}

function textSymbols(symbols: readonly KernelSymbol[], sections: readonly CodeSection[]): TextSymbol[] {
  const placed: TextSymbol[] = [];
  for (const { name, type, address } of symbols) {
    if (!'tTwW'.includes(type) || LABEL.test(name)) continue;
    const section = sections.find((each) => address >= each.address && address - each.address < each.size);
    if (section !== undefined) placed.push({ name, section: section.name, offset: Number(address - section.address) });
  }
  return placed.sort((left, right) => left.offset - right.offset);
}

function kernelSections(symbols: readonly KernelSymbol[]): CodeSection[] {
  return SECTION_BOUNDS.flatMap(([name, ...bounds]) => {
    const [start, end] = bounds.map((bound) => symbols.find((symbol) => symbol.name === bound)?.address);
    return start === undefined || end === undefined ? [] : [{ name, address: start, size: Number(end - start) }];
  });
}

/** `folder` may hold a System.map, as a build tree does, for when the kernel is not the one that runs. */
export function openUpstreamKernel(types: Btf, folder: string, machine: Machine, live: boolean): ImageMetadata {
  const isRunning = isPublished(types.chain()[0], KERNEL, machine);
  let symbols = isRunning ? runningSymbols(machine, null) : [];
  if (live && !isRunning) {
    throw new InlinetraceError(
      'mismatch',
      `${types.file} has no .sites beside it and does not build on the running kernel's BTF, so nothing shows that ` +
        `it is for this kernel. Run btfgen --split on the vmlinux of ${machine.release}.`,
    );
  }
  if (live && symbols.length === 0) {
    throw new InlinetraceError(
      'permission',
      'BTF alone needs the addresses in /proc/kallsyms, which are hidden. Run as root, with kernel.kptr_restrict below 2.',
    );
  }
  if (symbols.length === 0) {
    const map = isRunning ? join(machine.root, `boot/System.map-${machine.release}`) : join(folder, 'System.map');
    symbols = parseKallsyms(tryReadText(map) ?? '');
  }
  const architecture = types.idsNamed('user_fpsimd_state').length > 0 ? 'arm64' : 'x86-64';
  const linkBase = USUAL_LINK_BASE[architecture];
  const found = kernelSections(symbols);
  const text = symbols.find(({ name }) => name === '_text')?.address ?? found[0]?.address;
  const sections = found.map((section) => ({ ...section, address: section.address - text + linkBase }));
  return openPlainImage({
    info: {
      name: KERNEL,
      kind: 'kernel',
      architecture,
      buildId: isRunning ? machine.buildId : null,
      release: isRunning ? machine.release : null,
      linkBase,
      sections: found.length > 0 ? sections : [{ name: '.text', address: linkBase, size: 0 }],
    },
    types,
    symbols: found.length > 0 ? textSymbols(symbols, found) : null,
  });
}

/** Sizes are not published, so each section is taken to reach up to the next. Init sections have been freed. */
function loadedSections(name: string, machine: Machine): CodeSection[] {
  const folder = diskFolder(join(machine.root, 'sys/module', name, 'sections'));
  const starts = [...(folder?.files ?? [])].flatMap((section) => {
    const text = tryReadText(folder?.label(section) ?? '')?.trim() ?? '';
    const isKept = /\.text\b/.test(section) && !section.startsWith('.init') && /^0x0*[1-9a-f][0-9a-f]*$/.test(text);
    return isKept ? [{ name: section, address: BigInt(text) }] : [];
  });
  starts.sort((left, right) => Number(left.address - right.address) || compareText(left.name, right.name));
  return starts.map((section, index) => ({
    ...section,
    size: index + 1 < starts.length ? Number(starts[index + 1].address - section.address) : 2 ** 31,
  }));
}

/** Null if the folder has no inline BTF of that module, or has it for another build than the one that is loaded. */
export function openUpstreamModule(
  folder: MetadataFolder,
  name: string,
  kernel: ImageMetadata,
  loadedIn: Machine | null,
): ImageMetadata | null {
  const files = upstreamFiles(folder, name);
  if (files.inline === null) return null;
  const distilled = `${files.types}.base`;
  const bottom = folder.files.has(distilled) ? readBlob(folder, distilled, null) : kernel.types.chain()[0];
  const own = readBlob(folder, files.types, bottom);
  if (loadedIn !== null && !isPublished(own, name, loadedIn)) return null;
  const sections = loadedIn === null ? [] : loadedSections(name, loadedIn);
  const symbols = loadedIn === null ? [] : textSymbols(runningSymbols(loadedIn, name), sections);
  const identify = (functionName: string): SourceFunction | undefined => {
    const [only, ...others] = kernel.functionsNamed(functionName);
    return others.length === 0 && only?.declared?.file.endsWith('.h') ? only : undefined;
  };
  return openPlainImage({
    info: {
      ...kernel.info,
      name,
      kind: 'module',
      buildId: loadedIn?.moduleBuildId(name) ?? null,
      linkBase: 0n,
      sections: sections.map((section) => ({ ...section, address: 0n })),
    },
    types: readBlob(folder, files.inline, own),
    symbols: symbols.length > 0 ? symbols : null,
    identify,
  });
}
