// Definitions as a bpftrace script that counts, with each argument in a variable of its name.

import { tracerRegisterName } from '../../arch/registers';
import { hex } from '../../base/text';
import type { Probe, Site } from '../../sites/model';
import { load, type Operator, type Term } from '../term';
import { type Argument, type Definition, type Dialect, type Holders, symbolicPoint } from './dialect';

const SIGNS: Readonly<Partial<Record<Operator, string>>> = {
  add: '+',
  sub: '-',
  mul: '*',
  and: '&',
  or: '|',
  xor: '^',
  shl: '<<',
  shr: '>>',
};
const COMPARISONS: Readonly<Partial<Record<Operator, string>>> = {
  eq: '==',
  ne: '!=',
  lt: '<',
  le: '<=',
  gt: '>',
  ge: '>=',
};
const SIGN_BIT = '((uint64)1 << 63)';
/** bpftrace's strings have 64 bytes unless it is told otherwise. */
const MAX_LABEL_LENGTH = 63;

function displaced(base: string, offset: bigint): string {
  const signed = BigInt.asIntN(64, offset);
  return signed === 0n ? base : `(${base} ${signed < 0n ? '-' : '+'} ${signed < 0n ? -signed : signed})`;
}

function registerOf({ image }: Site, register: number | 'counter'): string {
  return `reg("${tracerRegisterName(image.info.architecture, register, 'bpftrace')}")`;
}

/** Every term comes out as a uint64. */
function spell(term: Term, definition: Definition): string | null {
  const { site, probe } = definition;
  switch (term.kind) {
    case 'constant':
      return `(uint64)${term.value < 4096n ? term.value : hex(term.value)}`;
    case 'register':
      return registerOf(site, term.register);
    case 'address': {
      const { kind, linkBase } = site.image.info;
      if (term.section !== null || kind === 'module') return null;
      if (kind === 'kernel') return displaced('kaddr("_text")', term.offset);
      return displaced(registerOf(site, 'counter'), linkBase + term.offset - probe.address);
    }
    case 'load': {
      const address = spell(term.address, definition);
      return address === null || ![1, 2, 4, 8].includes(term.size)
        ? null
        : `(uint64)*(uint${term.size * 8} *)${address}`;
    }
    case 'operation': {
      const [left, right] = [spell(term.left, definition), spell(term.right, definition)];
      if (left === null || right === null) return null;
      if (term.operator === 'add' && term.right.kind === 'constant') return displaced(left, term.right.value);
      // Its >> is always logical.
      if (term.operator === 'sar') return `(((${left} ^ ${SIGN_BIT}) >> ${right}) - (${SIGN_BIT} >> ${right}))`;
      const comparison = COMPARISONS[term.operator];
      if (comparison !== undefined) return `(uint64)((int64)${left} ${comparison} (int64)${right} ? 1 : 0)`;
      return SIGNS[term.operator] === undefined ? null : `(${left} ${SIGNS[term.operator]} ${right})`;
    }
    default:
      return null;
  }
}

/** `pathOf` gives the file of a program's image. */
export function bpftraceDialect(
  pathOf: (name: string) => string | null,
  holders: Holders,
  hasProgram: boolean,
): Dialect {
  return {
    comment: '//',
    header: hasProgram
      ? [
          'Run it with: bpftrace --unsafe FILE',
          'Some builds of bpftrace cannot check that an address starts an instruction. These do.',
        ]
      : ['Run it with: bpftrace FILE'],

    pointOf(site: Site, probe: Probe) {
      if (site.image.info.kind === 'program') {
        const path = pathOf(site.image.info.name);
        if (path === null || /[^ -~]|["\\*]/.test(path)) return { obstacle: 'the path of its file cannot be written' };
        return `uprobe:"${path}":${hex(probe.address)}`;
      }
      // The point names no module, and a bare symbol is looked up in the kernel first, then in every module.
      const point = symbolicPoint(site, probe, site.image.info.kind === 'module' ? holders : undefined);
      if ('obstacle' in point) return point;
      return `kprobe:${point.symbol}${point.offset === 0n ? '' : `+${point.offset}`}`;
    },

    fetchOf({ name, type, place, size, look, pointee }: Argument, definition: Definition) {
      const word = spell('address' in place ? load(place.address, size) : place.low, definition);
      if (word === null) return null;
      if (pointee !== undefined) return `$${name} = (struct ${pointee} *)${word}; // ${type}`;
      // A narrow unsigned variable would be sign-extended by any later cast to a signed type.
      const unsigned = size === 8 ? word : `${word} & ${hex(2 ** (size * 8) - 1)}`;
      const value = look === 'signed' ? `(int${size * 8})${word.replace(/^\(uint64\)/, '')}` : unsigned;
      return `$${name} = ${value}; // ${type}`;
    },

    define({ label, probe }: Definition, point: string, fetches: readonly string[]) {
      const key = label.replace(/[^ -~]|["\\]/g, '_').slice(-MAX_LABEL_LENGTH);
      const counts = Array.from({ length: probe.weight }, () => `@hits["${key}"] = count();`);
      return [point, '{', ...[...fetches, ...counts].map((line) => `  ${line}`), '}'];
    },
  };
}
