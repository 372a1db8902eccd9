// `.` and `->` on operands.

import { type CField, type CType, INT, integerType, type RecordType, type TypeScope } from './c-types';
import { memberNames, membersNamed, nestedNamesakes, ownerPlace, undescribedBases } from './members';
import { describe, listNames, Misfit, type Operand, typeBehind, typeOf, valueAt } from './operand';
import { pointedAt } from './operators';
import { byVariant, rustEnumOf, variantPlace } from './rust-enums';
import type { NodeOf } from './syntax';
import { bitsAt, constant, placeAt } from './term';
import type { SourceSpan } from './tokens';

/** Older code ends a struct with `char name[1]` to mean "as many as follow". */
function isOpenEnded({ fields }: RecordType, { name, type, bitOffset }: CField): boolean {
  const isOneChar =
    type.kind === 'array' && type.count === 1 && type.element.kind === 'integer' && type.element.role === 'char';
  return isOneChar && bitOffset > 0 && fields.at(-1)?.name === name;
}

export function memberOf(node: Omit<NodeOf<'member'>, 'kind' | 'object'>, operand: Operand): Operand {
  const { member, start, end } = node;
  const kind = typeOf(operand)?.kind;
  if (node.arrow ? kind === 'record' : kind === 'pointer') {
    const advice = `Write ${node.arrow ? '.' : '->'}${member.text}.`;
    throw new Misfit(
      operand,
      `This is ${describe(operand)}, ${node.arrow ? 'not' : 'which is'} a pointer.`,
      () => advice,
    );
  }
  const object = node.arrow ? pointedAt(operand, operand) : operand;
  if (object.kind !== 'object' || object.type.kind !== 'record') {
    const type = typeOf(object);
    const why = type?.kind === 'opaque' ? `: ${type.why}` : '';
    throw new Misfit(operand, `This is ${describe(operand)}, which has no members to read${why}.`);
  }
  const record = object.type;
  const rustEnum = rustEnumOf(record);
  if (rustEnum !== null) {
    const names = rustEnum.variants.map(({ name }) => name);
    const index = names.indexOf(member.text);
    if (index < 0)
      throw new Misfit(member, `${record.spelling} has no variant ${member.text}.`, () =>
        listNames(member.text, 'Its variants', names),
      );
    return {
      kind: 'object',
      type: rustEnum.variants[index].type,
      place: variantPlace(rustEnum, object.place, index),
      start,
      end,
    };
  }
  const [field, rival] = membersNamed(record, member.text);
  if (field === undefined) {
    const unknown = undescribedBases(record).join(' and ');
    const problem = unknown === '' ? '' : `, unless it is in ${unknown}, whose members the BTF lacks`;
    throw new Misfit(member, `${record.spelling} has no member ${member.text}${problem}.`, () => {
      const nested = nestedNamesakes(record, member.text).slice(0, 3).join(' or ');
      return nested === '' ? listNames(member.text, 'Its members', memberNames(record)) : `Did you mean ${nested}?`;
    });
  }
  if (rival !== undefined) {
    const problem = `${record.spelling} inherits ${member.text} more than once: from ${field.owner} and from ${rival.owner}.`;
    throw new Misfit(member, problem, () => `Name the base class first, as in ->Base.${member.text}.`);
  }
  const place = ownerPlace(object.place, field);
  const { bitOffset, bitSize } = field;
  const type = 'address' in place && isOpenEnded(record, field) ? { ...field.type, count: 0, size: 0 } : field.type;
  if (bitSize === 0) return { kind: 'object', type, place: placeAt(place, bitOffset / 8, type.size), start, end };
  if (bitSize > 64) throw new Misfit(member, 'A bitfield of more than 64 bits cannot be read.');
  const signed = type.kind === 'integer' && type.signed;
  const term = bitsAt(place, bitOffset, bitSize, signed);
  return { kind: 'value', type: type.size > 8 ? integerType(8, signed) : type, term, bitSize, start, end };
}

/** A Rust enum's variant alone, as a C enum would have it. Any other operand stays as it is. */
export function asVariant(operand: Operand): Operand {
  const shape = rustEnumOf(typeOf(operand));
  if (operand.kind !== 'object' || shape === null) return operand;
  const { type, place } = operand;
  const enumerators = shape.variants.map(({ name }, index) => ({ name, value: BigInt(index) }));
  return valueAt(operand, { ...INT, spelling: type.spelling, enumerators }, byVariant(shape, place, constant));
}

/** Follows members' names, through pointers and structs alike. */
export function reach(operand: Operand, ...names: readonly string[]): Operand {
  const { start, end } = operand;
  return names.reduce((object, text) => {
    const arrow = typeOf(object)?.kind === 'pointer';
    return memberOf({ arrow, member: { text, start, end }, start, end }, object);
  }, operand);
}

/** `struct file` for such a struct, or for a pointer to one. */
export function recordNameOf(operand: Operand): string {
  const type = typeBehind(operand);
  return type?.kind === 'record' ? `struct ${type.tag}` : '';
}

export function structNamed(types: TypeScope, name: string, span: SourceSpan): CType {
  const found = types.typesNamed(['struct', name]);
  if (found.length === 1) return found[0];
  throw new Misfit(span, `This needs the kernel's struct ${name}, and the BTF has ${found.length} of that name.`);
}
