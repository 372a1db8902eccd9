// What the source of a function calls, as far as its copies in one unit show it.
//
// GCC drops an instance that has no instruction left, markers and all. Where the caller has other copies, one that kept
// the instance tells which statement makes the call.

import { IS_STMT } from '../../src/dwarf/line-rows';
import type { Scope } from '../scan/scope';
import { isDeclaredAt } from './inline-tree';
import type { RowIndex } from './row-index';

/** `return f(` and `if (!f(` leave no room for a condition before the call. */
export const MAX_LEAD = 7;
/** A declaration or an assignment seldom needs more. */
const MAX_PLAIN_LEAD = 32;
/** How much code may lie between a statement's marker and the entry of its call. */
const MAX_ARGUMENT_BYTES = 32;
/** Where a larger call is missing from the middle of a statement, a constant has chosen not to make it. */
const MAX_VANISHING_BYTES = 32;

export interface KnownCall {
  /** One instance that it made. */
  readonly example: Scope;
  /** Where the statement that makes it begins; 0 while no copy has shown that. */
  line: number;
  column: number;
  /** Whether the caller makes it before anything else. */
  isFirst: boolean;
  /** The functions that one copy calls from nearby as well, and so are no alternatives to it. */
  readonly partners: number[];
  /** The copy of the caller that last showed it. */
  lastCaller: Scope;
  /** How many copies of the caller do. */
  copies: number;
}

const NO_CALLS: readonly KnownCall[] = [];

function isSameCall(one: Scope, other: Scope): boolean {
  return one.callLine === other.callLine && one.callColumn === other.callColumn;
}

function isNearby(one: Scope, other: Scope): boolean {
  return Math.abs(one.callLine - other.callLine) <= 1;
}

/** Whether `other` is that very call, or was chosen in its place: by a macro at its position, or by a `?:` before it. */
export function standsFor(other: Scope, { example, column, partners }: KnownCall): boolean {
  if (partners.includes(other.origin.functionIndex)) return false;
  if (isSameCall(other, example)) return true;
  const isOther = other.origin.functionIndex !== example.origin.functionIndex;
  return isOther && example.callColumn - column > MAX_LEAD && isNearby(other, example);
}

function sizeOf({ ranges }: Scope): number {
  let bytes = 0;
  for (let at = 0; at < ranges.length; at += 2) bytes += ranges[at + 1] - ranges[at];
  return bytes;
}

/** Those of one caller's calls that can be given back to any of its `copies`. */
function restorable(calls: readonly KnownCall[], copies: number): KnownCall[] {
  // In `fast ? f() : g()`, a constant takes the call out of many copies. Deleting it is the exception.
  const shown = calls.filter(
    (call) => call.line > 0 && (call.example.callColumn - call.column <= MAX_PLAIN_LEAD || 2 * call.copies >= copies),
  );
  return shown.filter((call) => !shown.some((other) => other !== call && standsFor(other.example, call)));
}

export class KnownCalls {
  private byCaller = new Map<number, KnownCall[]>();

  learn(bodies: readonly (readonly Scope[])[], index: RowIndex): void {
    // A map that is cleared keeps its old contents, and so all of a unit's scopes, alive until a full collection.
    const byCaller = new Map<number, KnownCall[]>();
    this.byCaller = byCaller;
    const copies = new Map<number, number>();
    for (const body of bodies) {
      for (let at = 0; at < body.length; at++) {
        const { functionIndex } = body[at].origin;
        copies.set(functionIndex, (copies.get(functionIndex) ?? 0) + 1);
      }
    }
    // Where one of these has no instance, it may be called.
    const outOfLine = new Set(bodies.map((body) => body[0].origin.functionIndex));
    for (const body of bodies) {
      for (let at = 0; at < body.length; at++) {
        const scope = body[at];
        const { parent, origin } = scope;
        if (parent === null || !scope.hasEntryPc || outOfLine.has(origin.functionIndex)) continue;
        // A host's only copy has no other to teach. An inlined one may: its other copies may have been deleted whole.
        if (parent.parent === null && copies.get(parent.origin.functionIndex) === 1) continue;
        if (isDeclaredAt(parent.origin, scope.callFile, scope.callLine, scope.callColumn)) continue;
        const call = this.callOf(scope, parent);
        if (!call.isFirst) this.observe(call, scope, index);
      }
    }
    byCaller.forEach((calls, caller) => {
      byCaller.set(caller, restorable(calls, copies.get(caller) ?? 0));
    });
  }

  /** The calls that the function of `scope` makes whenever it runs their statements. */
  of(scope: Scope): readonly KnownCall[] {
    return this.byCaller.get(scope.origin.functionIndex) ?? NO_CALLS;
  }

  private callOf(scope: Scope, parent: Scope): KnownCall {
    const { functionIndex } = scope.origin;
    const calls = this.byCaller.get(parent.origin.functionIndex) ?? [];
    if (calls.length === 0) this.byCaller.set(parent.origin.functionIndex, calls);
    let call: KnownCall | undefined;
    for (let at = 0; call === undefined && at < calls.length; at++) {
      const { example } = calls[at];
      if (isSameCall(example, scope) && example.origin.functionIndex === functionIndex) call = calls[at];
    }
    if (call === undefined) {
      call = {
        example: scope,
        line: 0,
        column: 0,
        isFirst: false,
        partners: [],
        lastCaller: parent,
        copies: 0,
      };
      calls.push(call);
    }
    call.lastCaller = parent;
    call.copies++;
    for (let at = 0; at < calls.length; at++) {
      const other = calls[at];
      if (other.lastCaller !== parent || !isNearby(scope, other.example)) continue;
      if (other.example.origin.functionIndex === functionIndex || other.partners.includes(functionIndex)) continue;
      other.partners.push(functionIndex);
      call.partners.push(other.example.origin.functionIndex);
    }
    return call;
  }

  private observe(call: KnownCall, scope: Scope, index: RowIndex): void {
    const { address, view, flags, file, line, column, count } = index.rows;
    const { entry, entryView, callFile, callLine, callColumn, parent } = scope;
    let statement = -1;
    for (
      let row = index.firstFrom(entry - MAX_ARGUMENT_BYTES, entry + 1);
      row < count && address[row] <= entry;
      row++
    ) {
      if (address[row] === entry && view[row] >= entryView) break;
      if ((flags[row] & IS_STMT) !== 0 && file[row] === callFile && line[row] === callLine && column[row] <= callColumn)
        statement = row;
    }
    if (statement < 0) return;
    // Further in, only the lack of any instruction between shows that no test comes first.
    const isFarIn = callColumn - column[statement] > MAX_LEAD;
    if (isFarIn && (address[statement] !== entry || sizeOf(scope) > MAX_VANISHING_BYTES)) return;
    call.line = callLine;
    call.column = column[statement];
    if (parent?.hasEntryPc !== true) return;
    let before = statement - 1;
    while (before > 0 && (flags[before] & IS_STMT) === 0) before--;
    call.isFirst = parent.entry === entry || (address[before] === parent.entry && view[before] === parent.entryView);
  }
}
