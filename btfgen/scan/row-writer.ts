// Turns planned scopes into rows, looking up the arguments of each site on the way.

import { IntList } from '../../src/base/int-list';
import { ABSENT, IntTable } from '../../src/base/int-map';
import { SequenceInterner } from '../../src/base/interners';
import { writeLocations } from '../../src/sites/sites-file/details';
import { Role, StatusTable } from '../../src/sites/sites-file/schema';
import { type ArgumentTable, NO_ARGUMENT } from '../arguments/argument-table';
import type { EntryCheck } from '../arguments/entry-check';
import type { ForwardedArguments } from '../arguments/forwarded';
import { type ArgumentLocator, type ArgumentShape, shapeOf } from '../arguments/locator';
import type { CodeImage } from '../image/code-image';
import { Item, type TypeTable, VOID_NODE } from '../types/type-table';
import { MAX_PARAMETERS } from './origins';
import { emptyCounts, Row, tally } from './results';
import type { PlannedProbe, Scope, SitePlan } from './scope';
import { isOwnTail } from './variants';

const NO_CAVEATS: readonly string[] = [];
const NO_ROW = -1;

export class RowWriter {
  readonly rows = new IntList(16384);
  readonly statuses = new StatusTable();
  readonly locProtos = new SequenceInterner();
  readonly details = new SequenceInterner();
  readonly counts = emptyCounts();
  /** For each function: its number of named parameters, whether it is variadic, and their shapes. */
  private readonly prototypes = new IntList();
  /** By function: where it is in `prototypes`. */
  private readonly prototypeAt = new IntTable();
  // The current site's arguments: all of them, those that its LOC_PROTO holds, and those that hold at one of its probes.
  private readonly atSite = new Int32Array(MAX_PARAMETERS);
  private readonly inBtf = new Int32Array(MAX_PARAMETERS);
  private readonly atProbe = new Int32Array(MAX_PARAMETERS);
  private readonly words = new IntList();
  /** The rows of the current unit's scopes, by `argumentsAt`. A scope that the planner made up is in `madeUpRows`. */
  private readonly scopeRows = new IntTable();
  private readonly madeUpRows = new WeakMap<Scope, number>();

  constructor(
    private readonly image: CodeImage,
    private readonly types: TypeTable,
    private readonly locator: ArgumentLocator,
    private readonly entryCheck: EntryCheck,
    private readonly forwarded: ForwardedArguments,
    private readonly argumentTable: ArgumentTable,
  ) {}

  /** Replaces `rows`. */
  writeUnit(bodies: readonly (readonly Scope[])[]): void {
    this.rows.length = 0;
    this.scopeRows.clear();
    for (const scopes of bodies) {
      for (let index = 0; index < scopes.length; index++) this.addScope(scopes[0], scopes[index]);
    }
  }

  /** The first of the rows that the last unit gave a scope, or a negative number. */
  ownRow(scope: Scope): number {
    const row = isOwnTail(scope) ? ABSENT : this.knownRow(scope);
    return row === ABSENT ? NO_ROW : row;
  }

  isFrame(row: number): boolean {
    return this.statuses.statuses[this.rows.data[row * Row.END + Row.status]].role === Role.frame;
  }

  private addScope(body: Scope, scope: Scope): void {
    const { counts } = this;
    const isInstance = scope.parent !== null && scope.argumentsAt >= 0;
    const reason = this.reasonToLeaveOut(scope);
    if (isInstance) counts.instances++;
    if (reason !== null) {
      if (isInstance || scope.parent === null) tally(isInstance ? counts.leftOut : counts.bodiesLeftOut, reason);
      return;
    }
    const { sites } = scope;
    const parent = scope.parent === null ? NO_ROW : this.rowOf(scope.parent);
    this.remember(scope, this.rows.length / Row.END);
    if (scope.parent !== null) counts.extraEntries += sites.length - (isInstance ? 1 : 0);
    for (let index = 0; index < sites.length; index++) this.addSite(body, scope, sites[index], parent);
  }

  private reasonToLeaveOut({ leftOut, sites, origin }: Scope): string | null {
    if (leftOut !== null) return leftOut;
    if (sites.length === 0) return 'no-address';
    if (origin.name === '') return 'unnamed';
    for (let index = 0; index < sites.length; index++) {
      if (!this.image.sectionAt(sites[index].address)?.executable) return 'outside-code';
    }
    return null;
  }

  private remember(scope: Scope, row: number): void {
    if (scope.argumentsAt >= 0) this.scopeRows.set(scope.argumentsAt, row);
    else this.madeUpRows.set(scope, row);
  }

  private knownRow(scope: Scope): number {
    return scope.argumentsAt >= 0 ? this.scopeRows.get(scope.argumentsAt) : (this.madeUpRows.get(scope) ?? ABSENT);
  }

  private rowOf(scope: Scope): number {
    const row = this.knownRow(scope);
    return row === ABSENT ? this.addFrame(scope) : row;
  }

  /** A scope that is no site gets a row once something inside it needs a parent. */
  private addFrame(scope: Scope): number {
    let row = scope.parent === null ? NO_ROW : this.rowOf(scope.parent);
    if (!isOwnTail(scope)) {
      this.addRow(
        scope,
        row,
        Math.max(scope.entry, 0),
        this.statuses.numberOf(Role.frame, NO_CAVEATS, null, false, false),
        -1,
        -1,
      );
      row = this.rows.length / Row.END - 1;
    }
    this.remember(scope, row);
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
    const at = this.rows.extend(Row.END);
    const row = this.rows.data;
    row[at + Row.function] = scope.origin.functionIndex;
    row[at + Row.parent] = parent;
    row[at + Row.callFile] = scope.callFile;
    row[at + Row.callLine] = scope.callLine;
    row[at + Row.callColumn] = scope.callColumn;
    row[at + Row.address] = address;
    row[at + Row.status] = status;
    row[at + Row.locProto] = locProto;
    row[at + Row.details] = details;
  }

  private addSite(body: Scope, scope: Scope, site: SitePlan, parent: number): void {
    const { atSite, inBtf, locator, words } = this;
    const { slots } = this.argumentTable;
    const prototype = this.prototypeOf(scope);
    const shapes = this.prototypes.data;
    const count = shapes[prototype];
    // BTF describes inline sites only, so all that is known of an out-of-line copy goes into its details.
    const inline = scope.parent !== null;
    let located = 0;
    let beyondBtf = 0;
    locator.enterSite(body, site);
    words.length = 0;
    let isAnyMissing = false;
    for (let index = 0; index < count; index++) {
      atSite[index] = locator.locate(scope, index, shapes[prototype + 2 + index]);
      isAnyMissing ||= atSite[index] === NO_ARGUMENT;
    }
    if (!inline && locator.atHostEntry)
      this.entryCheck.correct(body, atSite, shapes.subarray(prototype + 2, prototype + 2 + count));
    // Such a site lies inside the body, where DWARF tells what the function has made of its parameters by then.
    const isPastEntry = site.caveats.includes('merged-condition');
    if (isPastEntry) atSite.fill(NO_ARGUMENT, 0, count);
    else if (inline && isAnyMissing) this.forwarded.fill(scope, site, atSite, this.shapesOf);
    for (let index = 0; index < count; index++) {
      const argument = atSite[index];
      const slot = inline ? slots[argument] : 0;
      inBtf[index] = slot === 0 ? NO_ARGUMENT : argument;
      words.push(slot);
      if (argument !== NO_ARGUMENT) located++;
      if (argument !== inBtf[index]) beyondBtf++;
    }
    let locProto = -1;
    if (inline) {
      locProto = this.locProtos.intern(words.data, 0, shapes[prototype + 1] === 0 ? count : words.push(0));
      const counts = this.counts.arguments;
      counts.parameters += count;
      counts.located += located;
      if (located === count) counts.complete++;
      else if (located > 0) counts.partial++;
      if (located - beyondBtf === count) counts.completeInBtf++;
    }
    const details = site.probes !== null || beyondBtf > 0 ? this.addDetails(site.address, site.probes, count) : -1;
    const status = this.statuses.numberOf(
      inline ? Role.inline : Role.outline,
      site.caveats,
      site.refusal,
      site.unreachable,
      details >= 0,
      site.sharedWith,
    );
    this.addRow(scope, parent, site.address, status, locProto, details);
  }

  private addDetails(address: number, probes: readonly PlannedProbe[] | null, count: number): number {
    const { atSite, atProbe, words } = this;
    const { encodings, registers, readsMemory } = this.argumentTable;
    words.length = 0;
    writeLocations(words, count, atSite, this.inBtf, encodings);
    if (probes !== null) {
      words.push(probes.length);
      for (let number = 0; number < probes.length; number++) {
        const probe = probes[number];
        const { changed } = probe;
        for (let index = 0; index < count; index++) {
          const argument = atSite[index];
          const isLost = (registers[argument] & changed.registers) !== 0 || (readsMemory[argument] && changed.memory);
          atProbe[index] = isLost ? NO_ARGUMENT : argument;
        }
        words.push(probe.address - address);
        words.push(probe.weight);
        writeLocations(words, count, atProbe, atSite, encodings);
      }
    }
    return this.details.intern(words.data, 0, words.length);
  }

  private prototypeOf({ origin }: Scope): number {
    const known = this.prototypeAt.get(origin.functionIndex);
    return known === ABSENT ? this.addPrototype(origin.functionIndex) : known;
  }

  private readonly shapesOf = (scope: Scope): ArgumentShape[] => {
    const at = this.prototypeOf(scope);
    const { data } = this.prototypes;
    return [...data.subarray(at + 2, at + 2 + data[at])];
  };

  private addPrototype(node: number): number {
    const { types, prototypes } = this;
    const at = prototypes.length;
    const items = types.itemCount(node);
    const variadic = items > 0 && types.item(node, items - 1, Item.type) === VOID_NODE ? 1 : 0;
    prototypes.push(items - variadic);
    prototypes.push(variadic);
    for (let index = 0; index < items - variadic; index++) {
      const type = types.item(node, index, Item.type);
      prototypes.push(shapeOf(types.sizeOf(type), types.isSigned(type)));
    }
    this.prototypeAt.set(node, at);
    return at;
  }
}
