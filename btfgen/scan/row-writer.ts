// Turns planned scopes into rows, looking up the arguments of each site on the way.

import { IntList } from '../../src/base/int-list';
import { SequenceInterner } from '../../src/base/interners';
import { locParamRecord } from '../../src/sites/loc-param';
import type { Location } from '../../src/sites/location';
import { encodeDetails, type Locations, type StoredProbe } from '../../src/sites/stored/details';
import { Role, type Status, StatusTable } from '../../src/sites/stored/schema';
import { type ArgumentLocator, dependenciesOf, type ParameterShape } from '../arguments/locator';
import type { CodeImage } from '../image/code-image';
import { Item, type TypeTable, VOID_NODE } from '../types/type-table';
import { emptyCounts, Row, tally } from './results';
import { type PlannedProbe, type PlannedSite, type Scope, SPLIT_TAIL } from './scope';

const FRAME: Status = { role: Role.frame, caveats: [], refusal: null, unreachable: false, hasDetails: false };
const NO_LOCATIONS: Locations = [];

interface Prototype {
  readonly parameters: readonly ParameterShape[];
  readonly variadic: boolean;
}

function atProbe(locations: Locations, probe: PlannedProbe): Locations {
  if (probe.position === 'entry') return locations;
  return locations.map((location) =>
    location !== null && (dependenciesOf(location) & probe.changed) === 0 ? location : null,
  );
}

export class RowWriter {
  readonly rows = new IntList(16384);
  readonly statuses = new StatusTable();
  readonly locParams = new SequenceInterner();
  readonly locProtos = new SequenceInterner();
  readonly details = new SequenceInterner();
  readonly counts = emptyCounts();
  private readonly prototypes = new Map<number, Prototype>();
  /** By size × 32 + register: the LOC_PARAM's number + 1. */
  private readonly registerParams = new Int32Array(17 * 32);
  private readonly slots = new IntList();
  private readonly rowOfScope = new Map<Scope, number>();

  constructor(
    private readonly image: CodeImage,
    private readonly types: TypeTable,
    private readonly locator: ArgumentLocator,
  ) {}

  addBody(scopes: readonly Scope[]): void {
    const { counts, rowOfScope } = this;
    rowOfScope.clear();
    for (const scope of scopes) {
      const isInstance = scope.parent !== null && scope.argumentsAt >= 0;
      const reason = this.reasonToLeaveOut(scope);
      if (isInstance) counts.instances++;
      if (reason !== null) {
        if (isInstance || scope.parent === null) tally(isInstance ? counts.leftOut : counts.bodiesLeftOut, reason);
        continue;
      }
      const parent = this.rowOf(scope.parent);
      rowOfScope.set(scope, this.rows.length / Row.END);
      if (scope.parent !== null) counts.extraEntries += scope.sites.length - (isInstance ? 1 : 0);
      for (const site of scope.sites) this.addSite(scopes[0], scope, site, parent);
    }
  }

  private reasonToLeaveOut(scope: Scope): string | null {
    if (scope.leftOut !== null) return scope.leftOut;
    if (scope.sites.length === 0) return 'no-address';
    if (scope.origin.name === '') return 'unnamed';
    for (const site of scope.sites) if (!this.image.sectionAt(site.address)?.executable) return 'outside-code';
    return null;
  }

  /** A scope that is no site gets a row once something inside it needs a parent. */
  private rowOf(scope: Scope | null): number {
    if (scope === null) return -1;
    let row = this.rowOfScope.get(scope);
    if (row !== undefined) return row;
    row = this.rowOf(scope.parent);
    if (scope.leftOut !== SPLIT_TAIL || scope.parent?.origin.functionIndex !== scope.origin.functionIndex) {
      this.addRow(scope, row, Math.max(scope.entry, 0), this.statuses.intern(FRAME), -1, -1);
      row = this.rows.length / Row.END - 1;
    }
    this.rowOfScope.set(scope, row);
    return row;
  }

  private addRow(
    scope: Scope,
    parent: number,
    address: number,
    status: number,
    locProto: number,
    details: number,
  ): void {
    const { rows } = this;
    rows.push(scope.origin.functionIndex);
    rows.push(parent);
    rows.push(scope.callFile);
    rows.push(scope.callLine);
    rows.push(scope.callColumn);
    rows.push(address);
    rows.push(status);
    rows.push(locProto);
    rows.push(details);
  }

  private addSite(body: Scope, scope: Scope, site: PlannedSite, parent: number): void {
    const prototype = this.prototypeOf(scope.origin.functionIndex);
    const { parameters } = prototype;
    this.locator.enterSite(body, site);
    const locations: (Location | null)[] = [];
    for (let index = 0; index < parameters.length; index++)
      locations.push(this.locator.locate(scope, index, parameters[index]));

    // BTF describes inline sites only, so all that is known of an out-of-line copy goes into its details.
    const inline = scope.parent !== null;
    const inBtf = inline ? this.fillSlots(locations, prototype) : NO_LOCATIONS;
    const locProto = inline ? this.locProtos.intern(this.slots.data, 0, this.slots.length) : -1;
    const hasDetails =
      site.probes !== null || (inline ? inBtf !== locations : locations.some((location) => location !== null));
    let details = -1;
    if (hasDetails) {
      const probes = site.probes?.map(
        (probe): StoredProbe => ({
          distance: probe.address - site.address,
          weight: probe.weight,
          locations: atProbe(locations, probe),
        }),
      );
      details = this.details.intern(encodeDetails({ locations, probes: probes ?? null }, inBtf, this.sectionNumber));
    }
    const { caveats, refusal, unreachable } = site;
    const status = this.statuses.intern({
      role: inline ? Role.inline : Role.outline,
      caveats,
      refusal,
      unreachable,
      hasDetails,
    });
    this.addRow(scope, parent, site.address, status, locProto, details);
  }

  /** Fills `slots` for a LOC_PROTO and returns what they say: `locations` itself if nothing was lost. */
  private fillSlots(locations: Locations, { parameters, variadic }: Prototype): Locations {
    const { slots } = this;
    let located = 0;
    let lost = 0;
    slots.length = 0;
    for (let index = 0; index < locations.length; index++) {
      const location = locations[index];
      const slot = location === null ? 0 : this.slotOf(location, parameters[index].size);
      if (location !== null) located++;
      if (location !== null && slot === 0) lost++;
      slots.push(slot);
    }
    if (variadic) slots.push(0);
    const counts = this.counts.arguments;
    counts.parameters += locations.length;
    counts.located += located;
    if (located === locations.length) counts.complete++;
    else if (located > 0) counts.partial++;
    if (located - lost === locations.length) counts.completeInBtf++;
    return lost === 0 ? locations : locations.map((location, index) => (slots.data[index] === 0 ? null : location));
  }

  private slotOf(location: Location, size: number): number {
    const cell = location.kind === 'register' ? size * 32 + location.register : 0;
    if (this.registerParams[cell] !== 0) return this.registerParams[cell];
    const record = locParamRecord(location, size);
    const slot = record === null ? 0 : this.locParams.intern(record) + 1;
    if (cell !== 0) this.registerParams[cell] = slot;
    return slot;
  }

  private prototypeOf(node: number): Prototype {
    let prototype = this.prototypes.get(node);
    if (prototype === undefined) {
      const { types } = this;
      const parameters: ParameterShape[] = [];
      let count = types.itemCount(node);
      const variadic = count > 0 && types.item(node, count - 1, Item.type) === VOID_NODE;
      if (variadic) count--;
      for (let index = 0; index < count; index++) {
        const type = types.item(node, index, Item.type);
        parameters.push({ size: types.sizeOf(type), signed: types.isSigned(type) });
      }
      prototype = { parameters, variadic };
      this.prototypes.set(node, prototype);
    }
    return prototype;
  }

  private readonly sectionNumber = (name: string): number =>
    this.image.sections.findIndex((section) => section.name === name);
}
