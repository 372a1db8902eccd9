// Steps over the entries that a pass over a unit does not want. Nine in ten are such, and nothing of them is decoded.

import { type Abbreviations, Field } from './abbreviations';
import { Attribute } from './constants';
import type { Unit } from './unit';

/** What a pass over a unit wants with the entries of one tag. */
export const enum Interest {
  /** Nothing with the entry, but it may have descendants of interest. */
  descendants,
  none,
  /** Entries that only declare something are of no interest. */
  definitions,
  entry,
}

/** Those of one or two bytes. */
const CODES = 0x4000;
const STOP = -1;
/** A step of this, less an offset, follows the sibling link at that offset among the attributes. */
const SIBLING = -2;

export class EntrySkipper {
  /** By abbreviation code: the size of the attributes, `STOP`, or a step to the sibling. */
  private readonly steps: number[] = [];
  private codeCount = 0;
  private abbreviations: Abbreviations | null = null;

  /** `interests` is indexed by tag. */
  constructor(readonly interests: Uint8Array) {}

  /** The position of the next entry, from `start` on, that needs a closer look. */
  next(unit: Unit, start: number): number {
    if (unit.abbreviations !== this.abbreviations) this.load(unit.abbreviations);
    const { steps, codeCount } = this;
    const { bytes, words } = unit;
    const end = bytes.length - 1;
    let position = start;
    while (position < end) {
      let code = bytes[position];
      let attributes = position + 1;
      if (code >= 0x80) code = (code & 0x7f) | (bytes[attributes++] << 7);
      const step = code < codeCount ? steps[code] : STOP;
      if (step === STOP) break;
      let next = attributes + step;
      if (step < 0) {
        const link = attributes + SIBLING - step;
        next = link + 4 <= end ? words.getInt32(link, true) : -1;
      }
      if (next < attributes || next > end) break;
      position = next;
    }
    return position;
  }

  private load(abbreviations: Abbreviations): void {
    this.abbreviations = abbreviations;
    const { indexOf } = abbreviations;
    this.codeCount = Math.min(indexOf.length, CODES);
    for (let code = 0; code < this.codeCount; code++)
      this.steps[code] = indexOf[code] === 0 ? STOP : this.stepOver(abbreviations, indexOf[code] - 1);
  }

  private stepOver({ fields, forms }: Abbreviations, index: number): number {
    const at = index * Field.END;
    let interest: Interest = this.interests[fields[at + Field.tag] & 0xffff];
    if (interest === Interest.definitions && forms[index * Attribute.END + Attribute.declaration] !== 0)
      interest = Interest.none;
    if (interest > Interest.none) return STOP;
    if (fields[at + Field.hasChildren] === 0) return Math.max(fields[at + Field.fixedSize], STOP);
    const siblingAt = fields[at + Field.siblingAt];
    return interest === Interest.none && siblingAt >= 0 ? SIBLING - siblingAt : STOP;
  }
}
