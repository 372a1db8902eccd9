// Gives each source file one spelling and one number, whichever unit names it.
//
// A function is identified by its file, also between a kernel and a module that was built elsewhere. So a kernel's paths
// are made relative to its source tree, and a program's are resolved against the compiler's directory.

import { posix } from 'node:path';
import type { StringInterner } from '../../src/base/interners';
import { Attribute } from '../../src/dwarf/constants';
import type { Entry } from '../../src/dwarf/entry';
import { LineProgram } from '../../src/dwarf/line-program';
import type { Unit } from '../../src/dwarf/unit';

const KERNEL_HEADERS = /^(.*?)\/(?:include\/(?:linux|generated|asm-generic|uapi)|arch\/[^/]+\/include)(?:\/|$)/;

interface Folder {
  readonly path: string;
  readonly files: Map<string, number>;
}

export class UnitFiles {
  readonly program: LineProgram | null;
  private readonly ids: Int32Array;
  private readonly folders: (Folder | undefined)[] = [];
  private roots: string[] | null = null;

  constructor(
    readonly unit: Unit,
    private readonly paths: SourcePaths,
  ) {
    this.program = unit.lineOffset < 0 ? null : new LineProgram(unit);
    this.ids = new Int32Array(this.program?.fileCount ?? 0).fill(-1);
  }

  /** The path's number among the scan's strings; 0 for a file that the unit's table lacks. */
  readonly idOf = (file: number): number => {
    if (this.program === null || !(file >= 0 && file < this.ids.length)) return 0;
    if (this.ids[file] < 0) this.ids[file] = this.resolve(this.program, file);
    return this.ids[file];
  };

  private resolve(program: LineProgram, file: number): number {
    const name = program.fileName(file);
    if (name === '') return 0;
    // clang names a file by a path from one of a few directories, which may lead anywhere.
    if (name.includes('/')) return this.paths.strings.intern(this.shorten(program, this.pathAsWritten(program, file)));
    const directory = program.directoryOf(file);
    this.folders[directory] ??= this.paths.folder(this.shorten(program, this.folderAsWritten(program, directory)));
    const folder = this.folders[directory];
    let id = folder.files.get(name);
    if (id === undefined) {
      id = this.paths.strings.intern(posix.join(folder.path, name));
      folder.files.set(name, id);
    }
    return id;
  }

  private pathAsWritten(program: LineProgram, file: number): string {
    const name = program.fileName(file);
    return name.startsWith('/') ? name : `${this.folderAsWritten(program, program.directoryOf(file))}/${name}`;
  }

  private folderAsWritten(program: LineProgram, directory: number): string {
    const name = program.directoryName(directory);
    if (name.startsWith('/')) return name;
    if (this.paths.inKernel) return directory === 0 ? '.' : name;
    const own = program.directoryName(0) || this.unit.directory || '.';
    return directory === 0 ? own : `${own}/${name}`;
  }

  private shorten(program: LineProgram, written: string): string {
    const path = this.paths.normalize(written);
    if (!this.paths.inKernel || !(path.startsWith('/') || path.startsWith('..'))) return path;
    this.roots ??= this.findRoots(program);
    const root = this.roots.find((candidate) => path === candidate || path.startsWith(`${candidate}/`));
    return root === undefined ? path : path.slice(root.length + 1) || '.';
  }

  /** The source tree and the build tree, which may differ, are where the unit's kernel headers are. The longest first. */
  private findRoots(program: LineProgram): string[] {
    const roots = new Set([this.paths.normalize(this.unit.directory)]);
    const consider = (path: string): void => {
      const root = KERNEL_HEADERS.exec(this.paths.normalize(path))?.[1];
      if (root !== undefined) roots.add(root);
    };
    for (let directory = 1; directory < program.directoryCount; directory++) consider(program.directoryName(directory));
    for (let file = 0; file < program.fileCount; file++) {
      if (program.fileName(file).includes('/')) consider(this.pathAsWritten(program, file));
    }
    return [...roots].sort((left, right) => right.length - left.length);
  }
}

export class SourcePaths {
  private scanned: UnitFiles | null = null;
  /** Of other units. What a weak map holds lives until a full collection, so the scanned ones stay out of it. */
  private readonly units = new WeakMap<Unit, UnitFiles>();
  private readonly folders = new Map<string, Folder>();
  private readonly normalized = new Map<string, string>();

  constructor(
    readonly strings: StringInterner,
    readonly inKernel: boolean,
  ) {}

  /** For the unit that is scanned next. */
  enter(unit: Unit): UnitFiles {
    this.scanned = new UnitFiles(unit, this);
    return this.scanned;
  }

  private of(unit: Unit): UnitFiles {
    if (this.scanned?.unit === unit) return this.scanned;
    let files = this.units.get(unit);
    if (files === undefined) {
      files = new UnitFiles(unit, this);
      this.units.set(unit, files);
    }
    return files;
  }

  /** The entry's `DW_AT_decl_file`, or 0. */
  declaredFile(entry: Entry): number {
    return entry.has(Attribute.declFile) ? this.of(entry.unit).idOf(entry.number(Attribute.declFile)) : 0;
  }

  folder(path: string): Folder {
    let folder = this.folders.get(path);
    if (folder === undefined) {
      folder = { path, files: new Map() };
      this.folders.set(path, folder);
    }
    return folder;
  }

  normalize(path: string): string {
    let normal = this.normalized.get(path);
    if (normal === undefined) {
      normal = posix.normalize(path).replace(/(?<=.)\/$/, '');
      this.normalized.set(path, normal);
    }
    return normal;
  }
}
