// One executable or library, held open from its check to the end of the run. Probes are attached through the
// descriptor, so the file that was checked is the file that is probed, whatever happens to its path meanwhile.

import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { InlinetraceError } from '../../base/error';
import { codeSections, fileOfImage, fingerprintOf, type ImageFile } from '../../catalog/program/images';
import type { ElfFile } from '../../elf/elf-file';
import { buildIdOf } from '../../elf/notes';
import { requireHostArchitecture } from '../../host/architecture';
import { descriptorOf, openElf } from '../../host/elf-source';
import { statusOf } from '../../host/files';
import { codeMappings, isSameFile, type Mapping, pathToMapped } from '../../host/mappings';
import type { ImageMetadata } from '../../sites/model';
import { HOST_CODE } from '../host-code';
import { uprobeAddon } from './addon';
import { Instructions } from './instructions';

type View = Pick<Mapping, 'task' | 'start' | 'end' | 'offset'>;

function requireMatch(elf: ElfFile, { info }: ImageMetadata, { path, fingerprint }: ImageFile): void {
  if (buildIdOf(elf) !== info.buildId || fingerprintOf(elf) !== fingerprint) {
    throw new InlinetraceError(
      'mismatch',
      `${path} has been rebuilt or changed since its metadata was opened, so the sites are no longer where it says. Start again.`,
    );
  }
  requireHostArchitecture(path, info.architecture);
  if (codeSections(elf).length === 0) {
    throw new InlinetraceError('usage', `${path} is a debug file, and holds no code. Give -x the program itself.`);
  }
}

/** Null where the process's memory cannot be read. */
function bytesIn(memory: number, address: bigint, size: number): Buffer | null {
  const bytes = Buffer.alloc(size);
  try {
    return readSync(memory, bytes, 0, size, address) === size ? bytes : null;
  } catch {
    return null;
  }
}

export class ProbedFile {
  /** Leads to the open file for as long as it is open. */
  readonly handle: string;
  private readonly stamp: string;
  private decoded: Instructions | null = null;

  private constructor(
    readonly file: ImageFile,
    private readonly elf: ElfFile,
    private readonly descriptor: number,
  ) {
    this.handle = `/proc/self/fd/${descriptor}`;
    this.stamp = this.readStamp();
  }

  /** Throws unless the file is the build that the metadata describes. */
  static open(image: ImageMetadata): ProbedFile {
    const file = fileOfImage(image);
    if (file === null) {
      throw new InlinetraceError('usage', `Only the metadata of ${image.info.name} was given. Name its file with -x.`);
    }
    const elf = openElf(file.access);
    try {
      const descriptor = descriptorOf(elf);
      if (descriptor === null) throw new InlinetraceError('usage', `${file.path} is compressed. Unpack it first.`);
      const probed = new ProbedFile(file, elf, descriptor);
      requireMatch(elf, image, file);
      return probed;
    } catch (error) {
      elf.close();
      throw error;
    }
  }

  get instructions(): Instructions {
    this.decoded ??= new Instructions(this.elf);
    return this.decoded;
  }

  /** The offset of an instruction that runs whenever the file is loaded; null if none is known. */
  get startupOffset(): number | null {
    const section = this.elf.section('.init');
    const verdict = section === null ? 'not-code' : this.instructions.judge(section.address);
    return typeof verdict === 'string' || 'what' in verdict ? null : verdict.offset;
  }

  /** Whether the contents may have changed since they were checked. */
  isModified(): boolean {
    return this.readStamp() !== this.stamp;
  }

  /** Whether its path now leads to another file. */
  isReplaced(): boolean {
    return statusOf(this.file.access) !== null && !isSameFile(this.file.access, this.handle);
  }

  mappingsIn(pid: number): Mapping[] {
    return (codeMappings(pid) ?? []).filter((mapping) => isSameFile(pathToMapped(mapping) ?? '', this.handle));
  }

  /**
   * Calls `use` with the places in memory in which probes on the file have to show: those of the process `pid`, or
   * for probes in every process, a mapping of our own. The kernel looks at an instruction only when it first sets the
   * breakpoint, and if that is at a later exec or dlopen, it tells nobody that it has refused.
   */
  async watched<Result>(pid: number | null, use: (views: readonly View[]) => Promise<Result>): Promise<Result> {
    if (pid !== null) return use(this.mappingsIn(pid));
    const size = BigInt(this.elf.source.size);
    const start = uprobeAddon().mapFile(this.descriptor, size);
    try {
      return await use([{ task: '/proc/self', start, end: start + size, offset: 0n }]);
    } finally {
      uprobeAddon().unmapFile(start, size);
    }
  }

  /** Those of the offsets at which a view still shows the file's own bytes, and so no breakpoint. */
  unpatched(views: readonly View[], offsets: readonly number[]): Set<number> {
    const unpatched = new Set<number>();
    for (const { task, start, end, offset: first } of views) {
      let memory: number;
      try {
        memory = openSync(`${task}/mem`, 'r');
      } catch {
        continue;
      }
      try {
        for (const offset of offsets) {
          const address = start + BigInt(offset) - first;
          if (address < start || address >= end) continue;
          const original = this.elf.readRange('code', offset, HOST_CODE.shortestInstruction);
          if (bytesIn(memory, address, original.length)?.equals(original)) unpatched.add(offset);
        }
      } finally {
        closeSync(memory);
      }
    }
    return unpatched;
  }

  close(): void {
    this.elf.close();
  }

  private readStamp(): string {
    const { size, mtimeNs } = fstatSync(this.descriptor, { bigint: true });
    return `${size} ${mtimeNs}`;
  }
}
