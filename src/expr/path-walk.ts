// The walk from a dentry up to the root of its mount namespace, unrolled, since the interpreter only skips forwards.
// Its cell has a word that says how the walk ended, and then a slot for each step's name.

import { formatText } from './format';
import type { Instruction } from './instructions';
import type { Term } from './term';

export interface PathWalk {
  readonly dentry: Term;
  /** A `struct mount *`. */
  readonly mount: Term;
  readonly offsets: Readonly<
    Record<'name' | 'parent' | 'mountRoot' | 'mountParent' | 'mountPoint' | 'mountNamespace', number>
  >;
}

const STEPS = 16;
/** A container's ID with systemd's words round it has 85 bytes. A name that fills its slot has been cut. */
const SLOT_BYTES = 96;
const LONGEST_NAME = SLOT_BYTES - 2;
export const PATH_BYTES = 8 + STEPS * SLOT_BYTES;

const ENDED = { tooDeep: 0, atRoot: 1, outsideMounts: 2, detached: 3 };
const MAX_ERRNO = 4095;

/** The dentry is in register `free` and the mount in the next. */
export function walkInstructions({ offsets }: PathWalk, free: number, offset: number, field: number): Instruction[] {
  const [dentry, mount, next, test, ending, failed] = [0, 1, 2, 3, 4, 5].map((index) => free + index);
  const follow = (target: number, left: number, immediate: number): Instruction => ({
    opcode: 'load',
    target,
    left,
    immediate,
    size: 8,
  });
  // A later step may be known again, so a failure is carried to the end in the "unknown" bit of a register that holds 0.
  const rememberFailure: Instruction = { opcode: 'and', target: failed, left: failed, right: test };
  const leave: Instruction = { opcode: 'skip-if', left: test, immediate: 1 };
  const endIfNextIs = (right: number, how: number): Instruction[] => [
    { opcode: 'eq', target: test, left: next, right },
    { opcode: 'mul', target: ending, left: test, immediate: how },
    leave,
  ];
  const skip = (immediate: number, body: Instruction[]): Instruction[] => [
    follow(next, mount, offsets.mountRoot),
    { opcode: 'eq', target: test, left: next, right: dentry },
    rememberFailure,
    { opcode: 'skip-if', left: test, immediate, offset: body.length },
    ...body,
  ];
  const crossMount = skip(0, [
    follow(next, mount, offsets.mountParent),
    ...endIfNextIs(mount, ENDED.atRoot),
    follow(dentry, mount, offsets.mountPoint),
    { opcode: 'add', target: mount, left: next },
  ]);
  const climb = (slot: number): Instruction[] =>
    skip(1, [
      follow(next, dentry, offsets.name),
      { opcode: 'string', left: next, offset: slot, size: SLOT_BYTES, field },
      { opcode: 'peek', target: test, offset: slot, field },
      rememberFailure,
      follow(next, dentry, offsets.parent),
      ...endIfNextIs(dentry, ENDED.outsideMounts),
      { opcode: 'add', target: dentry, left: next },
    ]);
  const walk: Instruction[] = [
    { opcode: 'add', target: failed },
    { opcode: 'add', target: ending, immediate: ENDED.tooDeep },
    ...Array.from({ length: STEPS }, (_, step) => [...crossMount, ...climb(offset + 8 + step * SLOT_BYTES)]).flat(),
    // The root file system is itself mounted on the root of the first one.
    ...crossMount,
    ...crossMount,
  ];
  return [
    ...walk.map((each, index) => (each === leave ? { ...leave, offset: walk.length - index - 1 } : each)),
    // A mount that was detached, or is a layer of an overlay, has NULL or an error for a namespace. Its root is not `/`.
    follow(next, mount, offsets.mountNamespace),
    { opcode: 'add', target: next, left: next, immediate: MAX_ERRNO },
    { opcode: 'below', target: test, left: next, immediate: MAX_ERRNO + 1 },
    { opcode: 'eq', target: next, left: ending, immediate: ENDED.atRoot },
    { opcode: 'both', target: test, left: test, right: next },
    { opcode: 'mul', target: test, left: test, immediate: ENDED.detached - ENDED.atRoot },
    { opcode: 'add', target: ending, left: ending, right: test },
    { opcode: 'or', target: ending, left: ending, right: failed },
    { opcode: 'store', left: ending, offset, field },
  ];
}

export function formatPath(cell: Buffer, quoted: boolean): string {
  const names: string[] = [];
  for (let at = 8; at < PATH_BYTES; at += SLOT_BYTES) {
    if (cell[at] === 0) continue;
    const name = formatText(cell.subarray(at, at + LONGEST_NAME), quoted);
    const isCut = cell.indexOf(0, at) > at + LONGEST_NAME;
    names.unshift(`${quoted ? name.slice(1, -1) : name}${isCut ? '…' : ''}`);
  }
  const joined = names.join('/');
  const text =
    {
      [ENDED.atRoot]: `/${joined}`,
      [ENDED.outsideMounts]: `[${joined}]`,
      [ENDED.detached]: `[/${joined}]`,
    }[cell[0]] ?? `…/${joined}`;
  return quoted ? `"${text}"` : text;
}
