// Settles what is counted where identical functions were folded into one piece of code.
//
// A probe there sees the calls of all of them. So each source function keeps one set of sites, however many of the
// twins hold it, and its count is right only if all of them do. Any other gets a caveat that names the rest.

import { DetailsReader } from '../../src/sites/sites-file/details';
import { Role, type Status } from '../../src/sites/sites-file/schema';
import { Row, type SharedBody, tally, type UnitRows } from '../scan/results';
import type { Scanner } from '../scan/scanner';
import { Item, TypeNode } from '../types/type-table';

const MAX_NAMES = 16;
const SHARED_CODE = 'shared-code';
const FRAME: Status = { role: Role.frame, caveats: [], refusal: null, unreachable: false, hasDetails: false };
const SAME_CALL = [Row.function, Row.parent, Row.callFile, Row.callLine, Row.callColumn] as const;
const ORDER = { placed: 0, unplaced: 1, unknown: 2 } as const;

/** The sites of one scope. */
interface Call {
  readonly source: string;
  readonly rows: Int32Array[];
}

interface Twin extends SharedBody {
  readonly root: Int32Array;
  /** With the body's own first, if it is a site. */
  readonly scopes: readonly Call[];
  readonly sources: ReadonlySet<string>;
}

class Settlement {
  readonly added: Int32Array[] = [];

  constructor(
    private readonly scanner: Scanner,
    private readonly rows: Int32Array,
  ) {}

  twinAt(body: SharedBody): Twin {
    const rowAt = (row: number): Int32Array => this.rows.subarray(row * Row.END, (row + 1) * Row.END);
    const root = rowAt(body.row);
    const scopes: Call[] = [];
    for (let index = body.row, row = root; row === root || row[Row.parent] >= 0; row = rowAt(++index)) {
      if (this.status(row).role === Role.frame) continue;
      const last = scopes.at(-1);
      if (last && SAME_CALL.every((field) => last.rows[0][field] === row[field])) last.rows.push(row);
      else scopes.push({ source: this.sourceOf(row), rows: [row] });
    }
    return { ...body, root, scopes, sources: new Set(scopes.map(({ source }) => source)) };
  }

  /** Those whose calls have places come first. */
  settle(twins: readonly Twin[]): void {
    const [model] = twins;
    const counted = new Set<string>();
    for (const twin of twins) {
      const isAlike = model.calls === 'placed' && model.scopes.length === twin.scopes.length;
      twin.scopes.forEach((call, index) => {
        if (counted.has(call.source)) {
          for (const row of call.rows) this.makeFrame(row, twin);
          return;
        }
        const isOwn = call.rows[0] === twin.root;
        if (twin.calls !== 'placed' && isOwn) this.borrowArguments(twin.root, model.root);
        if (twin.calls === 'unplaced' && !isOwn) {
          if (isAlike) this.moveTo(call, model.scopes[index]);
          else this.addCaveat(call, 'no-entry-mark');
        }
        const others = this.othersOf(twin, call, twins);
        if (others.length > 0) this.addCaveat(call, SHARED_CODE, others);
      });
      for (const source of twin.sources) counted.add(source);
    }
  }

  private status(row: Int32Array): Status {
    return this.scanner.writer.statuses.statuses[row[Row.status]];
  }

  private setStatus(row: Int32Array, status: Status): void {
    row[Row.status] = this.scanner.writer.statuses.intern(status);
  }

  private sourceOf(row: Int32Array): string {
    const { types } = this.scanner;
    const node = row[Row.function];
    return `${types.text(node, TypeNode.name)}@${types.text(node, TypeNode.file)}:${types.get(node, TypeNode.line)}`;
  }

  /** The twins that run this code without calling this function. */
  private othersOf(own: Twin, { source }: Call, twins: readonly Twin[]): string[] {
    const { types } = this.scanner;
    const nameOf = ({ root }: Twin): string => types.text(root[Row.function], TypeNode.name);
    const names = new Set<string>();
    for (const twin of twins) {
      if (twin.sources.has(source) || twin.root[Row.function] === own.root[Row.function]) continue;
      const name = nameOf(twin);
      names.add(
        name === nameOf(own)
          ? types.text(twin.root[Row.function], TypeNode.fullName) || this.sourceOf(twin.root)
          : name,
      );
      if (names.size > MAX_NAMES) return [...[...names].slice(0, MAX_NAMES), 'others'];
    }
    return [...names];
  }

  private addCaveat({ rows }: Call, code: string, others: readonly string[] = []): void {
    for (const row of rows) {
      const status = this.status(row);
      const sharedWith = [...new Set([...(status.sharedWith ?? []), ...others])];
      this.setStatus(row, { ...status, caveats: [...new Set([...status.caveats, code])], sharedWith });
    }
  }

  private makeFrame(row: Int32Array, twin: Twin): void {
    const { counts } = this.scanner.writer;
    if (row === twin.root) tally(counts.bodiesLeftOut, 'merged');
    else if (twin.calls === 'placed') tally(counts.leftOut, 'merged');
    else counts.extraEntries--;
    this.setStatus(row, FRAME);
    row[Row.locProto] = row[Row.details] = -1;
  }

  /** Functions with the same types of parameters get them in the same places. */
  private borrowArguments(root: Int32Array, model: Int32Array): void {
    const { types } = this.scanner;
    const prototypeOf = (row: Int32Array): string => {
      const node = row[Row.function];
      const parameters = Array.from({ length: types.itemCount(node) }, (_, index) =>
        types.item(node, index, Item.type),
      );
      return [types.get(node, TypeNode.target), ...parameters].join();
    };
    if (this.status(model).role === Role.frame || prototypeOf(root) !== prototypeOf(model)) return;
    root[Row.details] = model[Row.details];
    this.setStatus(root, { ...this.status(root), hasDetails: model[Row.details] >= 0 });
  }

  /** Gives a call the sites and probes of its counterpart, but not its arguments, which may be in another order. */
  private moveTo({ rows }: Call, counterpart: Call): void {
    const { counts } = this.scanner.writer;
    counterpart.rows.forEach((site, index) => {
      if (index === rows.length) {
        rows.push(rows[0].slice());
        this.added.push(rows[index]);
        counts.extraEntries++;
      }
      rows[index][Row.address] = site[Row.address];
      rows[index][Row.details] = this.probesAlone(site);
      const hasDetails = rows[index][Row.details] >= 0;
      this.setStatus(rows[index], { ...this.status(site), role: Role.inline, sharedWith: [], hasDetails });
    });
    while (rows.length > counterpart.rows.length) {
      const [spare] = rows.splice(-1);
      this.setStatus(spare, FRAME);
      spare[Row.locProto] = spare[Row.details] = -1;
      counts.extraEntries--;
    }
  }

  private probesAlone(site: Int32Array): number {
    if (site[Row.details] < 0) return -1;
    const { image, types, writer } = this.scanner;
    const sections = image.sections.map(({ name }) => name);
    const unknown = Array.from({ length: types.itemCount(site[Row.function]) }, () => null);
    const reader = new DetailsReader(writer.details.at(site[Row.details]), sections, () => new Error('bad details'));
    const { probes } = reader.read(unknown);
    if (probes === null) return -1;
    return writer.details.internArray([
      0,
      probes.length,
      ...probes.flatMap(({ distance, weight }) => [distance, weight, 0]),
    ]);
  }
}

/** `rows` are those of `units`, joined. They are changed in place, and returned with any new ones after them. */
export function settleSharedCode(scanner: Scanner, units: readonly UnitRows[], rows: Int32Array): Int32Array {
  const settlement = new Settlement(scanner, rows);
  const byAddress = new Map<number, Twin[]>();
  let firstRow = 0;
  for (const unit of units) {
    for (const { row, calls } of unit.shared) {
      const twin = settlement.twinAt({ row: firstRow + row, calls });
      const address = twin.root[Row.address];
      if (byAddress.get(address)?.push(twin) === undefined) byAddress.set(address, [twin]);
    }
    firstRow += unit.rows.length / Row.END;
  }
  for (const twins of byAddress.values()) settlement.settle(twins.sort((a, b) => ORDER[a.calls] - ORDER[b.calls]));
  const { added } = settlement;
  if (added.length === 0) return rows;
  const all = new Int32Array(rows.length + added.length * Row.END);
  all.set(rows);
  for (const [index, row] of added.entries()) all.set(row, rows.length + index * Row.END);
  return all;
}
