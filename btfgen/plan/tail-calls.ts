// Finds the calls of a split function that left nothing but a call to its tail.
//
// GCC inlines the head of a split function, and the head calls `f.part.0`. Where the caller decides the head's tests,
// no instruction of the head is left, and DWARF has no instance for it. The call to the tail is then the entry.

import { LAST_VIEW, type Origin, type Scope } from '../scan/scope';
import type { Findings } from './entry';
import { type InlineTree, ROOT } from './inline-tree';
import type { MarkedEntries } from './marked-entries';
import type { Markers } from './markers';
import { NO_MARKER, type Paths } from './paths';
import type { X86Flow } from './x86-flow';

export class TailCalls {
  constructor(
    private readonly flow: X86Flow,
    private readonly tree: InlineTree,
    private readonly markers: Markers,
    private readonly paths: Paths,
    private readonly marked: MarkedEntries,
  ) {}

  hasAny(tails: ReadonlyMap<number, Origin>): boolean {
    const { data, length } = this.flow.calls;
    for (let at = 1; at < length && tails.size > 0; at += 2) if (tails.has(data[at])) return true;
    return false;
  }

  /** `tails` holds the unit's out-of-line tails by address. Appends a scope to `body` for each head that is missing. */
  find(body: Scope[], isRootTail: boolean, tails: ReadonlyMap<number, Origin>, findings: Findings): void {
    const { tree, paths } = this;
    const { data, length } = this.flow.calls;
    for (let at = 0; at < length; at += 2) {
      const origin = tails.get(data[at + 1]);
      if (origin === undefined) continue;
      const node = data[at];
      const copyAround = (inner: number): number | null => {
        let scope = inner;
        while (scope > ROOT && body[scope].origin.functionIndex !== origin.functionIndex) scope = tree.parent[scope];
        return scope > ROOT || (!isRootTail && body[ROOT].origin.functionIndex === origin.functionIndex) ? scope : null;
      };
      const source = paths.sourceAfter(node);
      const begins = (last: number): boolean => copyAround(paths.scopeOf(last)) === null;
      const last = paths.lastMarkers(source).find(begins);
      if (last === undefined) continue;
      const instance = copyAround(tree.owner[node]) ?? body.push(this.madeUpScope(origin, node, last)) - 1;
      if (this.marked.alwaysBegins(node, source, instance, begins)) {
        findings.entries.push({ scope: instance, node, view: LAST_VIEW, edges: null, why: 'part' });
      }
    }
  }

  private madeUpScope(origin: Origin, node: number, last: number): Scope {
    const { markers, tree } = this;
    const { address } = this.flow.graph;
    const isKnown = last !== NO_MARKER;
    return {
      origin,
      parent: tree.scopes[this.paths.scopeOf(last)],
      ranges: [address[node], address[node]],
      entry: address[node],
      hasEntryPc: false,
      entryView: 0,
      callFile: isKnown ? markers.rows.file[markers.row[last]] : 0,
      callLine: isKnown ? markers.lineOf(last) : 0,
      callColumn: isKnown ? markers.columnOf(last) : 0,
      argumentsAt: -1,
      sites: [],
      leftOut: null,
    };
  }
}
