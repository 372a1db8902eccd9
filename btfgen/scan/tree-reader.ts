// The pass over a unit's entries that collects its out-of-line bodies and their inline instances.

import { IntList } from '../../src/base/int-list';
import { Attribute, DW_TAG } from '../../src/dwarf/constants';
import { isKeptWhole, requireKeptAddress, requireUnitEnd } from '../../src/dwarf/damage';
import type { Reference } from '../../src/dwarf/encoding';
import { Entry } from '../../src/dwarf/entry';
import { clampAddress, rangesOf } from '../../src/dwarf/lists';
import { EntrySkipper, Interest } from '../../src/dwarf/skipper';
import type { Unit } from '../../src/dwarf/unit';
import type { OriginReader, ScannedOrigin } from './origins';
import { NO_ADDRESS, type Scope } from './scope';
import type { UnitFiles } from './source-paths';

/** Entries within entries. The kernel reaches 60, template-heavy C++ a few hundred. */
export const MAX_NESTING = 2048;

/**
 * What is kept of an attribute until it is needed. A scope's `argumentsAt` points at one of these for its frame base,
 * followed by one for each parameter.
 */
export const enum Slot {
  /** Negated for a `DW_AT_const_value`; 0 when there is no location. */
  form,
  value,
  /** Where the location list's views are, or -1. */
  views,
  END,
}

function interestsIn(language: 'flat' | 'nested'): Uint8Array {
  const interests = new Uint8Array(0x10000);
  // In C++ and Rust a type can hold the bodies of its methods.
  const types = language === 'flat' ? [DW_TAG.structure_type, DW_TAG.union_type, DW_TAG.enumeration_type] : [];
  for (const tag of [...types, DW_TAG.subroutine_type, DW_TAG.array_type, DW_TAG.call_site, DW_TAG.GNU_call_site])
    interests[tag] = Interest.none;
  interests[DW_TAG.subprogram] = language === 'flat' ? Interest.definitions : Interest.entry;
  interests[DW_TAG.inlined_subroutine] = interests[DW_TAG.formal_parameter] = Interest.entry;
  interests[DW_TAG.imported_unit] = Interest.entry;
  return interests;
}

function skippersFor(language: 'flat' | 'nested'): { inner: EntrySkipper; outermost: EntrySkipper } {
  const interests = interestsIn(language);
  // For the entries of a unit or a namespace itself. Nearly all other variables are local ones.
  const outermost = interests.slice().fill(Interest.definitions, DW_TAG.variable, DW_TAG.variable + 1);
  return { inner: new EntrySkipper(interests), outermost: new EntrySkipper(outermost) };
}

const FLAT_SKIPPERS = skippersFor('flat');
const NESTED_SKIPPERS = skippersFor('nested');

interface ScannedScope extends Scope {
  readonly origin: ScannedOrigin;
}

export class TreeReader {
  readonly slots = new IntList(4096);
  /** Instances in the last unit that are in no body: those of a function that was itself never emitted. */
  abstractInstances = 0;
  /** Where the last unit defines functions without giving them code. */
  readonly definitions = new IntList();
  /** The partial units that it imports. */
  readonly imports: Reference[] = [];
  /** Where the entries of its bodies are. */
  readonly bodyPositions = new IntList();
  /** Where it defines global variables. */
  readonly variables = new IntList();
  private hasMarkers = false;
  private hasAddressHoles = false;
  private keptWhole = false;
  private readonly entry = new Entry();

  constructor(private readonly origins: OriginReader) {}

  read(unit: Unit, files: UnitFiles): Scope[][] {
    this.hasMarkers = false;
    const bodies = this.readBodies(unit, files);
    if (!this.hasMarkers) for (const body of bodies) for (const scope of body) scope.hasEntryPc = false;
    return bodies;
  }

  private readBodies(unit: Unit, files: UnitFiles): Scope[][] {
    const { entry } = this;
    const bodies: Scope[][] = [];
    // By depth: the scope and the body that entries there are in, and whether parameters there are that scope's own.
    const scopes: (ScannedScope | null)[] = [null];
    const bodyAt: Scope[][] = [[]];
    const direct: boolean[] = [false];
    const { inner, outermost } = unit.flat ? FLAT_SKIPPERS : NESTED_SKIPPERS;
    let depth = 0;
    // Entries down to this depth are in nothing but namespaces.
    let globalDepth = 1;
    this.variables.length = 0;
    this.slots.length = this.definitions.length = this.bodyPositions.length = this.imports.length = 0;
    this.abstractInstances = 0;
    this.hasAddressHoles = Boolean((unit.skeleton ?? unit).dwarf.holes.addr?.length);
    this.keptWhole = this.hasAddressHoles && isKeptWhole(unit);
    for (let position = unit.rootPosition; position < unit.bytes.length; position = entry.next) {
      position = (depth > globalDepth ? inner : outermost).next(unit, position);
      entry.open(unit, position);
      let scope = scopes[depth];
      let body = bodyAt[depth];
      let ownsParameters = false;
      switch (entry.tag) {
        case 0:
          if (depth === globalDepth) globalDepth--;
          if (--depth > 0) continue;
          requireUnitEnd(unit, entry.next);
          return bodies;
        case DW_TAG.formal_parameter:
          if (scope !== null && direct[depth]) this.readParameter(scope);
          else entry.skip();
          break;
        case DW_TAG.inlined_subroutine:
          ownsParameters = true;
          if (scope !== null) scope = this.readScope(scope, body, files);
          else {
            this.abstractInstances++;
            entry.skip();
          }
          break;
        case DW_TAG.subprogram:
          ownsParameters = true;
          if (entry.has(Attribute.lowPc) || entry.has(Attribute.ranges)) {
            body = [];
            bodies.push(body);
            this.bodyPositions.push(position);
            scope = this.readScope(null, body, files);
          } else {
            if (!entry.has(Attribute.declaration)) this.definitions.push(position);
            scope = null;
            entry.skip();
          }
          break;
        case DW_TAG.namespace:
          if (depth === globalDepth && entry.hasChildren) globalDepth++;
          entry.skip();
          break;
        case DW_TAG.variable:
          if (depth === globalDepth && entry.has(Attribute.location)) this.variables.push(position);
          entry.skip();
          break;
        case DW_TAG.imported_unit:
          entry.read();
          if (entry.has(Attribute.import)) this.imports.push(entry.link(Attribute.import));
          break;
        default:
          if (entry.hasChildren && inner.interests[entry.tag] === Interest.none) {
            entry.read();
            entry.skipChildren();
            continue;
          }
          ownsParameters = entry.tag === DW_TAG.GNU_formal_parameter_pack && direct[depth];
          entry.skip();
      }
      if (!entry.hasChildren) continue;
      if (++depth > MAX_NESTING) throw entry.error(`entries are nested more than ${MAX_NESTING} deep`);
      scopes[depth] = scope;
      bodyAt[depth] = body;
      direct[depth] = ownsParameters;
    }
    if (depth > 0) throw entry.error('the unit ends inside an entry');
    return bodies;
  }

  private readScope(parent: Scope | null, body: Scope[], files: UnitFiles): ScannedScope {
    const { entry, slots } = this;
    entry.read();
    const origin = this.origins.of(entry);
    const ranges = rangesOf(entry);
    // Without markers (-g1, -gno-statement-frontiers) GCC still gives an entry to an instance of several ranges: the first.
    this.hasMarkers ||= entry.has(Attribute.entryView) || (entry.has(Attribute.entryPc) && entry.has(Attribute.lowPc));
    if (this.hasAddressHoles) this.checkAddress(parent === null ? NO_ADDRESS : body[0].entry);
    const argumentsAt = slots.length;
    slots.push(entry.form(Attribute.frameBase));
    slots.push(entry.number(Attribute.frameBase));
    slots.push(-1);
    for (let at = slots.extend(origin.parameterCount * Slot.END); at < slots.length; at += Slot.END) slots.data[at] = 0;
    const scope: ScannedScope = {
      origin,
      parent,
      ranges,
      entry: entryAddress(entry, ranges),
      hasEntryPc: entry.has(Attribute.entryPc),
      entryView: entry.number(Attribute.entryView) | 0,
      callFile: entry.has(Attribute.callFile) ? files.idOf(entry.number(Attribute.callFile)) : 0,
      callLine: entry.number(Attribute.callLine) | 0,
      callColumn: entry.number(Attribute.callColumn) | 0,
      argumentsAt,
      sites: [],
      leftOut: null,
    };
    body.push(scope);
    return scope;
  }

  private checkAddress(hostEntry: number): void {
    const { entry } = this;
    const inKeptHost = hostEntry !== NO_ADDRESS && hostEntry !== -entry.unit.dwarf.addressBase;
    if (this.keptWhole || inKeptHost) requireKeptAddress(entry);
  }

  private readParameter(scope: ScannedScope): void {
    const { entry } = this;
    const attribute = entry.has(Attribute.location) ? Attribute.location : Attribute.constValue;
    if (!entry.has(attribute)) {
      entry.skip();
      return;
    }
    entry.read();
    const index = this.origins.indexOf(scope.origin, entry);
    if (index < 0) return;
    const at = scope.argumentsAt + (index + 1) * Slot.END;
    const slots = this.slots.data;
    slots[at + Slot.form] = attribute === Attribute.location ? entry.form(attribute) : -entry.form(attribute);
    slots[at + Slot.value] = entry.number(attribute);
    slots[at + Slot.views] = entry.has(Attribute.locviews) ? entry.number(Attribute.locviews) : -1;
  }
}

function entryAddress(entry: Entry, ranges: readonly number[]): number {
  const first = ranges.length > 0 ? ranges[0] : NO_ADDRESS;
  if (!entry.has(Attribute.entryPc)) return first;
  if (!entry.isConstant(Attribute.entryPc)) return clampAddress(entry.address(Attribute.entryPc));
  return first === NO_ADDRESS ? first : clampAddress(first + entry.number(Attribute.entryPc));
}
