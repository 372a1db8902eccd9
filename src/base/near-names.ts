// Finds the names that a user may have meant.

import { compareText } from './text';

const MAX_SUGGESTIONS = 5;
const MAX_COMPARED_LENGTH = 200;

/** Insertions, deletions, changes and swaps of neighbours; anything above `limit` comes back as Infinity. */
export function editDistance(left: string, right: string, limit: number): number {
  if (Math.abs(left.length - right.length) > limit) return Infinity;
  let beforeLast: number[] = [];
  let last: number[] = [];
  for (let column = 0; column <= right.length; column++) last.push(column);
  for (let row = 1; row <= left.length; row++) {
    const current = [row];
    let best = row;
    for (let column = 1; column <= right.length; column++) {
      const change = left[row - 1] === right[column - 1] ? 0 : 1;
      let cost = Math.min(last[column] + 1, current[column - 1] + 1, last[column - 1] + change);
      if (row > 1 && column > 1 && left[row - 1] === right[column - 2] && left[row - 2] === right[column - 1]) {
        cost = Math.min(cost, beforeLast[column - 2] + 1);
      }
      current.push(cost);
      best = Math.min(best, cost);
    }
    if (best > limit) return Infinity;
    beforeLast = last;
    last = current;
  }
  return last[right.length] > limit ? Infinity : last[right.length];
}

/** Lower is nearer; Infinity is not near at all. Both names are in lower case. */
function remoteness(wanted: string, name: string): number {
  // Many well-known kernel names are macros, over a function of the same name with one of these additions.
  if (name.replace(/^_+|_noprof$/g, '') === wanted || name.endsWith(`::${wanted}`)) return 0;
  const typos = editDistance(wanted, name, wanted.length < 5 ? 1 : wanted.length < 12 ? 2 : 3);
  const holdsIt = wanted.length >= 3 && name.includes(wanted);
  return Math.min(typos, holdsIt ? 2 - wanted.length / name.length : Infinity);
}

/** The nearest few of `names`, best first. */
export function nearNames(wanted: string, names: Iterable<string>): string[] {
  const lowered = wanted.slice(0, MAX_COMPARED_LENGTH).toLowerCase();
  const scores = new Map<string, number>();
  for (const name of names) {
    const score = remoteness(lowered, name.toLowerCase());
    if (score < Infinity && name !== wanted) scores.set(name, score);
  }
  return [...scores]
    .sort(([left, leftScore], [right, rightScore]) => leftScore - rightScore || compareText(left, right))
    .slice(0, MAX_SUGGESTIONS)
    .map(([name]) => name);
}
