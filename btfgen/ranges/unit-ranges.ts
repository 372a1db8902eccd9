// Reads and renumbers what the collector made of one unit.

import { BODY_RUNS, type BodyRun, forEachRun, OwnInstance } from '../../src/sites/ranges-file/schema';
import type { UnitRanges } from '../scan/results';

export interface UnitColumns {
  /** Triples of a start, a size and a body. */
  readonly pieces: Int32Array;
  /** For each body, where its values end in each run. */
  readonly ends: Int32Array;
  readonly runs: Record<BodyRun, Int32Array>;
}

export function columnsOfUnit({ words, starts }: UnitRanges): UnitColumns {
  const list = (index: number): Int32Array => words.subarray(starts[index], starts[index + 1]);
  return { pieces: list(0), ends: list(1), runs: forEachRun((run) => list(2 + BODY_RUNS.indexOf(run))) };
}

/** From another thread's numbers for functions and paths. */
export function renumberRanges(unit: UnitRanges, nodes: Int32Array, strings: Int32Array): void {
  const { own, files } = columnsOfUnit(unit).runs;
  for (let at = 0; at < files.length; at++) files[at] = strings[files[at]];
  for (let at = 0; at < own.length; at += OwnInstance.END) {
    own[at + OwnInstance.function] = nodes[own[at + OwnInstance.function]];
    own[at + OwnInstance.callFile] = strings[own[at + OwnInstance.callFile]];
  }
}
