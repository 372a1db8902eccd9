// The number of an entry's name among the scan's strings, mostly without making the string.

import { ABSENT, IntMap } from '../../src/base/int-map';
import type { StringInterner } from '../../src/base/interners';
import { Attribute } from '../../src/dwarf/constants';
import type { Entry } from '../../src/dwarf/entry';

export class Names {
  private readonly byKey = new IntMap();

  constructor(private readonly strings: StringInterner) {}

  /** 0 for an entry without a name. */
  of(entry: Entry): number {
    if (!entry.has(Attribute.name)) return 0;
    const key = entry.stringKey(Attribute.name);
    const known = key === 0 ? ABSENT : this.byKey.get(key);
    return known === ABSENT ? this.learn(entry, key) : known;
  }

  private learn(entry: Entry, key: number): number {
    const id = this.strings.intern(entry.string(Attribute.name));
    if (key !== 0) this.byKey.set(key, id);
    return id;
  }
}
