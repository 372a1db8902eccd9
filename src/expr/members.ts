// Finds a member by C++'s rules, of which C's are a part.
//
// btfgen encodes a base class as a member without a name. A virtual base has no fixed place, so it is a member of no
// size instead, whose name says where the object's vtable has its offset: `Base *__vbase_24[0]`.

import { virtualBaseSlot } from '../btf/virtual-bases';
import type { CField, CType, RecordType } from './c-types';
import { load, operation, type Place, plus, UNKNOWN } from './term';

/** From an object to one of its virtual bases: `slot` bytes before the vtable of the part at `offset`. */
interface VirtualStep {
  readonly offset: number;
  readonly slot: number;
}

/** Its `bitOffset` counts from where `steps` lead. */
export interface ClassMember extends CField {
  readonly steps: readonly VirtualStep[];
  /** The class that declares it, without its keyword. */
  readonly owner: string;
}

interface Found extends ClassMember {
  /** The last virtual base on the way, which all ways to it share; empty if there is none. */
  readonly within: string;
  readonly declarer: RecordType;
}

interface Base {
  readonly type: CType;
  readonly bitOffset: number;
  readonly slot: number | null;
}

/** Only damaged types inherit more deeply, or from themselves. */
const MAX_DEPTH = 64;

function className({ spelling }: CType): string {
  return spelling.replace(/^((const|volatile) )*(struct|union) /, '');
}

function isAnonymous(type: CType): boolean {
  return /^[({]|^$/.test(className(type)) && !className(type).includes('::');
}

function basesOf(record: RecordType): Base[] {
  return record.fields.flatMap(({ name, type, bitOffset, bitSize }): Base[] => {
    const slot = virtualBaseSlot(name);
    if (slot !== null && type.kind === 'array' && type.element.kind === 'pointer')
      return [{ type: type.element.target(), bitOffset: 0, slot }];
    const isClass = type.kind === 'record' || type.kind === 'opaque';
    return name === '' && bitSize === 0 && isClass && !isAnonymous(type) ? [{ type, bitOffset, slot: null }] : [];
  });
}

/** With those of its anonymous structs and unions, which are declared in the record itself. */
function ownFields(record: RecordType, base = 0): CField[] {
  return record.fields.flatMap((field) => {
    const { name, type } = field;
    const bitOffset = base + field.bitOffset;
    if (name !== '') return virtualBaseSlot(name) === null ? [{ ...field, bitOffset }] : [];
    return type.kind === 'record' && isAnonymous(type) ? ownFields(type, bitOffset) : [];
  });
}

/** The record and every class that it derives from, each once. */
function lineage(record: RecordType): Map<string, { type: CType; isVirtual: boolean }> {
  const classes = new Map([[className(record), { type: record as CType, isVirtual: false }]]);
  // A Map's iterator also visits what is added meanwhile.
  for (const { type } of classes.values()) {
    for (const base of type.kind === 'record' ? basesOf(type) : []) {
      const isVirtual = base.slot !== null || classes.get(className(base.type))?.isVirtual === true;
      classes.set(className(base.type), { type: base.type, isVirtual });
    }
  }
  return classes;
}

function throughBase({ type, bitOffset, slot }: Base, found: Found): Found {
  if (slot !== null)
    return { ...found, steps: [{ offset: 0, slot }, ...found.steps], within: found.within || className(type) };
  const [first, ...rest] = found.steps;
  if (first === undefined) return { ...found, bitOffset: bitOffset + found.bitOffset };
  return { ...found, steps: [{ ...first, offset: first.offset + bitOffset / 8 }, ...rest] };
}

function search(record: RecordType, name: string, known: Map<RecordType, Found[]>, depth: number): Found[] {
  const remembered = known.get(record);
  if (remembered !== undefined || depth > MAX_DEPTH) return remembered ?? [];
  const here = { steps: [], owner: className(record), within: '', declarer: record };
  const own = ownFields(record).find((field) => field.name === name);
  if (own !== undefined) return [{ ...own, ...here }];
  const found = basesOf(record).flatMap((base) => {
    const { type } = base;
    // As in C++, the name of a class is a member of it. That is the way to a member that is hidden.
    const isItself = className(type).replace(/<.*>/, '').split('::').at(-1) === name;
    const inherited = type.kind === 'record' ? search(type, name, known, depth + 1) : [];
    const itself = isItself && inherited.length === 0 ? [{ ...here, name, type, bitOffset: 0, bitSize: 0 }] : [];
    return [...inherited, ...itself].map((member) => throughBase(base, member));
  });
  const distinct = [
    ...new Map(found.map((member) => [`${member.within} ${member.bitOffset} ${member.owner}`, member])).values(),
  ];
  // A member hides one of a virtual base also from the ways that go round it.
  const visible = distinct.filter(
    (member) =>
      !distinct.some((other) => other.owner !== member.owner && lineage(other.declarer).get(member.within)?.isVirtual),
  );
  // Two are enough to show an ambiguity, and a lattice of bases could double them at each level.
  known.set(record, visible.slice(0, 2));
  return visible.slice(0, 2);
}

/** More than one if the name is ambiguous. */
export function membersNamed(record: RecordType, name: string): ClassMember[] {
  return search(record, name, new Map(), 0);
}

export function memberNames(record: RecordType): string[] {
  const fields = [...lineage(record).values()].flatMap(({ type }) => (type.kind === 'record' ? ownFields(type) : []));
  return [...new Set(fields.map(({ name }) => name))];
}

/** The ways to the members of members that are called `name`, bar a prefix. The kernel has macros for them: `sk_state`. */
export function nestedNamesakes(record: RecordType, name: string): string[] {
  const stem = (text: string): string => text.replace(/^_*[a-z]+_(?=.)/, '');
  return ownFields(record).flatMap((outer) =>
    (outer.type.kind === 'record' ? memberNames(outer.type) : [])
      .filter((inner) => inner === name || (stem(name) !== name && stem(inner) === stem(name) && inner[0] === name[0]))
      .map((inner) => `${outer.name}.${inner}`),
  );
}

/** The bases whose members the metadata does not have. */
export function undescribedBases(record: RecordType): string[] {
  return [...lineage(record)].flatMap(([name, { type }]) => (type.kind === 'record' ? [] : [name]));
}

/** Where a member's `bitOffset` counts from, in an object at `place` (Itanium C++ ABI 2.5.2). */
export function ownerPlace(place: Place, { steps }: ClassMember): Place {
  if (steps.length === 0) return place;
  let address = 'address' in place ? place.address : UNKNOWN;
  for (const { offset, slot } of steps) {
    const part = plus(address, offset);
    address = operation('add', part, load(plus(load(part, 8), -slot), 8));
  }
  return { address };
}
