// Gives an expression its meaning at one site: resolves names and members, and lowers the rest to terms.

import { ERRNO_BY_NAME } from '../base/errno';
import type { Location } from '../sites/location';
import type { Parameter, Site } from '../sites/model';
import { asVariant, memberOf } from './access';
import {
  BOOL,
  byteOrderOf,
  type CType,
  INT,
  integerType,
  LONG,
  pointerTo,
  type TypeScope,
  UNSIGNED_LONG,
} from './c-types';
import { applyChoice } from './choice';
import type { Global, Globals } from './globals';
import { applyNtoh, applyNtop, byValue, inOneOrder } from './network';
import {
  describe,
  listNames,
  Misfit,
  MissingParameter,
  type Operand,
  promoted,
  textOf,
  truthOf,
  typeOf,
  valueAt,
} from './operand';
import { applyCast, applyInfix, applyPrefix, pointedAt } from './operators';
import { headerOf } from './packets';
import { pathOf } from './paths';
import { variantNamed } from './rust-enums';
import { asKnownString } from './string-classes';
import type { NodeOf, SyntaxNode, TypeName } from './syntax';
import { OWNER_NAMES, ownerOperand } from './task';
import { choice, constant, operation, placeAt, TASK_VALUES, type Term, termPlace, UNKNOWN } from './term';
import type { SourceSpan } from './tokens';

export const TASK_NAMES: readonly string[] = ['pid', 'tid', 'cpu', 'comm'];
export const OUTCOME_NAMES: readonly string[] = ['$duration', '$retval'];

/** What is known of a site's calls at their exit. */
export interface Outcome {
  readonly isTimed: boolean;
  /** Null if the result is unavailable. */
  readonly resultRegister: number | null;
}

/** Hears how each part of an expression fared, for every function that it is tried on. */
export interface Witness {
  fitted(node: SyntaxNode): void;
  /** A big-endian number is used as if it were not. */
  readRaw(operand: Operand): void;
  readGlobal(global: Global): void;
  misfitted(node: SyntaxNode, misfit: Misfit): void;
}

export interface Context {
  readonly types: TypeScope;
  readonly site: Site;
  readonly globals: Globals;
  /** Those of all selected functions. */
  readonly functionNames: ReadonlySet<string>;
  /** In a named column, every big-endian number stands for its value. */
  readonly decodesAll: boolean;
  readonly params: readonly Parameter[];
  readonly locations: readonly (Location | null)[];
  /** Those of all selected functions, with how to list one. A name means the same thing at every site. */
  readonly parameterNames: ReadonlyMap<string, string>;
  readonly witness: Witness | null;
  /** Null if the metadata has no prototype. */
  readonly returnTypeId: number | null;
  readonly outcome: () => Outcome;
}

export function parameterOperand({ types, params, locations }: Context, index: number): Operand {
  const type = types.typeOf(params[index].typeId);
  return { kind: 'object', type, place: termPlace(locations[index] ?? null), start: 0, end: 0 };
}

export function durationOperand({ outcome }: Context, span: SourceSpan): Operand {
  return valueAt(span, LONG, outcome().isTimed ? { kind: 'outcome', value: 'duration' } : UNKNOWN);
}

export function resultOperand({ types, returnTypeId, outcome }: Context, span: SourceSpan): Operand {
  if (returnTypeId === null) return valueAt(span, LONG, UNKNOWN);
  const type = types.typeOf(returnTypeId);
  if (type.kind === 'opaque' && type.size === 0) throw new Misfit(span, 'The function returns nothing.');
  const register = outcome().resultRegister;
  const low: Term = register === null ? UNKNOWN : { kind: 'outcome', value: { register } };
  return { kind: 'object', type, place: { low, high: UNKNOWN }, start: span.start, end: span.end };
}

/** Runs one step of an evaluation. A step that does not suit this function gives null, which reads as unknown. */
export function attempt<Result>(context: Context, node: SyntaxNode, step: () => Result | null): Result | null {
  try {
    const result = step();
    if (result !== null) context.witness?.fitted(node);
    return result;
  } catch (error) {
    if (!(error instanceof Misfit)) throw error;
    context.witness?.misfitted(node, error);
    return null;
  }
}

/** Evaluates a whole expression and puts it to `use`, which may find fault with it too. */
export function evaluate<Result>(context: Context, root: SyntaxNode, use: (operand: Operand) => Result): Result | null {
  return attempt(context, root, () => {
    const operand = meaningOf(context, root, null);
    return operand === null ? null : use(operand);
  });
}

function operandOf(context: Context, node: SyntaxNode, beside: CType | null = null): Operand | null {
  const operand = attempt(context, node, () => meaningOf(context, node, beside));
  return context.decodesAll && operand?.kind === 'object' && operand.type.kind === 'integer'
    ? byValue(operand)
    : operand;
}

/** `beside` is the type of the other operand, whose enumerators come first. */
function meaningOf(context: Context, node: SyntaxNode, beside: CType | null): Operand | null {
  switch (node.kind) {
    case 'name':
      return nameOf(context, node, beside);
    case 'number':
      return valueAt(node, integerType(node.size, node.signed), constant(node.value));
    case 'string':
      return { kind: 'literal', bytes: node.bytes, start: node.start, end: node.end };
    case 'infix':
      return infixOf(context, node, beside);
    case 'choice': {
      // One expression can then serve functions whose parameters have nothing in common.
      const isHere = functionTest(context, node.condition);
      if (isHere !== null) return asLabel(operandOf(context, isHere ? node.ifTrue : node.ifFalse, beside));
      const condition = evaluate(context, node.condition, truthOf);
      const [ifTrue, ifFalse] = [node.ifTrue, node.ifFalse].map((side) => operandOf(context, side, beside));
      if (condition === null || ifTrue === null || ifFalse === null) return null;
      noticeRawUse(context, ifTrue, ifFalse);
      return inOneOrder([ifTrue, ifFalse], (...sides) => applyChoice(node, condition, ...sides));
    }
    case 'member': {
      const object = operandOf(context, node.object);
      return object && memberOf(node, object);
    }
    case 'index': {
      const [object, index] = [operandOf(context, node.object), operandOf(context, node.index)];
      return object && index && elementOf(node, object, index);
    }
    case 'call': {
      const operand = operandOf(context, node.operand);
      return operand && callOf(context, node, operand);
    }
    case 'str': {
      const [pointer, length] = [operandOf(context, node.operand), node.length && operandOf(context, node.length)];
      return pointer && (node.length !== null && length === null ? null : stringOf(node, pointer, length));
    }
    case 'cast': {
      const [type, operand] = [castType(context.types, node.type), operandOf(context, node.operand)];
      return operand && inOneOrder([operand], (only) => applyCast(node, type, only));
    }
    case 'prefix': {
      const operand = operandOf(context, node.operand, beside);
      return operand && inOneOrder([operand], (only) => applyPrefix(node, node.operator, only));
    }
  }
}

function callOf({ types }: Context, node: NodeOf<'call'>, operand: Operand): Operand {
  const { name } = node;
  if (name === 'ntohs' || name === 'ntohl') return applyNtoh(node, name === 'ntohs' ? 2 : 4, operand);
  if (name === 'path') return pathOf(types, node, operand);
  if (name === 'ntop') return applyNtop(node, operand);
  return headerOf(types, node, name, operand);
}

/** The answer to `$func == "NAME"` or `!=` at this site; null for any other expression. */
function functionTest({ site, functionNames }: Context, node: SyntaxNode): boolean | null {
  if (node.kind !== 'infix' || (node.operator !== '==' && node.operator !== '!=')) return null;
  const [subject, literal] = node.left.kind === 'string' ? [node.right, node.left] : [node.left, node.right];
  if (subject.kind !== 'name' || subject.text !== '$func' || literal.kind !== 'string') return null;
  const name = literal.bytes.toString();
  if (functionNames.has(name)) return (name === site.function.name) === (node.operator === '==');
  throw new Misfit(literal, 'No selected function has this name.', () =>
    listNames(name, 'They are', [...functionNames]),
  );
}

function asLabel(operand: Operand | null): Operand | null {
  if (operand?.kind !== 'literal') return operand;
  return { kind: 'label', labels: [operand.bytes], term: constant(0), start: operand.start, end: operand.end };
}

function infixOf(context: Context, node: NodeOf<'infix'>, beside: CType | null): Operand | null {
  const { operator } = node;
  const isHere = functionTest(context, node);
  if (isHere !== null) return valueAt(node, BOOL, constant(Number(isHere)));
  if (operator === '&&' || operator === '||') {
    const truth = (side: SyntaxNode): Term => evaluate(context, side, truthOf) ?? UNKNOWN;
    return valueAt(node, BOOL, operation(operator === '&&' ? 'both' : 'either', truth(node.left), truth(node.right)));
  }
  // The side that may be an enumerator goes second, so that the other side's type can choose among namesakes.
  const isConstantName = (side: SyntaxNode): boolean => side.kind === 'name' && !context.parameterNames.has(side.text);
  const swapped =
    node.left.kind === 'name' &&
    isConstantName(node.left) &&
    !(isConstantName(node.right) && context.globals.has(context.site, node.left.text));
  const given = operandOf(context, swapped ? node.right : node.left, beside);
  const namesVariant = (operator === '==' || operator === '!=') && isConstantName(swapped ? node.left : node.right);
  const first = given && namesVariant ? asVariant(given) : given;
  const firstType = first && typeOf(first);
  const isEnum = firstType?.kind === 'integer' && firstType.enumerators.length > 0;
  const second = operandOf(context, swapped ? node.left : node.right, isEnum ? firstType : beside);
  // C allows this, and it would quietly find no error.
  const isSignTest = node.right.kind === 'number' && node.right.value === 0n && (operator === '<' || operator === '>=');
  if (isSignTest && node.left.kind === 'name' && node.left.text === '$retval') {
    const result = swapped ? second : first;
    const type = result && typeOf(result);
    if (type?.kind === 'pointer' || (type?.kind === 'integer' && !type.signed)) {
      const test = type.size === 8 ? '(u64)$retval >= (u64)-4095' : `(s${type.size * 8})$retval < 0`;
      throw new Misfit(
        node,
        `The result is of type ${type.spelling}, which is never below 0.`,
        () => `To find errors, write ${test}.`,
      );
    }
  }
  if (first === null || second === null) return null;
  noticeRawUse(context, first, second);
  const hasLiteral = first.kind === 'literal' || second.kind === 'literal';
  const sides = (swapped ? [second, first] : [first, second]).map((side) => (hasLiteral ? asKnownString(side) : side));
  return inOneOrder(sides, (left, right) => applyInfix(node, operator, left, right));
}

/** A raw big-endian number goes well with 0 and with its like. */
function noticeRawUse({ witness }: Context, ...sides: readonly [Operand, Operand]): void {
  const raw = sides.find((side) => byteOrderOf(typeOf(side)) === 'raw');
  const isZero = (side: Operand): boolean =>
    side.kind === 'value' && side.term.kind === 'constant' && side.term.value === 0n;
  if (raw && sides.some((side) => byteOrderOf(typeOf(side)) === undefined && !isZero(side))) witness?.readRaw(raw);
}

function nameOf(context: Context, node: NodeOf<'name'>, beside: CType | null): Operand {
  const { text, start, end } = node;
  if (context.parameterNames.has(text)) {
    const index = context.params.findIndex(({ name }) => name === text);
    if (index < 0) throw new MissingParameter(node, `There is no parameter ${text}.`);
    return { ...parameterOperand(context, index), start, end };
  }
  if (text === '$func')
    return { kind: 'label', labels: [Buffer.from(context.site.function.name)], term: constant(0), start, end };
  if (text === '$duration') return durationOperand(context, node);
  if (text === '$retval') return resultOperand(context, node);
  const taskName = text.replace(/^\$/, '');
  if (taskName === 'comm') return { kind: 'text', text: 'comm', start, end };
  const value = TASK_VALUES.find((name) => name === taskName && TASK_NAMES.includes(name));
  if (value !== undefined) return valueAt(node, INT, { kind: 'task', value });
  if (OWNER_NAMES.includes(taskName) && context.types.enumeratorsNamed(text).length === 0) {
    return ownerOperand(context.types, context.site.image.info.kind === 'program', taskName, node);
  }
  if (text === 'NULL') return valueAt(node, UNSIGNED_LONG, constant(0));
  if (text === 'true' || text === 'false') return valueAt(node, BOOL, constant(Number(text === 'true')));
  return constantOrGlobal(context, node, beside);
}

function constantOrGlobal(context: Context, node: NodeOf<'name'>, beside: CType | null): Operand {
  const { types, parameterNames, globals, site } = context;
  const { text } = node;
  const preferred = beside?.kind === 'integer' ? beside.enumerators : [];
  const own = preferred.find(({ name }) => name === text) ?? (beside && variantNamed(beside, text));
  const found = own && beside !== null ? [{ value: own.value, type: beside }] : types.enumeratorsNamed(text);
  if (found.length > 1) {
    const values = found.map(({ value, type }) => `${value} in ${type.spelling}`).join(', ');
    throw new Misfit(node, `${text} has several values: ${values}.`, () => 'Write the number that you mean.');
  }
  const errno = ERRNO_BY_NAME.get(text);
  if (found.length === 0 && errno !== undefined) return valueAt(node, INT, constant(errno));
  if (found.length === 0) {
    const global = globals.at(site, node);
    if (global !== null) {
      context.witness?.readGlobal(global);
      return global.operand;
    }
    throw new Misfit(node, `${text} is not a parameter, an enum name or a global variable.`, () => {
      const macros = /^[A-Z]/.test(text) ? '\nBTF holds no macros: for a #define, write its number.' : '';
      if (preferred.length > 0) {
        return (
          listNames(
            text,
            `The names of ${beside?.spelling}`,
            preferred.map(({ name }) => name),
          ) + macros
        );
      }
      const builtIn = [...TASK_NAMES, ...OWNER_NAMES, '$func', ...OUTCOME_NAMES];
      const variables = globals.names(site);
      const constants = macros === '' ? [] : [...types.enumeratorNames()];
      const others = [...parameterNames.keys(), ...builtIn].concat(constants, variables ?? []);
      const lacking = variables === null ? '\nThis metadata has no global variables; btfgen records them.' : '';
      const list = listNames(text, 'The parameters', [...parameterNames.values()], others);
      return `${list} There are also ${builtIn.join(', ')}.${macros}${lacking}`;
    });
  }
  const [{ value, type }] = found;
  return valueAt(node, BigInt.asIntN(32, value) === value ? INT : type, constant(value));
}

function elementOf(node: NodeOf<'index'>, object: Operand, index: Operand): Operand {
  const { term } = promoted(index);
  if (object.kind === 'object' && object.type.kind === 'array' && term.kind === 'constant') {
    const { element, count } = object.type;
    // Older code ends a struct with an array of 0 or 1 elements to mean "as many as follow".
    if (count > 1 && term.value >= count)
      throw new Misfit(index, `${object.type.spelling} has elements 0 to ${count - 1}.`);
    if (term.value < count) {
      const place = placeAt(object.place, Number(term.value) * element.size, element.size);
      return { kind: 'object', type: element, place, start: node.start, end: node.end };
    }
  }
  pointedAt(object, object);
  return pointedAt(node, applyInfix(node, '+', object, index));
}

function stringOf({ start, end }: NodeOf<'str'>, pointer: Operand, length: Operand | null): Operand {
  const text = textOf(asKnownString(pointer), true);
  if (text === null || text === 'comm') {
    throw new Misfit(pointer, `str() needs a pointer or an array, and this is ${text ?? describe(pointer)}.`);
  }
  if (length === null) return { kind: 'text', text, start, end };
  const { term } = promoted(length);
  const shorter = text.length === null ? term : choice(operation('below', term, text.length), term, text.length);
  const isLimit = term.kind === 'constant' && !text.counted;
  const cut = isLimit ? { limit: Math.min(text.limit, Number(term.value)) } : { length: shorter };
  return { kind: 'text', text: { ...text, ...cut }, start, end };
}

function castType(types: TypeScope, name: TypeName): CType {
  const found = types.typesNamed(name.words);
  const spelling = name.words.join(' ');
  if (found.length > 1) throw new Misfit(name, `${found.length} different types are called ${spelling}.`);
  if (found.length === 0) {
    const asStruct = name.words.length === 1 && types.typesNamed(['struct', spelling]).length > 0;
    throw new Misfit(name, `The BTF has no type ${spelling}.`, () => (asStruct ? `Write struct ${spelling}.` : ''));
  }
  let [type] = found;
  for (let star = 0; star < name.stars; star++) type = pointerTo(type);
  return type;
}
