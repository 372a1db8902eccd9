// `?:` on numbers, pointers and strings.

import { byteOrderOf } from './c-types';
import {
  commonType,
  converted,
  describe,
  Misfit,
  type Operand,
  promoted,
  scalarOf,
  textOf,
  typeOf,
  valueAt,
} from './operand';
import { asString } from './string-classes';
import { choice, constant, MAX_TEXT_LENGTH, operation, plus, type Term, type Text } from './term';
import type { SourceSpan } from './tokens';

function labelsOf(operand: Operand): { readonly labels: readonly Buffer[]; readonly term: Term } | null {
  if (operand.kind === 'literal') return { labels: [operand.bytes], term: constant(0) };
  return operand.kind === 'label' ? operand : null;
}

function lengthOf({ limit, length }: Exclude<Text, 'comm'>): Term {
  const most = constant(Math.min(limit, MAX_TEXT_LENGTH + 1));
  return length === null ? most : choice(operation('below', length, most), length, most);
}

export function applyChoice({ start, end }: SourceSpan, condition: Term, ...sides: Operand[]): Operand {
  const span = { start, end };
  const areScalars = sides.every((side) => ['pointer', 'integer'].includes(typeOf(side)?.kind ?? ''));
  const [ifTrue, ifFalse] = areScalars ? sides : sides.map(asString);
  const pick = (first: Term, second: Term): Term => choice(condition, first, second);
  const [early, late] = [labelsOf(ifTrue), labelsOf(ifFalse)];
  if (early !== null && late !== null) {
    const term = pick(early.term, plus(late.term, early.labels.length));
    return { ...span, kind: 'label', labels: [...early.labels, ...late.labels], term };
  }
  if (ifTrue.kind === 'ip' && ifFalse.kind === 'ip') {
    return { ...span, kind: 'ip', words: ifTrue.words.map((word, index) => pick(word, ifFalse.words[index])) };
  }
  const [one, other] = [textOf(ifTrue, false), textOf(ifFalse, false)];
  const arePointers = typeOf(ifTrue)?.kind === 'pointer' && typeOf(ifFalse)?.kind === 'pointer';
  if (one !== null && one !== 'comm' && other !== null && other !== 'comm' && !arePointers) {
    const [address, length] = [pick(one.address, other.address), pick(lengthOf(one), lengthOf(other))];
    const counted = one.counted === true && other.counted === true;
    return { ...span, kind: 'text', text: { address, length, limit: Math.max(one.limit, other.limit), counted } };
  }
  if (typeOf(ifTrue) === null || typeOf(ifFalse) === null) {
    const advice = 'Both must be numbers, pointers, IP addresses, quoted strings, or strings in memory.';
    throw new Misfit(span, 'The two sides of this : do not go together.', () => advice);
  }
  const [first, second] = [scalarOf(ifTrue), scalarOf(ifFalse)];
  // Zero is the same in both byte orders.
  const raw = [first, second].find(({ type }) => byteOrderOf(type) === 'raw');
  if (raw && [first, second].some(({ term }) => term.kind === 'constant' && term.value === 0n))
    return valueAt(span, raw.type, pick(first.term, second.term));
  // C would promote these too, and so lose the names of an enum.
  const isSameType = first.type.spelling === second.type.spelling && !('bitSize' in ifTrue || 'bitSize' in ifFalse);
  if (isSameType) return valueAt(span, first.type, pick(first.term, second.term));
  const pointers = [first, second].filter(({ type }) => type.kind === 'pointer');
  if (pointers.length > 0) {
    const targets = new Set(pointers.map(({ type }) => type.spelling.replace(/\b(const|volatile) /g, '')));
    if (targets.size > 1) {
      const problem = `One side of this : is ${describe(ifTrue)}, and the other ${describe(ifFalse)}.`;
      throw new Misfit(span, problem, () => 'Cast one of them.');
    }
    return valueAt(span, pointers[0].type, pick(first.term, second.term));
  }
  const [left, right] = [promoted(ifTrue), promoted(ifFalse)];
  const type = commonType(left.type, right.type);
  return valueAt(span, type, pick(converted(left, type), converted(right, type)));
}
