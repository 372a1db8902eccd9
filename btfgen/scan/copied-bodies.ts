// Where a function that GCC merged with its twin must keep an address of its own, GCC makes it a call of the twin. It
// then leaves that call as a jump, or inlines the twin, and describes nothing of the result.

import { readInt32 } from '../../src/arch/instruction-set';
import { lastAtOrBelow } from '../../src/base/search';
import type { CodeImage, CodeSymbol } from '../image/code-image';
import { RowIndex } from '../plan/row-index';
import { addCaveat, copyTree } from './made-up-scopes';
import { movedRows } from './own-rows';
import type { Planner, Scope, UnitScopes } from './scope';
import { transfersFrom } from './straight-runs';

const DISPLACEMENT_SIZE = 4;
/** A branch target, ftrace's call, a frame and the call itself. */
const MAX_WRAPPER_SIZE = 48;

/** Whether the code at `copy` does what that at `original` does: only distances to the same places may differ. */
function isSameCode(image: CodeImage, original: number, { start: copy, size }: CodeSymbol): boolean {
  const [left, right] = [image.read(original, size), image.read(copy, size)];
  if (left === null || right === null) return false;
  const isSameTarget = (at: number): boolean =>
    at + DISPLACEMENT_SIZE <= size && original + readInt32(left, at) === copy + readInt32(right, at);
  for (let at = 0; at < size; at++) {
    if (left[at] === right[at]) continue;
    let field = Math.max(0, at - DISPLACEMENT_SIZE + 1);
    while (field <= at && !isSameTarget(field)) field++;
    if (field > at) return false;
    at = field + DISPLACEMENT_SIZE - 1;
  }
  return true;
}

/** Completes the planned bodies in `undescribed`, and tells their twins. */
export function completeCopies(
  image: CodeImage,
  planner: Planner,
  unit: UnitScopes,
  undescribed: readonly Scope[][],
): void {
  const described = unit.bodies.filter(([root]) => root.argumentsAt >= 0).sort(([a], [b]) => a.entry - b.entry);
  const bySize = new Map<number, Scope[][]>();
  for (const body of described) {
    const { ranges } = body[0];
    const size = ranges.length === 2 ? ranges[1] - ranges[0] : 0;
    if (bySize.get(size)?.push(body) === undefined) bySize.set(size, [body]);
  }
  let rows: RowIndex | null = null;
  for (const body of undescribed) {
    const [root] = body;
    const symbol = image.functionAt(root.entry);
    if (symbol === null) continue;
    const twin = bySize.get(symbol.size)?.find(([{ entry }]) => isSameCode(image, entry, symbol));
    if (twin === undefined) {
      for (const { target } of (symbol.size <= MAX_WRAPPER_SIZE && transfersFrom(image, root.entry)) || []) {
        const called = described[lastAtOrBelow(described.length, (at) => described[at][0].entry, target ?? -1)];
        if (called?.[0].entry === target) addCaveat(called, 'shared-code', root.origin.name);
      }
    } else if (twin.length > 1) {
      rows ??= new RowIndex(unit.rows);
      const distance = root.entry - twin[0].entry;
      // Planned anew, since the kernel may allow other probes here; as the twin, whose lines the markers have.
      const copy = copyTree(
        twin.filter((scope) => scope.argumentsAt >= 0),
        (scope) => ({
          ranges: scope.ranges.map((address) => address + distance),
          entry: scope.entry < 0 ? scope.entry : scope.entry + distance,
          copyOf: scope,
        }),
      );
      const [start, end] = twin[0].ranges;
      planner.plan({ ...unit, bodies: [copy], rows: movedRows(rows, start, end, distance) });
      // The root is the copy's own function again.
      const planned = copyTree(copy, ({ parent, sites, leftOut }) =>
        parent === null ? { ...root, copyOf: twin[0] } : { sites, leftOut },
      );
      addCaveat(planned.slice(1), 'copied-code');
      body.splice(0, 1, ...planned);
    }
  }
}
