// Folded stacks, for flame graphs: `host;parent;function HITS`. The format has no comments or labels, so a doubtful
// accuracy and the `--by` values become bracketed frames at the root.

import { compareText, plural } from '../base/text';
import type { Profile } from '../counts/profile';
import { samplesOf } from './samples';

/** A semicolon would split the frame, a leading `#` start a comment, and a trailing number pass for a count. */
const MEANINGFUL = /;|^#| (?=[\d.]+$)/g;

function foldedFrame(name: string): string {
  return name.replace(MEANINGFUL, (character) => `\\x${character.charCodeAt(0).toString(16)}`);
}

export interface StackPart {
  readonly name: string;
  /** A mark is no function: a doubt, or a `--by` value. */
  readonly kind: 'call' | 'inlined' | 'mark';
}

export interface WeightedStack {
  /** From the root inwards. */
  readonly parts: readonly StackPart[];
  readonly weight: number;
}

/** In the order of their names, part by part. Equal stacks may repeat. */
export function weightedStacks(profile: Profile): { stacks: WeightedStack[]; weightText(weight: number): string } {
  const keyed = samplesOf(profile, true).map((sample) => {
    const { accuracy } = sample.function;
    const marks = [...(accuracy === 'exact' ? [] : [accuracy]), ...sample.labels.map((label) => label.join('='))];
    const parts = [
      ...marks.map((mark): StackPart => ({ name: `[${mark}]`, kind: 'mark' })),
      ...sample.path.map(({ name, inlined }): StackPart => ({ name, kind: inlined ? 'inlined' : 'call' })).reverse(),
    ];
    return { parts, weight: sample.hits, key: parts.map(({ name, kind }) => `${name}\0${kind}\0`).join('') };
  });
  const stacks = keyed.sort((left, right) => compareText(left.key, right.key));
  return { stacks, weightText: (weight) => plural(weight, 'hit') };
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
