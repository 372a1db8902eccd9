// What a scan yields: flat rows of integers, which cross threads without being copied one by one.

import type { Sequences } from '../../src/base/interners';
import type { Status } from '../../src/sites/sites-file/schema';
import type { TypeTableData } from '../types/type-table';

/** One row for each site, and for each scope that is no site but has sites inside it. Parents come first. */
export const enum Row {
  /** A node of the type table. */
  function,
  /** The parent's row within the unit, or -1. */
  parent,
  callFile,
  callLine,
  callColumn,
  address,
  status,
  /** A list of LOC_PARAM numbers + 1, with 0 for an empty slot. */
  locProto,
  /** -1 for none. */
  details,
  END,
}

/** What btfgen/ranges makes of one unit. */
export interface UnitRanges {
  /** Triples of a start, a size and a body. */
  readonly pieces: Int32Array;
  /** The fields of `BodyField` for each body, and then once more for the end of the last. */
  readonly bodies: Int32Array;
  /** The runs that hold the scan's numbers for something, one after the other. */
  readonly words: Int32Array;
  /** The other runs, packed as the file has them. All four lie in one buffer. */
  readonly bytes: Uint8Array;
}

/** What btfgen/flow makes of one unit. */
export interface UnitFlow {
  /** Triples of a start, a size, and where the body begins in `bodies`. */
  readonly pieces: Int32Array;
  readonly bodies: Uint8Array;
}

/** A body at an address that has the names of several functions. */
export interface SharedBody {
  /** The first of its rows within the unit. */
  readonly row: number;
  /** What is known of the calls inlined into it: everything, which they are but not where, or nothing. */
  readonly calls: 'placed' | 'unplaced' | 'unknown';
}

export interface UnitRows {
  readonly unit: number;
  readonly rows: Int32Array;
  readonly shared: readonly SharedBody[];
  readonly ranges: UnitRanges | null;
  readonly flow: UnitFlow | null;
}

export interface ScannedVariable {
  readonly name: string;
  readonly file: string;
  /** A node of the type table. */
  readonly type: number;
  /** A code offset. */
  readonly address: number;
  readonly isExternal: boolean;
  readonly unit: number;
}

/** Of the inline sites: how many have every argument, in BTF alone and with `.sites`, and how many have some. */
export interface ArgumentCounts {
  completeInBtf: number;
  complete: number;
  partial: number;
  parameters: number;
  located: number;
}

export interface ScanCounts {
  /** Every DW_TAG_inlined_subroutine. */
  instances: number;
  /** Instances that are no site, by reason. */
  leftOut: Record<string, number>;
  /** Out-of-line bodies that are no site, by reason. */
  bodiesLeftOut: Record<string, number>;
  /** Sites beyond one for each instance. */
  extraEntries: number;
  arguments: ArgumentCounts;
}

/** One thread's share. Its rows use that thread's numbers for everything. */
export interface ScanPart {
  readonly units: readonly UnitRows[];
  readonly variables: readonly ScannedVariable[];
  readonly types: TypeTableData;
  readonly statuses: readonly Status[];
  readonly locParams: Sequences;
  readonly locProtos: Sequences;
  readonly details: Sequences;
  readonly counts: ScanCounts;
}

export function emptyCounts(): ScanCounts {
  const counts = { completeInBtf: 0, complete: 0, partial: 0, parameters: 0, located: 0 };
  return { instances: 0, leftOut: {}, bodiesLeftOut: {}, extraEntries: 0, arguments: counts };
}

export function tally(reasons: Record<string, number>, reason: string, count = 1): void {
  if (count > 0) reasons[reason] = (reasons[reason] ?? 0) + count;
}

export function addCounts(total: ScanCounts, part: ScanCounts): void {
  total.instances += part.instances;
  total.extraEntries += part.extraEntries;
  for (const [reason, count] of Object.entries(part.leftOut)) tally(total.leftOut, reason, count);
  for (const [reason, count] of Object.entries(part.bodiesLeftOut)) tally(total.bodiesLeftOut, reason, count);
  for (const key of Object.keys(total.arguments) as (keyof ArgumentCounts)[])
    total.arguments[key] += part.arguments[key];
}
