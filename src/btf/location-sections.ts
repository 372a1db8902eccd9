// Finds the LOCSEC records of a blob.

import type { Btf } from './btf';
import { Kind, LOCSEC_PREFIX } from './kinds';

/** The words of one entry: FUNC id, LOC_PROTO id, offset into the ELF section. */
export const ENTRY_WORDS = 3;

export interface LocationSection {
  readonly id: number;
  /** The ELF section's name: `.text`. */
  readonly section: string;
  readonly count: number;
  /** A view of `count` entries, in no order that a reader may rely on. */
  readonly entries: Uint32Array;
}

/** Those of this blob alone, in the order of their ids. */
export function locationSectionsOf(btf: Btf): LocationSection[] {
  return btf.ownIds(Kind.LOCSEC).map((id) => {
    const name = btf.name(id);
    const section = name.startsWith(LOCSEC_PREFIX) ? name.slice(LOCSEC_PREFIX.length) : name;
    return { id, section, count: btf.vlen(id), entries: btf.record(id).subarray(3) };
  });
}
