// Scopes and caveats that the scan adds to what DWARF describes.

import type { CaveatCode } from '../../src/sites/notes';
import type { CodeSymbol } from '../image/code-image';
import type { Origin, Scope } from './scope';

export function bodyAt({ start, size }: CodeSymbol, origin: Origin): Scope {
  return {
    origin,
    parent: null,
    ranges: [start, start + size],
    entry: start,
    hasEntryPc: false,
    entryView: 0,
    callFile: 0,
    callLine: 0,
    callColumn: 0,
    argumentsAt: -1,
    sites: [],
    leftOut: null,
  };
}

/** A new tree of the same shape, not yet planned. */
export function copyTree(body: readonly Scope[], change: (scope: Scope) => Partial<Scope>): Scope[] {
  const copies = new Map<Scope | null, Scope>();
  return body.map((scope) => {
    const parent = copies.get(scope.parent) ?? null;
    const copy = { ...scope, parent, argumentsAt: -1, sites: [], leftOut: null, ...change(scope) };
    copies.set(scope, copy);
    return copy;
  });
}

/** After planning. `other` names a function whose calls run the same code. */
export function addCaveat(scopes: readonly Scope[], code: CaveatCode, other?: string): void {
  for (const scope of scopes) {
    scope.sites = scope.sites.map((site) => ({
      ...site,
      caveats: site.caveats.includes(code) ? site.caveats : [...site.caveats, code],
      ...(other !== undefined && { sharedWith: [...(site.sharedWith ?? []), other] }),
    }));
  }
}
