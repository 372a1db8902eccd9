// C's operators on operands, with its promotions and signedness.

import { BOOL, type CType, INT, LONG, pointerTo } from './c-types';
import { ipEquals } from './network';
import {
  commonType,
  converted,
  describe,
  isWide,
  Misfit,
  negated,
  type Operand,
  promoted,
  scalarOf,
  textOf,
  truthOf,
  typeOf,
  valueAt,
  wideOf,
} from './operand';
import { type Infix, isComparison, type PrefixOperator } from './syntax';
import {
  COMM_LENGTH,
  constant,
  exactLength,
  extend,
  MAX_TEXT_LENGTH,
  type Operator,
  operation,
  type Term,
  UNKNOWN,
} from './term';
import type { SourceSpan } from './tokens';

/** For unsigned operands, then for signed ones. */
const ARITHMETIC: Readonly<Partial<Record<Infix, readonly [Operator, Operator]>>> = {
  '+': ['add', 'add'],
  '-': ['sub', 'sub'],
  '*': ['mul', 'mul'],
  '/': ['div', 'signed-div'],
  '%': ['mod', 'signed-mod'],
  '&': ['and', 'and'],
  '|': ['or', 'or'],
  '^': ['xor', 'xor'],
  '<<': ['shl', 'shl'],
  '>>': ['shr', 'sar'],
};
/** These keep a result within its operands' type by themselves. */
const CANNOT_OVERFLOW: ReadonlySet<Infix> = new Set(['%', '&', '|', '^', '>>']);

export function applyPrefix(span: SourceSpan, operator: PrefixOperator, operand: Operand): Operand {
  if (operator === '!') return valueAt(span, BOOL, negated(truthOf(operand)));
  if (operator === '*') return pointedAt(span, operand);
  if (operator === '&') {
    if (operand.kind !== 'object') throw new Misfit(operand, 'This has no address.');
    return valueAt(span, pointerTo(operand.type), 'address' in operand.place ? operand.place.address : UNKNOWN);
  }
  const { type, term } = promoted(operand);
  const result = operation(operator === '-' ? 'mul' : 'xor', term, constant(-1));
  return valueAt(span, type, extend(result, type.size * 8, type.signed));
}

export function pointedAt({ start, end }: SourceSpan, pointer: Operand): Operand {
  const kind = typeOf(pointer)?.kind;
  const { type, term } = kind === 'pointer' || kind === 'array' ? scalarOf(pointer) : { type: INT, term: UNKNOWN };
  if (type.kind !== 'pointer') throw new Misfit(pointer, `A pointer is needed here, and this is ${describe(pointer)}.`);
  const target = type.target();
  if (target.kind === 'opaque') {
    throw new Misfit(pointer, `This points to ${target.spelling}, which cannot be read: ${target.why}.`);
  }
  return { kind: 'object', type: target, place: { address: term }, start, end };
}

export function applyCast(span: SourceSpan, type: CType, operand: Operand): Operand {
  if (type.kind === 'pointer') return valueAt(span, type, wideOf(operand).low);
  if (type.kind !== 'integer' || type.size > 8) {
    throw new Misfit(span, 'A value can be cast only to a pointer or to an integer of up to 64 bits.');
  }
  const term = type.role === 'bool' ? truthOf(operand) : extend(wideOf(operand).low, type.size * 8, type.signed);
  return valueAt(span, type, term);
}

/** Any operator but `&&` and `||`, which can do without an operand. */
export function applyInfix(span: SourceSpan, operator: Infix, left: Operand, right: Operand): Operand {
  if (isComparison(operator)) return valueAt(span, BOOL, compare(span, operator, left, right));
  const stepped = operator === '+' || operator === '-' ? stepPointer(span, operator, left, right) : null;
  if (stepped !== null) return stepped;
  const [first, second] = [promoted(left), promoted(right)];
  const isShift = operator === '<<' || operator === '>>';
  const type = isShift ? first.type : commonType(first.type, second.type);
  const amount = isShift ? shiftAmount(right, second.term, type.size * 8) : converted(second, type);
  if ((operator === '/' || operator === '%') && amount.kind === 'constant' && amount.value === 0n) {
    throw new Misfit(right, 'This divides by zero.');
  }
  const term = operation(ARITHMETIC[operator]?.[Number(type.signed)] ?? 'add', converted(first, type), amount);
  return valueAt(span, type, CANNOT_OVERFLOW.has(operator) ? term : extend(term, type.size * 8, type.signed));
}

/** C leaves a shift by the operand's width or more undefined, which here means unknown. */
function shiftAmount(span: SourceSpan, amount: Term, bits: number): Term {
  if (amount.kind === 'constant') {
    if (amount.value < bits) return amount;
    const advice = bits < 64 ? 'For 64 bits, write 1UL or cast to (u64).' : '';
    throw new Misfit(span, `A ${bits}-bit value can be shifted by 0 to ${bits - 1} only.`, () => advice);
  }
  // The interpreter refuses 64 and more, so move bit 5 up there.
  return bits === 64
    ? amount
    : operation('or', amount, operation('shl', operation('and', amount, constant(32)), constant(1)));
}

/** Null unless one of the operands is a pointer. */
function stepPointer(span: SourceSpan, operator: '+' | '-', left: Operand, right: Operand): Operand | null {
  const [first, second] = [scalarOf(left), scalarOf(right)];
  const [pointer, other] = first.type.kind === 'pointer' ? [first, second] : [second, first];
  if (pointer.type.kind !== 'pointer') return null;
  const target = pointer.type.target();
  if (target.size === 0 && !/\bvoid$/.test(target.spelling)) {
    throw new Misfit(span, `The size of ${target.spelling} is not known, so a pointer to it cannot be moved.`);
  }
  const stride = constant(Math.max(target.size, 1));
  const bothPointers = other.type.kind === 'pointer';
  if (operator === '+' ? bothPointers : pointer !== first) {
    throw new Misfit(span, 'A pointer can have an integer added, or an integer or a pointer taken away.');
  }
  if (bothPointers)
    return valueAt(span, LONG, operation('signed-div', operation('sub', first.term, second.term), stride));
  const distance = operation('mul', other.term, stride);
  return valueAt(span, pointer.type, operation(operator === '+' ? 'add' : 'sub', pointer.term, distance));
}

function compareWords(operator: Infix, left: Term, right: Term, signed: boolean): Term {
  if (operator === '==' || operator === '!=') return operation(operator === '==' ? 'eq' : 'ne', left, right);
  if (operator === '<') return operation(signed ? 'lt' : 'below', left, right);
  if (operator === '>') return operation(signed ? 'gt' : 'above', left, right);
  if (signed) return operation(operator === '<=' ? 'le' : 'ge', left, right);
  return negated(operation(operator === '<=' ? 'above' : 'below', left, right));
}

function compare(span: SourceSpan, operator: Infix, left: Operand, right: Operand): Term {
  if (typeOf(left) === null || typeOf(right) === null) return compareText(span, operator, left, right);
  if (isWide(left) || isWide(right)) {
    const [first, second] = [wideOf(left), wideOf(right)];
    const lows = compareWords(operator, first.low, second.low, false);
    const byLows = operation('both', operation('eq', first.high, second.high), lows);
    if (operator === '==') return byLows;
    const strict = operator === '!=' ? '!=' : operator[0] === '<' ? '<' : '>';
    return operation('either', compareWords(strict, first.high, second.high, first.signed && second.signed), byLows);
  }
  const [first, second] = [promoted(left), promoted(right)];
  const type = commonType(first.type, second.type);
  // Zero-extended 32-bit values order the same either way, and signed comparisons come in every form.
  return compareWords(operator, converted(first, type), converted(second, type), type.signed || type.size < 8);
}

function compareText(span: SourceSpan, operator: Infix, left: Operand, right: Operand): Term {
  const [subject, literal] = right.kind === 'literal' ? [left, right] : [right, left];
  if (operator !== '==' && operator !== '!=') throw new Misfit(span, 'Strings can be compared by == and != only.');
  if (literal.kind !== 'literal' || subject.kind === 'literal') {
    throw new Misfit(span, 'A string of the traced code can be compared only with one in double quotes.');
  }
  if (subject.kind === 'path') {
    const advice = 'Group by it with --by, or compare one name: file->f_path.dentry->d_name.name.';
    throw new Misfit(subject, 'A path cannot be compared.', () => advice);
  }
  if (subject.kind === 'label') throw new Misfit(subject, 'This chooses among quoted strings. Test its condition.');
  if (subject.kind === 'ip') {
    const same = ipEquals(subject.words, literal);
    return operator === '==' ? same : negated(same);
  }
  const type = typeOf(subject);
  const element = type?.kind === 'array' ? type.element : type?.kind === 'pointer' ? type.target() : null;
  const text = textOf(subject, element?.size === 1);
  if (text === null) {
    const advice =
      element === null ? 'Leave out the quotes of a number or an enum name.' : 'To read it as one, use str().';
    throw new Misfit(subject, `This is ${describe(subject)}, not a string.`, () => advice);
  }
  const { bytes } = literal;
  const limit = text === 'comm' ? COMM_LENGTH : Math.min(text.limit, MAX_TEXT_LENGTH);
  const length = exactLength(text);
  if (length === null && bytes.includes(0))
    throw new Misfit(literal, 'A string ends at its first NUL, so it cannot hold one.');
  if (bytes.length > limit) {
    throw new Misfit(literal, `This has ${bytes.length} bytes, and no more than ${limit} can match here.`);
  }
  const same: Term =
    text !== 'comm' && text.address.kind === 'unknown' ? UNKNOWN : { kind: 'text-equals', text, bytes };
  const equal = length === null ? same : operation('both', operation('eq', length, constant(bytes.length)), same);
  return operator === '==' ? equal : negated(equal);
}
