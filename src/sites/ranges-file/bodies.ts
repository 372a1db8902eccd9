// Decodes the bodies of a `.ranges` file: each out-of-line function's tree of instances, and its rows. A sample needs
// one row and its chain out of thousands, so names and objects are made only for those that are asked about.

import { functionKey, type SourceFunction } from '../model';
import type { CodeRow, InlineInstance } from '../ranges';
import { StoredStrings } from '../sites-file/declarations';
import type { StoredImage } from '../sites-file/image';
import { Table } from '../sites-file/table';
import type { Message } from '../sites-file/wire';
import { BODY_COUNT, BODY_RUN, type BodyRun, forEachRun, OWN_FUNCTION, OwnInstance, RangesField } from './schema';

export interface CodeBody {
  readonly instances: readonly InlineInstance[];
  /** By the number of a scope in `.sites`. */
  readonly byScope: ReadonlyMap<number, InlineInstance>;
  /** The code offset of each row. */
  readonly starts: Int32Array;
  rowAt(index: number): CodeRow;
}

type Runs = Record<BodyRun, Int32Array>;
type Call = Pick<InlineInstance, 'function' | 'callFile' | 'callLine' | 'callColumn'>;

class LazyInstance implements InlineInstance {
  private call: Call | null = null;

  constructor(
    readonly parent: InlineInstance | null,
    readonly continuesParent: boolean,
    private readonly readCall: () => Call,
  ) {}

  get function(): SourceFunction {
    return this.known().function;
  }

  get callFile(): string | null {
    return this.known().callFile;
  }

  get callLine(): number | null {
    return this.known().callLine;
  }

  get callColumn(): number | null {
    return this.known().callColumn;
  }

  private known(): Call {
    this.call ??= this.readCall();
    return this.call;
  }
}

/** In place of a file's number: the file and the line go on from the declaration of an instance. */
const AS_DECLARED = -1;

export class BodyDecoder {
  /** Numbered from 1. */
  readonly files: readonly string[];
  private readonly table: Table;
  private readonly functions: Table;
  private readonly names: StoredStrings;
  /** By chunk: where each body's values begin in each column. */
  private readonly runStarts = new Map<number, Runs>();

  constructor(
    message: Message,
    private readonly image: StoredImage,
  ) {
    this.files = message.string(RangesField.files).split('\0').slice(0, -1);
    this.names = new StoredStrings(message.payload(RangesField.names));
    this.functions = new Table(message.payload(RangesField.functions));
    this.table = new Table(message.payload(RangesField.bodies));
  }

  /** The bodies that have code or a call in that file. */
  withFile(path: string): number[] {
    const { table } = this;
    const file = this.files.indexOf(path) + 1;
    const bodies: number[] = [];
    for (let chunk = 0; file > 0 && chunk * table.chunkRows < table.rows; chunk++) {
      const files = table.chunkColumn(BODY_RUN.files, chunk);
      let at = 0;
      table.chunkColumn(BODY_COUNT.files, chunk).forEach((count, index) => {
        if (files.subarray(at, at + count).includes(file)) bodies.push(chunk * table.chunkRows + index);
        at += count;
      });
    }
    return bodies;
  }

  /** `pieces` are the stretches of code that its rows fill. */
  decode(body: number, pieces: readonly { start: number; size: number }[]): CodeBody {
    const runs = this.runsOf(body);
    const tree = this.decodeInstances(runs);
    return { ...tree, ...this.decodeRows(runs, tree.instances, pieces) };
  }

  private runsOf(body: number): Runs {
    const { table } = this;
    if (!(body >= 0 && body < table.rows)) throw table.error(`there is no body ${body}`);
    const chunk = Math.floor(body / table.chunkRows);
    const starts = this.runStarts.get(chunk) ?? this.findRuns(chunk);
    this.runStarts.set(chunk, starts);
    const index = body % table.chunkRows;
    return forEachRun((run) => {
      const values = table.chunkColumn(BODY_RUN[run], chunk);
      const [start, end] = [starts[run][index], starts[run][index + 1]];
      if (!(start >= 0 && start <= end && end <= values.length)) throw table.error(`body ${body} is cut short`);
      return values.subarray(start, end);
    });
  }

  private findRuns(chunk: number): Runs {
    const { table } = this;
    const [instances, rows, files, links, owners] = [...Object.values(BODY_COUNT), BODY_RUN.links, BODY_RUN.owners].map(
      (column) => table.chunkColumn(column, chunk),
    );
    const starts = forEachRun(() => new Int32Array(instances.length + 1));
    let [instance, row, entries, scopes, own, changes] = [0, 0, 0, 0, 0, 0];
    for (let body = 0, next = 1; body < instances.length; body++, next++) {
      for (const end = Math.min(instance + instances[body], links.length); instance < end; instance++) {
        if (links[instance] > 0) entries += links[instance];
        else if (links[instance] < 0) scopes -= links[instance];
        else own += OwnInstance.END;
      }
      for (const end = Math.min(row + rows[body], owners.length); row < end; row++) changes += owners[row] & 1;
      starts.depths[next] = starts.links[next] = instance;
      starts.sizes[next] = starts.owners[next] = starts.lines[next] = row;
      starts.files[next] = starts.files[body] + files[body];
      starts.entries[next] = entries;
      starts.scopes[next] = scopes;
      starts.own[next] = own;
      starts.changes[next] = changes;
    }
    return starts;
  }

  private decodeInstances(runs: Runs): Pick<CodeBody, 'instances' | 'byScope'> {
    const instances: InlineInstance[] = [];
    const byScope = new Map<number, InlineInstance>();
    const chain: InlineInstance[] = [];
    const next = { entries: 0, scopes: 0, own: 0 };
    for (let index = 0; index < runs.links.length; index++) {
      const link = runs.links[index];
      const depth = runs.depths[index] >> 1;
      if (depth < 0 || depth > chain.length) throw this.table.error('an instance has no parent');
      const parent = depth === 0 ? null : chain[depth - 1];
      const run = link === 0 ? 'own' : link > 0 ? 'entries' : 'scopes';
      const values = runs[run];
      const first = next[run];
      next[run] += link === 0 ? OwnInstance.END : Math.abs(link);
      const instance = new LazyInstance(parent, parent !== null && (runs.depths[index] & 1) === 1, () =>
        link === 0 ? this.ownCall(values.subarray(first)) : this.storedCall(values[first], parent),
      );
      for (let at = first; link !== 0 && at < next[run] && at < values.length; at++) byScope.set(values[at], instance);
      chain[depth] = instance;
      chain.length = depth + 1;
      instances.push(instance);
    }
    return { instances, byScope };
  }

  private storedCall(scope: number, parent: InlineInstance | null): Call {
    const { tree } = this.image;
    const caller = parent && this.image.callerOf(scope, tree.parent(scope));
    return {
      function: tree.declarations.function(tree.declaration(scope)),
      callFile: caller?.file ?? null,
      callLine: caller?.line ?? null,
      callColumn: caller?.column ?? null,
    };
  }

  private ownCall(record: Int32Array): Call {
    return {
      function: this.ownFunction(record[OwnInstance.function]),
      callFile: this.path(record[OwnInstance.callFile]),
      callLine: record[OwnInstance.callLine] || null,
      callColumn: record[OwnInstance.callColumn] || null,
    };
  }

  private ownFunction(row: number): SourceFunction {
    const file = this.path(this.functions.cell(OWN_FUNCTION.file, row));
    const name = this.names.at(row);
    const declared = file === null ? null : { file, line: this.functions.cell(OWN_FUNCTION.line, row) };
    return { key: functionKey(name, declared), name, declared };
  }

  private path(file: number | undefined): string | null {
    const path = file === 0 ? null : this.files[(file ?? 0) - 1];
    if (path === undefined) throw this.table.error(`there is no file ${file}`);
    return path;
  }

  private decodeRows(
    runs: Runs,
    instances: readonly InlineInstance[],
    pieces: readonly { start: number; size: number }[],
  ): Pick<CodeBody, 'starts' | 'rowAt'> {
    const { sizes } = runs;
    const [starts, owners, bases, files, lines] = Array.from({ length: 5 }, () => new Int32Array(sizes.length));
    // By owner, where it was last seen.
    const lastFile = new Int32Array(instances.length + 1).fill(AS_DECLARED, 1);
    const lastLine = new Int32Array(instances.length + 1);
    let [owner, base, change, count] = [0, 0, 0, 0];
    for (const piece of pieces) {
      for (let filled = 0; filled < piece.size; filled += sizes[count++]) {
        owner += runs.owners[count] >> 1;
        if (!(sizes[count] > 0 && sizes[count] <= piece.size - filled && owner >= 0 && owner <= instances.length))
          throw this.table.error('a row does not fit its body');
        if (runs.owners[count] & 1) {
          const file = runs.files[runs.changes[change++]];
          if (!(file >= 0)) throw this.table.error(`there is no file ${file}`);
          lastFile[owner] = file;
          lastLine[owner] = 0;
        }
        lastLine[owner] += runs.lines[count];
        // Code of no instance goes on from the row before.
        if (owner !== 0) base = owner;
        lastFile[0] = files[count] = lastFile[owner];
        lastLine[0] = lines[count] = lastLine[owner];
        starts[count] = piece.start + filled;
        owners[count] = owner;
        bases[count] = base;
      }
    }
    const rows = new Map<number, CodeRow>();
    const makeRow = (index: number): CodeRow => {
      const isAsDeclared = files[index] === AS_DECLARED;
      const declared = isAsDeclared ? instances[bases[index] - 1].function.declared : null;
      const { section, address } = this.image.place(starts[index]);
      return {
        section,
        address,
        size: sizes[index],
        instance: instances[owners[index] - 1] ?? null,
        file: isAsDeclared ? (declared?.file ?? null) : this.path(files[index]),
        line: ((declared?.line ?? 0) + lines[index]) | 0 || null,
      };
    };
    const rowAt = (index: number): CodeRow => {
      const row = rows.get(index) ?? makeRow(index);
      rows.set(index, row);
      return row;
    };
    return { starts: starts.subarray(0, count), rowAt };
  }
}
