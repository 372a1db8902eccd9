// Numbers the distinct arguments of a scan: a location, with the size of what lies there. A kernel's 600,000 arguments
// are some 40,000 distinct ones, so all that follows from a location is worked out once.

import { SequenceInterner } from '../../src/base/interners';
import { locParamRecord } from '../../src/sites/loc-param';
import { type Location, registersOf } from '../../src/sites/location';
import { encodeLocation } from '../../src/sites/sites-file/details';
import type { CodeImage } from '../image/code-image';

export const NO_ARGUMENT = 0;

function isInMemory(location: Location): boolean {
  return (
    location.kind === 'memory' || (location.kind === 'expression' && location.steps.some(({ op }) => op === 'load'))
  );
}

export class ArgumentTable {
  readonly locParams = new SequenceInterner();
  // These five are indexed by an argument's number.
  readonly locations: (Location | null)[] = [null];
  /** Its number in `locParams` + 1, or 0 if LOC_PARAM cannot say it. */
  readonly slots: number[] = [0];
  /** A bit for each register that it reads. */
  readonly registers: number[] = [0];
  readonly readsMemory: boolean[] = [false];
  /** As `.sites` stores it. */
  readonly encodings: (readonly number[])[] = [[]];

  constructor(private readonly image: CodeImage) {}

  add(location: Location | null, size: number): number {
    if (location === null) return NO_ARGUMENT;
    const record = locParamRecord(location, size);
    this.slots.push(record === null ? 0 : this.locParams.internArray(record) + 1);
    this.registers.push(registersOf(location).reduce((bits, register) => bits | (1 << register), 0));
    this.readsMemory.push(isInMemory(location));
    const words = encodeLocation(location, (name) => this.image.sections.findIndex((section) => section.name === name));
    // An array that grew by `push` takes several times the room of its copy.
    this.encodings.push(words.slice());
    return this.locations.push(location) - 1;
  }
}
