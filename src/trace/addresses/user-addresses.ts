// Resolves the addresses of any process: finds the file that was mapped there, and its metadata if the run has any.

import { basename } from 'node:path';
import { framePointer, stackPointer } from '../../arch/registers';
import { InlinetraceError } from '../../base/error';
import { fileOfImage } from '../../catalog/program/images';
import { FrameTable } from '../../dwarf/frames';
import { type ElfFile, isElf } from '../../elf/elf-file';
import { buildIdOf } from '../../elf/notes';
import { HOST_ARCHITECTURE } from '../../host/architecture';
import { withElf } from '../../host/elf-source';
import { readHead, statusOf } from '../../host/files';
import { isSameFile } from '../../host/mappings';
import type { ImageMetadata, Note } from '../../sites/model';
import { HOST_CODE } from '../host-code';
import { FileAddresses } from './file-addresses';
import { type MappedCode, ProcessMaps } from './process-maps';
import { type RangeLookup, type ResolvedCode, UNKNOWN_CODE } from './resolved';

/**
 * Where a function keeps its return address at an instruction: beside the frame pointer, which is how the kernel walks
 * a stack; at the top of the stack or in the link register; or elsewhere. Code without unwind tables (Go's, a JIT's) is taken to be of the first kind.
 */
export type FrameKind = 'linked' | 'top' | 'unlinked';

export interface UserCode {
  readonly code: ResolvedCode;
  readonly frame: FrameKind;
}

const RETURN_ADDRESS_BYTES = 8;

/** A file that has gone or is damaged costs only detail. */
function orNull<Result>(read: () => Result): Result | null {
  try {
    return read();
  } catch (error) {
    if (error instanceof InlinetraceError) return null;
    throw error;
  }
}

/** By offset into the file. */
function frameKinds(elf: ElfFile): ((offset: number) => FrameKind) | null {
  const [unwind, text] = [elf.section('.eh_frame'), elf.section('.text')];
  if (unwind === null || text === null) return null;
  const section = { cursor: elf.cursor(unwind), address: Number(unwind.address) };
  const table = new FrameTable([section], Number(text.address) - text.offset);
  const architecture = HOST_ARCHITECTURE ?? 'x86-64';
  return (offset) => {
    const rule = table.frameAddressAt(offset);
    // There, compilers link the frames that they make, and go on describing them by the stack pointer.
    if (HOST_CODE.hasLinkRegister) return rule?.offset === 0 ? 'top' : 'linked';
    if (rule === null || rule.register === framePointer(architecture)) return 'linked';
    return rule.register === stackPointer(architecture) && rule.offset === RETURN_ADDRESS_BYTES ? 'top' : 'unlinked';
  };
}

class MappedFile {
  private readonly known = new Map<number, UserCode>();
  private kindAt: ReturnType<typeof frameKinds>;

  constructor(
    private readonly name: string,
    private readonly addresses: FileAddresses | null,
  ) {
    this.kindAt = addresses?.read(frameKinds) ?? null;
  }

  at(offset: number): UserCode {
    const place = this.addresses === null ? 0 : offset;
    let found = this.known.get(place);
    if (found === undefined) {
      const frame = orNull(() => this.kindAt?.(offset));
      // A damaged table would be read again for every address.
      if (frame === null) this.kindAt = null;
      found = {
        code: this.addresses?.resolve(offset) ?? { ...UNKNOWN_CODE, module: this.name },
        frame: frame ?? 'linked',
      };
      this.known.set(place, found);
    }
    return found;
  }
}

/** Anybody can map anything, so only a plain ELF file is opened, and never a pipe or an archive. */
function identityOf(path: string): { path: string; inode: bigint; buildId: string | null } | null {
  const status = statusOf(path);
  if (!status?.isFile()) return null;
  return orNull(() =>
    isElf(readHead(path, 4)) ? { path, inode: status.ino, buildId: withElf(path, buildIdOf) } : null,
  );
}

export class UserAddresses {
  readonly maps = new ProcessMaps();
  private readonly byMapping = new WeakMap<MappedCode, MappedFile>();
  private readonly byIdentity = new Map<string, MappedFile>();

  constructor(
    private readonly programs: readonly ImageMetadata[],
    private readonly lookup: RangeLookup,
  ) {}

  /** Null where the process is not known to have had code. Equal places give the same object. */
  resolve(pid: number, address: number, time: number): UserCode | null {
    const mapping = this.maps.mappingAt(pid, address, time);
    if (mapping === null) return null;
    const file = this.byMapping.get(mapping) ?? this.fileOf(mapping, pid);
    this.byMapping.set(mapping, file);
    return file.at(address - mapping.start + mapping.offset);
  }

  notes(): Note[] {
    const text =
      'Processes mapped code faster than could be followed, so some frames in programs are unknown or misplaced.';
    return this.maps.lost > 0 ? [{ code: 'lost-mappings', text }] : [];
  }

  private fileOf(mapping: MappedCode, pid: number): MappedFile {
    const { path, access } = mapping;
    const isFile = /^\/[^/]/.test(path);
    const name = isFile ? basename(path) : path.replace(/^\[(.*)\]$|^\/\//, '$1');
    // Reading Node's symbols would be most of our own work, and would then show in the result.
    if (!isFile || pid === process.pid) return new MappedFile(name, null);
    const status = access === null ? null : statusOf(access);
    const key = `${path} ${mapping.buildId ?? mapping.inode ?? `${status?.dev} ${status?.ino}`}`;
    const file = this.byIdentity.get(key) ?? new MappedFile(name, this.open(mapping, pid, name));
    this.byIdentity.set(key, file);
    return file;
  }

  private open(
    { path, start, end, buildId, inode, access }: MappedCode,
    pid: number,
    name: string,
  ): FileAddresses | null {
    const imageWith = (id: string | null): ImageMetadata | undefined =>
      this.programs.find(({ info }) => id !== null && info.buildId === id);
    const accessOf = (image: ImageMetadata | undefined): string | null => (image && fileOfImage(image)?.access) ?? null;
    const inProc = [`/proc/${pid}/map_files/${start.toString(16)}-${end.toString(16)}`, `/proc/${pid}/root${path}`];
    const isOlder = buildId === null && inode === null;
    for (const way of isOlder ? [access] : [accessOf(imageWith(buildId)), path, ...inProc]) {
      const found = way === null ? null : identityOf(way);
      if (found === null || !(isOlder || (buildId === null ? found.inode === inode : found.buildId === buildId)))
        continue;
      const image =
        imageWith(found.buildId) ?? this.programs.find((each) => isSameFile(accessOf(each) ?? '', found.path));
      return new FileAddresses(found.path, image?.info.name ?? name, image ?? null, this.lookup);
    }
    return null;
  }
}
