// Joins the threads' shares of a scan into one list of rows, and puts them in the order in which they are stored.
// The result depends on the order of units alone, so it is the same for any number of threads.

import { InlinetraceError } from '../../src/base/error';
import { IntList } from '../../src/base/int-list';
import type { SequenceInterner } from '../../src/base/interners';
import { stableOrder } from '../../src/base/order';
import { MAX_VLEN } from '../../src/btf/kinds';
import { Role, type Status } from '../../src/sites/sites-file/schema';
import { renumberRanges } from '../ranges/unit-ranges';
import { addCounts, Row, type ScanCounts, type ScannedVariable, type ScanPart, type UnitRows } from '../scan/results';
import type { Scanner } from '../scan/scanner';
import { settleSharedCode } from './shared-code';
import { storedVariables } from './variables-encoder';

/** What one LOCSEC can hold. A distribution's kernel has a thirtieth of it. */
const MAX_ROWS = MAX_VLEN;

export interface MergedScan {
  /** In the file's order, which is that of `rows`. */
  readonly units: readonly UnitRows[];
  /** `Row.END` words each; parents are indexes into this list. */
  readonly rows: Int32Array;
  /** The rows of inline sites, and all other rows, each by address, with parents before children at one address. */
  readonly entries: Int32Array;
  readonly scopes: Int32Array;
  readonly variables: readonly ScannedVariable[];
  readonly statuses: readonly Status[];
  readonly locParams: SequenceInterner;
  readonly locProtos: SequenceInterner;
  readonly details: SequenceInterner;
  readonly counts: ScanCounts;
}

function divide(
  rows: Int32Array,
  order: Int32Array,
  isInline: readonly boolean[],
): Pick<MergedScan, 'entries' | 'scopes'> {
  const entries = new IntList(order.length);
  const scopes = new IntList();
  for (let at = 0; at < order.length; at++)
    (isInline[rows[order[at] * Row.END + Row.status]] ? entries : scopes).push(order[at]);
  return { entries: entries.view(), scopes: scopes.view() };
}

/** Gives another thread's rows the scanner's numbers. */
function adopt(scanner: Scanner, part: ScanPart): void {
  const { writer } = scanner;
  addCounts(writer.counts, part.counts);
  const { nodes, strings } = scanner.types.merge(part.types);
  for (const variable of part.variables) scanner.variables.found.push({ ...variable, type: nodes[variable.type] });
  const statuses = part.statuses.map((status) => writer.statuses.intern(status));
  const params = scanner.argumentTable.locParams.merge(part.locParams);
  const slots = part.locProtos.words;
  for (let at = 0; at < slots.length; at++) if (slots[at] !== 0) slots[at] = params[slots[at] - 1] + 1;
  const protos = writer.locProtos.merge(part.locProtos);
  const details = writer.details.merge(part.details);
  const renumber = (rows: Int32Array): void => {
    for (let at = 0; at < rows.length; at += Row.END) {
      rows[at + Row.function] = nodes[rows[at + Row.function]];
      rows[at + Row.callFile] = strings[rows[at + Row.callFile]];
      rows[at + Row.status] = statuses[rows[at + Row.status]];
      if (rows[at + Row.locProto] >= 0) rows[at + Row.locProto] = protos[rows[at + Row.locProto]];
      if (rows[at + Row.details] >= 0) rows[at + Row.details] = details[rows[at + Row.details]];
    }
  };
  for (const { rows, ranges } of part.units) {
    renumber(rows);
    if (ranges !== null) renumberRanges(ranges, nodes, strings);
  }
}

/** Copies a unit's rows to `start`. */
function place(unit: Int32Array, start: number, rows: Int32Array): void {
  const first = start / Row.END;
  rows.set(unit, start);
  for (let at = start; at < start + unit.length; at += Row.END) {
    if (rows[at + Row.parent] >= 0) rows[at + Row.parent] += first;
  }
}

/** The scanner's tables take in those of the other threads. */
export function mergeParts(scanner: Scanner, others: readonly ScanPart[], file: string): MergedScan {
  for (const part of others) adopt(scanner, part);
  const units = [scanner, ...others].flatMap((part) => part.units).sort((left, right) => left.unit - right.unit);
  const length = units.reduce((sum, unit) => sum + unit.rows.length, 0);
  if (length / Row.END > MAX_ROWS)
    throw new InlinetraceError('limit', `${file} has more sites than the limit of ${MAX_ROWS}.`);
  const joined = new Int32Array(length);
  let start = 0;
  for (const unit of units) {
    place(unit.rows, start, joined);
    start += unit.rows.length;
  }
  const rows = settleSharedCode(scanner, units, joined);
  const addresses = new Int32Array(rows.length / Row.END);
  for (let row = 0; row < addresses.length; row++) addresses[row] = rows[row * Row.END + Row.address];
  const { statuses, locProtos, details, counts } = scanner.writer;
  const { locParams } = scanner.argumentTable;
  const isInline = statuses.statuses.map((status) => status.role === Role.inline);
  return {
    units,
    rows,
    ...divide(rows, stableOrder(addresses), isInline),
    variables: storedVariables(scanner.image, scanner.types, scanner.variables.found),
    statuses: statuses.statuses,
    locParams,
    locProtos,
    details,
    counts,
  };
}
