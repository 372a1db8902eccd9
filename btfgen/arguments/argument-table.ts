// Numbers the distinct arguments of a scan: a location, with the size of what lies there. A kernel's 600,000 arguments
// are some 40,000 distinct ones, so all that follows from a location is worked out once.

import { SequenceInterner } from '../../src/base/interners';
import { locParamRecord } from '../../src/sites/loc-param';
import type { Location } from '../../src/sites/location';
import { encodeLocation } from '../../src/sites/sites-file/details';
import type { CodeImage } from '../image/code-image';
import { MEMORY_CHANGED } from '../scan/scope';

export const NO_ARGUMENT = 0;

function dependenciesOf(location: Location): number {
  const bit = (register: number): number => 1 << Math.min(register, 15);
  switch (location.kind) {
    case 'register':
    case 'offset':
      return bit(location.register);
    case 'memory':
      return bit(location.register) | MEMORY_CHANGED;
    case 'pair':
      return bit(location.low) | bit(location.high);
    case 'expression':
      return location.steps.reduce(
        (bits, step) => bits | (step.op === 'register' ? bit(step.register) : step.op === 'load' ? MEMORY_CHANGED : 0),
        0,
      );
    default:
      return 0;
  }
}

export class ArgumentTable {
  readonly locParams = new SequenceInterner();
  // These four are indexed by an argument's number.
  readonly locations: (Location | null)[] = [null];
  /** Its number in `locParams` + 1, or 0 if LOC_PARAM cannot say it. */
  readonly slots: number[] = [0];
  /** A bit for each register that it reads (those from 16 on share bit 15), and `MEMORY_CHANGED` for memory. */
  readonly dependencies: number[] = [0];
  /** As `.sites` stores it. */
  readonly encodings: (readonly number[])[] = [[]];

  constructor(private readonly image: CodeImage) {}

  add(location: Location | null, size: number): number {
    if (location === null) return NO_ARGUMENT;
    const record = locParamRecord(location, size);
    this.slots.push(record === null ? 0 : this.locParams.internArray(record) + 1);
    this.dependencies.push(dependenciesOf(location));
    this.encodings.push(
      encodeLocation(location, (name) => this.image.sections.findIndex((section) => section.name === name)),
    );
    return this.locations.push(location) - 1;
  }
}
