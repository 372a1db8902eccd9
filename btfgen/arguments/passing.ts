// How a type is passed under the System V ABI for x86-64 (section 3.2.3), as far as its debug information tells.
// arm64's convention is worked out from the same facts.

import { Attribute, DW_ATE, DW_TAG } from '../../src/dwarf/constants';
import { NO_REFERENCE, type Reference } from '../../src/dwarf/encoding';
import { Entry } from '../../src/dwarf/entry';
import type { Unit } from '../../src/dwarf/unit';

export type WordClass = 'integer' | 'vector';

export interface Passing {
  readonly size: number;
  readonly alignment: number;
  /** Whether its first two words hold anything but floating point. */
  readonly hasInteger: boolean;
  /** One for each eight bytes; or all of it is copied to the stack; or a pointer to it is passed. */
  readonly words: readonly WordClass[] | 'memory' | 'reference';
}

interface Field {
  readonly offset: number;
  readonly size: number;
  readonly kind: WordClass | 'x87';
}

interface Layout {
  readonly size: number;
  readonly alignment: number;
  /** Only those in the first two words matter. */
  readonly fields: readonly Field[];
  /** Whether C++ may copy it bit by bit. GCC does not say so of a class that has its own ways to be copied. */
  readonly trivial: boolean | 'unknown';
}

const WORD = 8;
const REGISTER_LIMIT = 2 * WORD;
const MAX_DEPTH = 32;
const DW_CC_pass_by_reference = 4;
const DW_CC_pass_by_value = 5;

function scalar(size: number, kind: Field['kind']): Layout {
  return { size, alignment: size, fields: [{ offset: 0, size, kind }], trivial: true };
}

function moved(fields: readonly Field[], distance: number): Field[] {
  return fields
    .map((field) => ({ ...field, offset: field.offset + distance }))
    .filter(({ offset }) => offset < REGISTER_LIMIT);
}

export class PassingReader {
  private layouts = new Map<Reference, Layout | null>();
  private passings = new Map<Layout, Passing | null>();
  private readonly entries = Array.from({ length: MAX_DEPTH * 2 }, () => new Entry());

  forget(): void {
    this.layouts = new Map();
    this.passings = new Map();
  }

  /** Null when that cannot be told. */
  ofParameter(unit: Unit, type: Reference): Passing | null {
    const layout = this.layoutOf(unit, type, 0);
    if (layout === null) return null;
    if (!this.passings.has(layout)) this.passings.set(layout, classify(layout));
    return this.passings.get(layout) ?? null;
  }

  /** Whether the caller passes a pointer for the result before the arguments; null when that cannot be told. */
  needsResultPointer(unit: Unit, type: Reference): boolean | null {
    const layout = type === NO_REFERENCE ? VOID : this.layoutOf(unit, type, 0);
    if (layout === null) return null;
    if (layout.size > REGISTER_LIMIT || layout.trivial === false) return true;
    // A long double alone comes back in a register of the x87.
    const isMixed = layout.fields.length > 1 && layout.fields.some(({ kind }) => kind === 'x87');
    return layout.trivial === 'unknown' || isMixed ? null : false;
  }

  private layoutOf(unit: Unit, type: Reference, depth: number): Layout | null {
    if (type === NO_REFERENCE) return VOID;
    if (depth >= MAX_DEPTH) return null;
    let layout = this.layouts.get(type);
    if (layout === undefined) {
      layout = this.read(this.entries[depth * 2].follow(unit, type).followSignature(), depth);
      this.layouts.set(type, layout);
    }
    return layout;
  }

  private read(entry: Entry, depth: number): Layout | null {
    const size = entry.number(Attribute.byteSize);
    switch (entry.tag) {
      case DW_TAG.pointer_type:
      case DW_TAG.reference_type:
      case DW_TAG.rvalue_reference_type:
        return POINTER;
      case DW_TAG.enumeration_type:
        return size > 0 ? scalar(size, 'integer') : null;
      case DW_TAG.base_type:
        if (size === 0 || entry.number(Attribute.encoding) === DW_ATE.complex_float) return null;
        if (!FLOATING.has(entry.number(Attribute.encoding)))
          return size <= REGISTER_LIMIT ? scalar(size, 'integer') : null;
        if (size <= WORD) return scalar(size, 'vector');
        return entry.string(Attribute.name) === 'long double' ? scalar(size, 'x87') : null;
      case DW_TAG.typedef:
      case DW_TAG.const_type:
      case DW_TAG.volatile_type:
      case DW_TAG.restrict_type:
        return entry.has(Attribute.alignment) ? null : this.layoutOf(entry.unit, entry.link(Attribute.type), depth + 1);
      case DW_TAG.array_type:
        return entry.has(Attribute.vector) ? null : this.readArray(entry, depth);
      case DW_TAG.structure_type:
      case DW_TAG.class_type:
      case DW_TAG.union_type:
        return entry.has(Attribute.declaration) ? null : this.readRecord(entry, depth);
      default:
        return null;
    }
  }

  private readArray(entry: Entry, depth: number): Layout | null {
    const element = this.layoutOf(entry.unit, entry.link(Attribute.type), depth + 1);
    if (element === null) return null;
    const child = this.entries[depth * 2 + 1];
    let count = 1;
    for (let more = child.firstChildOf(entry); more; more = child.nextSibling())
      count *= child.isConstant(Attribute.upperBound)
        ? child.number(Attribute.upperBound) + 1
        : child.number(Attribute.count);
    const first = Array.from({ length: Math.min(count, REGISTER_LIMIT) }, (_, index) => index * element.size);
    return { ...element, size: count * element.size, fields: first.flatMap((at) => moved(element.fields, at)) };
  }

  private readRecord(entry: Entry, depth: number): Layout | null {
    const size = entry.number(Attribute.byteSize);
    const stated = entry.number(Attribute.callingConvention);
    if (stated === DW_CC_pass_by_reference) return { size, alignment: WORD, fields: [], trivial: false };
    const name = entry.string(Attribute.name).replace(/<.*/, '');
    const child = this.entries[depth * 2 + 1];
    const fields = new Map<string, Field>();
    let alignment = entry.number(Attribute.alignment) || 1;
    let isPlain = true;
    for (let more = child.firstChildOf(entry); more; more = child.nextSibling()) {
      if (child.tag === DW_TAG.subprogram) {
        const method = child.string(Attribute.name);
        isPlain &&= method !== name && !method.startsWith('~');
      }
      if ((child.tag !== DW_TAG.member && child.tag !== DW_TAG.inheritance) || child.has(Attribute.declaration))
        continue;
      const member = this.layoutOf(child.unit, child.link(Attribute.type), depth + 1);
      const isBitfield = child.has(Attribute.bitSize);
      const offset = child.number(Attribute.memberLocation) + (child.number(Attribute.dataBitOffset) >> 3);
      if (member === null || (child.has(Attribute.memberLocation) && !child.isConstant(Attribute.memberLocation)))
        return null;
      // A packed struct.
      if (!isBitfield && offset % member.alignment !== 0) return null;
      isPlain &&= member.trivial === true && !child.string(Attribute.name).startsWith('_vptr');
      alignment = Math.max(alignment, member.alignment, child.number(Attribute.alignment));
      for (const field of moved(isBitfield ? scalar(1, 'integer').fields : member.fields, offset))
        fields.set(`${field.offset} ${field.size} ${field.kind}`, field);
    }
    if (size % alignment !== 0) return null;
    return {
      size,
      alignment,
      fields: [...fields.values()],
      trivial: isPlain || stated === DW_CC_pass_by_value || 'unknown',
    };
  }
}

/** Binary and decimal. */
const FLOATING: ReadonlySet<number> = new Set([DW_ATE.float, 0x0f]);
const POINTER = scalar(WORD, 'integer');
const VOID: Layout = { size: 0, alignment: 1, fields: [], trivial: true };

function classify({ size, alignment, fields, trivial }: Layout): Passing | null {
  if (trivial === 'unknown' || size === 0) return null;
  const hasInteger = fields.some(({ kind }) => kind === 'integer');
  if (!trivial) return { size: WORD, alignment: WORD, hasInteger, words: 'reference' };
  if (size > REGISTER_LIMIT || fields.some(({ kind }) => kind === 'x87'))
    return { size, alignment, hasInteger, words: 'memory' };
  const words: WordClass[] = [];
  for (let start = 0; start < size; start += WORD) {
    const inside = fields.filter((field) => field.offset < start + WORD && field.offset + field.size > start);
    // Padding, an empty class or a bitfield without a name, on which compilers differ.
    if (inside.length === 0) return null;
    words.push(inside.some(({ kind }) => kind === 'integer') ? 'integer' : 'vector');
  }
  return { size, alignment, hasInteger, words };
}
