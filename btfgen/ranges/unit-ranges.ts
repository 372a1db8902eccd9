// How the collector keeps what it made of one unit, until the units are joined.

import type { ByteList } from '../../src/base/byte-list';
import { sumOf } from '../../src/base/collections';
import type { IntList } from '../../src/base/int-list';
import { OwnInstance } from '../../src/sites/ranges-file/schema';
import type { UnitRanges } from '../scan/results';

/** The runs that name rows, functions or files, whose numbers in the file are known only at the end. */
export const WORD_RUNS = ['entries', 'scopes', 'own', 'files'] as const;
/** The rest is nine tenths of all values. It is packed by the thread that scans, and then takes a quarter of the room. */
export const BYTE_RUNS = ['depths', 'links', 'sizes', 'owners', 'lines', 'changes'] as const;
export type WordRun = (typeof WORD_RUNS)[number];
export type ByteRun = (typeof BYTE_RUNS)[number];

/** Where a body's instances and rows begin among the unit's, and where it begins in each run. */
export const enum BodyField {
  instances,
  rows,
  wordRuns,
  byteRuns = wordRuns + 4,
  END = byteRuns + 6,
}

export function fieldOfRun(run: WordRun): number {
  return BodyField.wordRuns + WORD_RUNS.indexOf(run);
}

/** In `bodies`, each run counts from its own start. */
export function unitRangesOf(
  pieces: IntList,
  bodies: IntList,
  wordRuns: readonly IntList[],
  byteRuns: readonly ByteList[],
): UnitRanges {
  // One buffer crosses between threads, and is collected, more cheaply than a dozen.
  const wordsAt = pieces.length + bodies.length;
  const wordCount = wordsAt + sumOf(wordRuns, ({ length }) => length);
  const buffer = new ArrayBuffer(wordCount * 4 + sumOf(byteRuns, ({ length }) => length));
  const all = new Int32Array(buffer, 0, wordCount);
  const unit = {
    pieces: all.subarray(0, pieces.length),
    bodies: all.subarray(pieces.length, wordsAt),
    words: all.subarray(wordsAt),
    bytes: new Uint8Array(buffer, wordCount * 4),
  };
  unit.pieces.set(pieces.view());
  unit.bodies.set(bodies.view());
  joinRuns(wordRuns, unit.words, unit.bodies, BodyField.wordRuns);
  joinRuns(byteRuns, unit.bytes, unit.bodies, BodyField.byteRuns);
  return unit;
}

function joinRuns(
  runs: readonly (IntList | ByteList)[],
  joined: Int32Array | Uint8Array,
  bodies: Int32Array,
  firstField: number,
): void {
  for (let run = 0, start = 0; run < runs.length; start += runs[run++].length) {
    joined.set(runs[run].view(), start);
    for (let at = firstField + run; at < bodies.length; at += BodyField.END) bodies[at] += start;
  }
}

function wholeRun({ bodies, words }: UnitRanges, run: WordRun): Int32Array {
  const field = fieldOfRun(run);
  return words.subarray(bodies[field], bodies[bodies.length - BodyField.END + field]);
}

/** From another thread's numbers for functions and paths. */
export function renumberRanges(unit: UnitRanges, nodes: Int32Array, strings: Int32Array): void {
  const [own, files] = [wholeRun(unit, 'own'), wholeRun(unit, 'files')];
  for (let at = 0; at < files.length; at++) files[at] = strings[files[at]];
  for (let at = 0; at < own.length; at += OwnInstance.END) {
    own[at + OwnInstance.function] = nodes[own[at + OwnInstance.function]];
    own[at + OwnInstance.callFile] = strings[own[at + OwnInstance.callFile]];
  }
}
