// Joins the threads' shares of a scan into one list of rows, and puts them in the order in which they are stored.
// The result depends on the order of units alone, so it is the same for any number of threads.

import { InlinetraceError } from '../../src/base/error';
import { IntList } from '../../src/base/int-list';
import { SequenceInterner, sequenceAt } from '../../src/base/interners';
import { stableOrder } from '../../src/base/order';
import { MAX_VLEN } from '../../src/btf/kinds';
import { Role, type Status, StatusTable } from '../../src/sites/stored/schema';
import { addCounts, emptyCounts, Row, type ScanCounts, type ScanPart } from '../scan/results';
import type { TypeTable } from '../types/type-table';

/** What one LOCSEC can hold. A distribution's kernel has a thirtieth of it. */
const MAX_ROWS = MAX_VLEN;

export interface MergedScan {
  /** `Row.END` words each; parents are indexes into this list. */
  readonly rows: Int32Array;
  /** The rows of inline sites, and all other rows, each by address, with parents before children at one address. */
  readonly entries: Int32Array;
  readonly scopes: Int32Array;
  readonly statuses: readonly Status[];
  readonly locParams: SequenceInterner;
  readonly locProtos: SequenceInterner;
  readonly details: SequenceInterner;
  readonly counts: ScanCounts;
}

function renumber(count: number, numberOf: (old: number) => number): Int32Array {
  const numbers = new Int32Array(count);
  for (let old = 0; old < count; old++) numbers[old] = numberOf(old);
  return numbers;
}

function byAddress(rows: Int32Array, isInline: readonly boolean[]): { entries: Int32Array; scopes: Int32Array } {
  const order = stableOrder(renumber(rows.length / Row.END, (row) => rows[row * Row.END + Row.address]));
  const entries = new IntList(order.length);
  const scopes = new IntList();
  for (let at = 0; at < order.length; at++)
    (isInline[rows[order[at] * Row.END + Row.status]] ? entries : scopes).push(order[at]);
  return { entries: entries.view(), scopes: scopes.view() };
}

/** `types` is the table of the first part, and takes in those of the others. */
export function mergeParts(parts: readonly ScanPart[], types: TypeTable, file: string): MergedScan {
  const statuses = new StatusTable();
  const locParams = new SequenceInterner();
  const locProtos = new SequenceInterner();
  const details = new SequenceInterner();
  const counts = emptyCounts();
  for (const part of parts) {
    addCounts(counts, part.counts);
    const numbers = part === parts[0] ? null : types.merge(part.types);
    const statusOf = part.statuses.map((status) => statuses.intern(status));
    const paramOf = renumber(
      part.locParams.starts.length - 1,
      (old) => locParams.intern(sequenceAt(part.locParams, old)) + 1,
    );
    const { words } = part.locProtos;
    for (let at = 0; at < words.length; at++) if (words[at] !== 0) words[at] = paramOf[words[at] - 1];
    const [protoOf, detailsOf] = (
      [
        [part.locProtos, locProtos],
        [part.details, details],
      ] as const
    ).map(([from, to]) =>
      renumber(from.starts.length - 1, (old) => to.intern(from.words, from.starts[old], from.starts[old + 1])),
    );
    for (const { rows } of part.units) {
      for (let at = 0; at < rows.length; at += Row.END) {
        rows[at + Row.status] = statusOf[rows[at + Row.status]];
        if (rows[at + Row.locProto] >= 0) rows[at + Row.locProto] = protoOf[rows[at + Row.locProto]];
        if (rows[at + Row.details] >= 0) rows[at + Row.details] = detailsOf[rows[at + Row.details]];
        if (numbers === null) continue;
        rows[at + Row.function] = numbers.nodes[rows[at + Row.function]];
        rows[at + Row.callFile] = numbers.strings[rows[at + Row.callFile]];
      }
    }
  }

  const units = parts.flatMap((part) => part.units).sort((left, right) => left.unit - right.unit);
  const length = units.reduce((sum, unit) => sum + unit.rows.length, 0);
  if (length / Row.END > MAX_ROWS)
    throw new InlinetraceError('limit', `${file} has more sites than the limit of ${MAX_ROWS}.`);
  const rows = new Int32Array(length);
  let start = 0;
  for (const unit of units) {
    rows.set(unit.rows, start);
    for (let at = start + Row.parent; at < start + unit.rows.length; at += Row.END)
      if (rows[at] >= 0) rows[at] += start / Row.END;
    start += unit.rows.length;
  }
  const isInline = statuses.statuses.map((status) => status.role === Role.inline);
  const { entries, scopes } = byAddress(rows, isInline);
  return { rows, entries, scopes, statuses: statuses.statuses, locParams, locProtos, details, counts };
}
