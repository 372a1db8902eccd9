// The variable part of a site's record in `.sites`: argument locations beyond its LOC_PROTO, and its probe plan.
// sites.proto gives the grammar.

import type { IntList } from '../../base/int-list';
import {
  BINARY_OPERATORS,
  fitsLimits,
  type Location,
  MAX_EXPRESSION_STEPS,
  type Step,
  UNARY_OPERATORS,
} from '../location';

type Locations = readonly (Location | null)[];

interface StoredProbe {
  /** From the site's own address. */
  readonly distance: number;
  readonly weight: number;
  readonly locations: Locations;
}

export interface Details {
  readonly locations: Locations;
  /** Null for one probe of weight 1 at the site. */
  readonly probes: readonly StoredProbe[] | null;
}

// The order of these three lists is part of the format.
const enum Tag {
  inherited,
  unavailable,
  register,
  pair,
  offset,
  memory,
  constant,
  address,
  expression,
}
const OPERAND_STEPS = ['register', 'constant', 'address', 'load'] as const;
const STEPS = [...OPERAND_STEPS, ...UNARY_OPERATORS, ...BINARY_OPERATORS];

/** The high word is stored as its difference from the low word's sign, which is nearly always 0. */
function pushWide(words: number[], value: bigint): void {
  const low = BigInt.asIntN(32, value);
  words.push(Number(low), Number(BigInt.asIntN(32, (value - low) >> 32n)));
}

export function encodeLocation(location: Location, sectionNumber: (name: string) => number): number[] {
  const words: number[] = [];
  switch (location.kind) {
    case 'register':
      words.push(Tag.register, location.register);
      break;
    case 'pair':
      words.push(Tag.pair, location.low, location.high);
      break;
    case 'offset':
    case 'memory':
      words.push(location.kind === 'offset' ? Tag.offset : Tag.memory, location.register);
      pushWide(words, location.offset);
      break;
    case 'constant':
    case 'address':
      words.push(location.kind === 'constant' ? Tag.constant : Tag.address);
      pushWide(words, location.kind === 'constant' ? location.value : location.offset);
      break;
    case 'expression':
      words.push(Tag.expression, location.steps.length);
      for (const step of location.steps) {
        words.push(STEPS.indexOf(step.op));
        if (step.op === 'register') words.push(step.register);
        else if (step.op === 'load') words.push(step.size);
        else if (step.op === 'constant') pushWide(words, step.value);
        else if (step.op === 'address') {
          words.push(step.section === null ? 0 : sectionNumber(step.section) + 1);
          pushWide(words, step.offset);
        }
      }
  }
  return words;
}

/**
 * Writes `count` locations as they differ from the `inherited` ones. Both are indexes into `encodings`, which holds results
 * of `encodeLocation`; index 0 stands for "unavailable".
 */
export function writeLocations(
  words: IntList,
  count: number,
  locations: Int32Array,
  inherited: Int32Array,
  encodings: readonly (readonly number[])[],
): void {
  let listed = count;
  while (listed > 0 && locations[listed - 1] === inherited[listed - 1]) listed--;
  words.push(listed);
  for (let index = 0; index < listed; index++) {
    if (locations[index] === inherited[index]) words.push(Tag.inherited);
    else if (locations[index] === 0) words.push(Tag.unavailable);
    else words.appendArray(encodings[locations[index]]);
  }
}

export class DetailsReader {
  private at = 0;

  constructor(
    private readonly words: Int32Array,
    private readonly sectionNames: readonly string[],
    private readonly damaged: () => Error,
  ) {}

  /** `inherited` has one location for each parameter. */
  read(inherited: Locations): Details {
    const locations = this.list(inherited);
    if (this.at === this.words.length) return { locations, probes: null };
    const probes: StoredProbe[] = [];
    for (let count = this.word(); count > 0; count--)
      probes.push({ distance: this.word(), weight: this.word(), locations: this.list(locations) });
    return { locations, probes };
  }

  private word(): number {
    if (this.at >= this.words.length) throw this.damaged();
    return this.words[this.at++];
  }

  private wide(): bigint {
    return BigInt.asIntN(64, BigInt(this.word()) + (BigInt(this.word()) << 32n));
  }

  private list(inherited: Locations): Locations {
    const count = this.word();
    if (count < 0 || count > inherited.length) throw this.damaged();
    return inherited.map((known, index) => (index < count ? this.location(known) : known));
  }

  private location(inherited: Location | null): Location | null {
    const tag: Tag = this.word();
    switch (tag) {
      case Tag.inherited:
        return inherited;
      case Tag.unavailable:
        return null;
      case Tag.register:
        return { kind: 'register', register: this.word() };
      case Tag.pair:
        return { kind: 'pair', low: this.word(), high: this.word() };
      case Tag.offset:
      case Tag.memory:
        return { kind: tag === Tag.offset ? 'offset' : 'memory', register: this.word(), offset: this.wide() };
      case Tag.constant:
        return { kind: 'constant', value: this.wide() };
      case Tag.address:
        return { kind: 'address', offset: this.wide() };
      case Tag.expression: {
        const steps = Array.from({ length: Math.min(this.word(), MAX_EXPRESSION_STEPS + 1) }, () => this.step());
        if (fitsLimits(steps)) return { kind: 'expression', steps };
      }
    }
    throw this.damaged();
  }

  private step(): Step {
    const op = STEPS[this.word()];
    switch (op) {
      case undefined:
        throw this.damaged();
      case 'register':
        return { op, register: this.word() };
      case 'constant':
        return { op, value: this.wide() };
      case 'load': {
        const size = this.word();
        if (size < 1 || size > 8) throw this.damaged();
        return { op, size };
      }
      case 'address': {
        const number = this.word();
        const section = number === 0 ? null : this.sectionNames[number - 1];
        if (section === undefined) throw this.damaged();
        return { op, section, offset: this.wide() };
      }
      default:
        return { op };
    }
  }
}
