// Every C++ unit that uses an inline function or a template may emit its own copy, and the linker keeps the first.
// GNU ld then points the debug info of the other copies at the one it kept, so several units describe one body, and
// each of its sites would be counted once for each of them.

import type { Dwarf } from '../../src/dwarf/dwarf';
import { Entry } from '../../src/dwarf/entry';
import { rangesOf } from '../../src/dwarf/lists';

export class MergedBodies {
  /** By address: the first unit that has a range which starts there. A mergeable body is a range of its own. */
  private readonly owners = new Map<number, number>();
  private unitsRead = 0;

  /** `dwarf` is for this alone, since reading a unit overwrites the one before. */
  constructor(private readonly dwarf: Dwarf) {}

  /** The answer depends only on the file, not on which units this thread has scanned. */
  belongsToEarlierUnit(entry: number, unitIndex: number): boolean {
    for (; this.unitsRead < unitIndex; this.unitsRead++) {
      const unit = this.dwarf.scanLinkedUnit(this.unitsRead);
      const ranges = rangesOf(new Entry().readAt(unit, unit.rootPosition));
      for (let at = 0; at < ranges.length; at += 2) {
        if (ranges[at] < ranges[at + 1] && !this.owners.has(ranges[at])) this.owners.set(ranges[at], this.unitsRead);
      }
    }
    return (this.owners.get(entry) ?? unitIndex) < unitIndex;
  }
}
