// What the searches for entries hand to the placing of probes.

import type { CaveatCode } from '../../src/sites/notes';

export interface Entry {
  /** The index of the scope that is entered. */
  readonly scope: number;
  readonly node: number;
  readonly view: number;
  /** The edges into `node` that make a call; null when every way in does. */
  readonly edges: readonly number[] | null;
}

/** The entries of one body, and the doubts about each of its scopes. */
export class Findings {
  readonly entries: Entry[] = [];
  readonly doubts = new Map<number, CaveatCode[]>();

  doubt(scope: number, code: CaveatCode): void {
    const codes = this.doubts.get(scope) ?? [];
    if (!codes.includes(code)) this.doubts.set(scope, [...codes, code]);
  }
}
