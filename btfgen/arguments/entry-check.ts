// Checks a function's arguments at its first instruction against the calling convention.
//
// A location that DWARF gives for the whole function is the one after the prologue, where a debugger stops. Without
// optimisation it is a home that has not been written yet; with it, the prologue may have moved or swapped registers.
// A location list does describe the entry. So lists are kept, and tell whether the function follows the convention at
// all, and the other locations are replaced by the convention's.

import type { IntList } from '../../src/base/int-list';
import { Attribute, DW_FORM, DW_OP } from '../../src/dwarf/constants';
import { blockAt } from '../../src/dwarf/entry';
import { isList } from '../../src/dwarf/lists';
import type { Unit } from '../../src/dwarf/unit';
import type { Location } from '../../src/sites/location';
import type { MappedImage } from '../image/mapped-image';
import type { OriginReader } from '../scan/origins';
import type { Scope } from '../scan/scope';
import { Slot } from '../scan/tree-reader';
import { type ArgumentTable, NO_ARGUMENT } from './argument-table';
import { type ArgumentPlace, argumentPlaces, isMicrosoftPlace } from './convention';
import { PassingReader } from './passing';

/** A clone's suffix. Link-time optimisation also renames functions that it has not changed. */
const CLONE = /\.(?!lto_priv\.\d+$|llvm\.\d+$|localalias$)/;
/** GCC describes every variant of a constructor or destructor with these, and passes them only to some. */
const OPTIONAL_PARAMETERS: ReadonlySet<string> = new Set(['__in_chrg', '__vtt_parm']);
/** What clang bases the frame of an unoptimised function on: rbp; x29, or in a leaf sp. */
const FRAME_REGISTERS = { 'x86-64': [6], arm64: [29, 31] };

function keyOf(location: Location | null): string | null {
  if (location?.kind === 'register') return `${location.register}`;
  if (location?.kind === 'pair') return `${location.low}:${location.high}`;
  return location?.kind === 'memory' ? `${location.register}+${location.offset}` : null;
}

interface Parameter extends ArgumentPlace {
  readonly index: number;
  /** Of its `DW_AT_location`; 0 or less if it has none. */
  readonly form: number;
  readonly stated: Location | null;
  readonly agrees: boolean;
}

export class EntryCheck {
  private readonly passing = new PassingReader();
  private readonly numbers = new Map<string, number>();
  private unit!: Unit;
  private compiler: 'gcc' | 'clang' | null = null;

  constructor(
    private readonly image: MappedImage,
    private readonly origins: OriginReader,
    private readonly slots: IntList,
    private readonly table: ArgumentTable,
  ) {}

  enterUnit(unit: Unit): void {
    this.unit = unit;
    this.passing.forget();
    const compiler = /^GNU (C|GIMPLE)/.test(unit.producer)
      ? 'gcc'
      : /clang version/.test(unit.producer)
        ? 'clang'
        : null;
    this.compiler = compiler;
  }

  /** Corrects `found`, the numbers of a body's arguments at its entry. Each has an `ArgumentShape`. */
  correct(body: Scope, found: Int32Array, shapes: Int32Array): void {
    if (this.compiler === null || body.argumentsAt < 0 || !this.hasDoubtfulLocation(body, shapes.length)) return;
    const symbol = this.image.functionAt(body.entry);
    if (symbol?.start !== body.entry || CLONE.test(symbol.name)) return;
    const prototype = this.origins.prototypeOf(this.unit, body.origin);
    const hasResultPointer = prototype && this.passing.needsResultPointer(this.unit, prototype.result);
    if (prototype === null || hasResultPointer === null) return;
    const passed = prototype.parameters
      .map((parameter, index) => ({ ...parameter, index, form: this.formOf(body, index) }))
      .filter(({ name, form }) => form !== 0 || !OPTIONAL_PARAMETERS.has(name));
    const passings = passed.map(({ type }) => this.passing.ofParameter(this.unit, type));
    const parameters = argumentPlaces(
      this.image.architecture,
      passings,
      hasResultPointer,
      this.compiler === 'clang',
    ).map((place, at): Parameter => {
      const { index, form } = passed[at];
      const stated = this.table.locations[found[index]];
      return { ...place, index, form, stated, agrees: stated !== null && keyOf(stated) === keyOf(place.location) };
    });

    const differing = parameters.filter(({ location, stated, agrees }) => location && keyOf(stated) && !agrees);
    const isMicrosoft = ({ stated }: Parameter, at: number): boolean =>
      stated === null || isMicrosoftPlace(stated, at + Number(hasResultPointer));
    if (this.image.architecture === 'x86-64' && differing.length > 0 && parameters.every(isMicrosoft)) {
      // The homes of the register arguments are still empty.
      for (const { index, stated } of parameters.slice(0, 4 - Number(hasResultPointer)))
        if (stated?.kind === 'memory') found[index] = NO_ARGUMENT;
      return;
    }
    if (differing.some(({ form, stated }) => isList(form) || stated?.kind === 'memory')) return;
    if (this.compiler === 'clang' && symbol.isLocal && !this.keepsPrototype(body, parameters)) return;
    for (const { index, form, location, agrees } of parameters) {
      // A parameter without a location may be one that callers do not bother to set.
      if (!agrees && form > 0 && !isList(form) && location !== null)
        found[index] = this.numberOf(location, shapes[index] >> 1);
    }
  }

  private formOf({ argumentsAt }: Scope, index: number): number {
    return this.slots.data[argumentsAt + (index + 1) * Slot.END + Slot.form];
  }

  private hasDoubtfulLocation(body: Scope, count: number): boolean {
    for (let index = 0; index < count; index++) {
      const form = this.formOf(body, index);
      if (form > 0 && !isList(form)) return true;
    }
    return false;
  }

  /** When it optimises, clang drops and splits the parameters of a static function without renaming it. */
  private keepsPrototype(body: Scope, parameters: readonly Parameter[]): boolean {
    if (parameters.some(({ form }) => form <= 0)) return false;
    return this.isUnoptimised(body) || parameters.every(({ agrees, onStack }) => agrees || onStack);
  }

  /** The frame is based on a register, and nothing in the unit ever moves. */
  private isUnoptimised({ argumentsAt }: Scope): boolean {
    const { unit } = this;
    const { data } = this.slots;
    const length = blockAt(unit, data[argumentsAt + Slot.form], data[argumentsAt + Slot.value]);
    if (length !== 1 || !FRAME_REGISTERS[this.image.architecture].includes(unit.cursor.u8() - DW_OP.reg0)) return false;
    const { forms } = unit.abbreviations;
    for (let at: number = Attribute.location; at < forms.length; at += Attribute.END)
      if (forms[at] === DW_FORM.sec_offset || forms[at] === DW_FORM.loclistx) return false;
    return true;
  }

  private numberOf(location: Location, size: number): number {
    const key = `${keyOf(location)} ${size}`;
    const number = this.numbers.get(key) ?? this.table.add(location, size);
    this.numbers.set(key, number);
    return number;
  }
}
