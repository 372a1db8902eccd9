// Where the members of a struct lie, by its name.

import type { Btf } from './btf';
import { Kind } from './kinds';
import { membersOf } from './types';

/** In bytes. Null if the chain has no such struct. */
export function structLayoutOf(btf: Btf, name: string): { size: number; offsets: Record<string, number> } | null {
  const id = btf.idsNamed(name).find((each) => btf.kind(each) === Kind.STRUCT && btf.vlen(each) > 0);
  if (id === undefined) return null;
  const offsets = Object.fromEntries(membersOf(btf, id).map((member) => [member.name, member.bitOffset >> 3]));
  return { size: btf.sizeOrType(id), offsets };
}
