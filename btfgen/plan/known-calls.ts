// What the source of a function calls, as far as its copies in one unit show it.
//
// GCC drops an instance that has no instruction left, markers and all. Where the caller has other copies, one that kept
// the instance tells which statement makes the call.

import { IS_STMT } from '../../src/dwarf/line-rows';
import type { Scope } from '../scan/scope';
import { isDeclaredAt } from './inline-tree';
import type { RowIndex } from './row-index';

/** `return f(` and `if (!f(` leave no room for a condition before the call. */
const MAX_LEAD = 7;
/** How much code may lie between a statement's marker and the entry of its call. */
const MAX_ARGUMENT_BYTES = 32;

export interface KnownCall {
  /** One instance that it made. */
  readonly example: Scope;
  /** Where the statement that makes it begins; 0 while no copy has shown that. */
  line: number;
  column: number;
  /** Whether that is the first statement of the caller. */
  isFirst: boolean;
}

const NO_CALLS: readonly KnownCall[] = [];

export function isSameCall(one: Scope, other: Scope): boolean {
  return one.callLine === other.callLine && one.callColumn === other.callColumn;
}

function isShown({ line }: KnownCall): boolean {
  return line > 0;
}

export class KnownCalls {
  private byCaller = new Map<number, KnownCall[]>();

  learn(bodies: readonly (readonly Scope[])[], index: RowIndex): void {
    // A map that is cleared keeps its old contents, and so all of a unit's scopes, alive until a full collection.
    const byCaller = new Map<number, KnownCall[]>();
    this.byCaller = byCaller;
    // Where one of these has no instance, it may be called.
    const outOfLine = new Set(bodies.map((body) => body[0].origin.functionIndex));
    for (const body of bodies) {
      for (let at = 0; at < body.length; at++) {
        const scope = body[at];
        const { parent, origin } = scope;
        if (parent === null || !scope.hasEntryPc || outOfLine.has(origin.functionIndex)) continue;
        if (isDeclaredAt(parent.origin, scope.callFile, scope.callLine, scope.callColumn)) continue;
        this.observe(this.callOf(parent.origin.functionIndex, scope), scope, index);
      }
    }
    byCaller.forEach((calls, caller) => {
      if (!calls.every(isShown)) byCaller.set(caller, calls.filter(isShown));
    });
  }

  /** The calls that the function of `scope` makes whenever it runs their statements. */
  of(scope: Scope): readonly KnownCall[] {
    return this.byCaller.get(scope.origin.functionIndex) ?? NO_CALLS;
  }

  private callOf(caller: number, scope: Scope): KnownCall {
    const calls = this.byCaller.get(caller);
    for (let at = 0; calls !== undefined && at < calls.length; at++) {
      const { example } = calls[at];
      if (isSameCall(example, scope) && example.origin.functionIndex === scope.origin.functionIndex) return calls[at];
    }
    const call = { example: scope, line: 0, column: 0, isFirst: false };
    if (calls === undefined) this.byCaller.set(caller, [call]);
    else calls.push(call);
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
    if (statement < 0 || callColumn - column[statement] > MAX_LEAD) return;
    call.line = callLine;
    call.column = column[statement];
    if (parent?.hasEntryPc !== true) return;
    let before = statement - 1;
    while (before > 0 && (flags[before] & IS_STMT) === 0) before--;
    call.isFirst ||= address[before] === parent.entry && view[before] === parent.entryView;
  }
}
