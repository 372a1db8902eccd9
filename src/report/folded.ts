// Folded stacks, for flame graphs: `host;parent;function HITS`. The format has no comments or labels, so the `--by`
// values become bracketed frames at the root, and a doubt or a subset of sites follows the counted function's name.

import { compareText, plural } from '../base/text';
import type { Profile, ProfileFunction } from '../counts/profile';
import { type PathFrame, samplesOf } from './samples';
import { timedPaths } from './top/timed-paths';
import { cpuTimeText, isSubset, scopeText } from './wording';

/** A semicolon would split the frame, a leading `#` start a comment, and a trailing number pass for a count. */
const MEANINGFUL = /;|^#| (?=[\d.]+$)/g;

function foldedFrame(name: string): string {
  return name.replace(MEANINGFUL, (character) => `\\x${character.charCodeAt(0).toString(16)}`);
}

export interface StackPart {
  readonly name: string;
  /** A mark is no function: a `--by` value or a task. */
  readonly kind: 'call' | 'inlined' | 'mark';
}

export interface WeightedStack {
  /** From the root inwards. */
  readonly parts: readonly StackPart[];
  readonly weight: number;
}

function stackOf(
  marks: readonly string[],
  path: readonly PathFrame[],
  weight: number,
): WeightedStack & { key: string } {
  const parts = [
    ...marks.map((mark): StackPart => ({ name: `[${mark}]`, kind: 'mark' })),
    ...path.map(({ name, inlined }): StackPart => ({ name, kind: inlined ? 'inlined' : 'call' })).reverse(),
  ];
  return { parts, weight, key: parts.map(({ name, kind }) => `${name}\0${kind}\0`).join('') };
}

function reservations(entry: ProfileFunction): string {
  const doubt = entry.accuracy === 'exact' ? '' : ` [${entry.accuracy}]`;
  return isSubset(entry) ? `${doubt} [${scopeText(entry.scope)} sites]` : doubt;
}

/** In the order of their names, part by part. Equal stacks may repeat. Those of `top` weigh nanoseconds. */
export function weightedStacks(profile: Profile): { stacks: WeightedStack[]; weightText(weight: number): string } {
  const { paths } = profile;
  const keyed =
    paths === undefined
      ? samplesOf(profile, true).map(({ function: entry, labels, path: [leaf, ...callers], hits }) =>
          stackOf(
            labels.map((label) => label.join('=')),
            [{ ...leaf, name: leaf.name + reservations(entry) }, ...callers],
            hits,
          ),
        )
      : timedPaths(profile, paths).map(({ comm, path, nanoseconds }) => stackOf(comm ? [comm] : [], path, nanoseconds));
  const stacks = keyed.sort((left, right) => compareText(left.key, right.key));
  return { stacks, weightText: paths === undefined ? (weight) => plural(weight, 'hit') : cpuTimeText };
}

export function foldedReport(profile: Profile): string {
  const weights = new Map<string, number>();
  for (const { parts, weight } of weightedStacks(profile).stacks) {
    const stack = parts.map(({ name }) => foldedFrame(name)).join(';');
    weights.set(stack, (weights.get(stack) ?? 0) + weight);
  }
  return [...weights]
    .sort(([left], [right]) => compareText(left, right))
    .map(([stack, weight]) => `${stack} ${weight}\n`)
    .join('');
}
