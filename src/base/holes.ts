// Long runs of zeros, which is what a crash, a bad disk or an unfinished download leaves in a file. Most formats read
// them as "the end" or "nothing here", so a reader that does not look for them returns a part as if it were the whole.

import type { Cursor } from './cursor';

/** One sector. */
export const MIN_HOLE = 512;

export interface Hole {
  readonly start: number;
  readonly end: number;
}

/** In order. It looks at one byte of each sector, and further only round a zero. */
export function findHoles(bytes: Uint8Array): Hole[] {
  const holes: Hole[] = [];
  for (let at = 0, end = 0; at < bytes.length; at += MIN_HOLE) {
    if (at < end || bytes[at] !== 0) continue;
    let start = at;
    while (start > 0 && bytes[start - 1] === 0) start--;
    for (end = at; end < bytes.length && bytes[end] === 0; ) end++;
    if (end - start >= MIN_HOLE) holes.push({ start, end });
  }
  return holes;
}

/** Throws for the first of `holes`, which are those that the format cannot explain. */
export function refuseHoles(cursor: Cursor, holes: readonly Hole[] = findHoles(cursor.bytes)): void {
  if (holes.length > 0) throw cursor.error(`${holes[0].end - holes[0].start} bytes in a row are zero`, holes[0].start);
}
