// Folded stacks, for flame graphs: `host;parent;function HITS`. The format has no comments or labels, so a doubtful
// accuracy and the `--by` values become bracketed frames at the root.

import { compareText } from '../base/text';
import type { Profile } from '../counts/profile';
import { samplesOf } from './samples';

/** A semicolon would split the frame, a leading `#` start a comment, and a trailing number pass for a count. */
const MEANINGFUL = /;|^#| (?=[\d.]+$)/g;

function foldedFrame(name: string): string {
  return name.replace(MEANINGFUL, (character) => `\\x${character.charCodeAt(0).toString(16)}`);
}

export function foldedReport(profile: Profile): string {
  const stacks = new Map<string, number>();
  for (const sample of samplesOf(profile, true)) {
    const { accuracy } = sample.function;
    const frames = [
      ...(accuracy === 'exact' ? [] : [`[${accuracy}]`]),
      ...sample.labels.map(([name, value]) => `[${name}=${value}]`),
      ...sample.path.map((frame) => frame.name).reverse(),
    ];
    const stack = frames.map(foldedFrame).join(';');
    stacks.set(stack, (stacks.get(stack) ?? 0) + sample.hits);
  }
  return [...stacks]
    .sort(([left], [right]) => compareText(left, right))
    .map(([stack, hits]) => `${stack} ${hits}\n`)
    .join('');
}
