// Which general registers, and whether any memory, an A64 instruction may write. What is not listed may write everything.

import { Flow, type OperandStep, UNKNOWN_STACK_CHANGE, WRITES_ALL, type Writes } from '../instruction-set';
import {
  A64_SP,
  type A64Decoder,
  A64Group,
  field,
  groupOf,
  hintOf,
  isLoad64,
  isRegisterMove,
  LINK_REGISTER,
  matches,
  rd,
  rm,
  rn,
  signedField,
} from './decoder';

const EVERY_REGISTER = -1;
/** x0 to x18, and the link register. */
const CALL_CLOBBERS: Writes = { registers: 0x7ffff | (1 << LINK_REGISTER), memory: true };

const orStack = (register: number): number => 1 << register;
const orZero = (register: number): number => (register === A64_SP ? 0 : 1 << register);
const has = (word: number, bit: number): boolean => ((word >>> bit) & 1) !== 0;
const setsFlags = (word: number): boolean => has(word, 29);
const isVector = (word: number): boolean => has(word, 26);

function byImmediateGroup(word: number): number {
  const operation = field(word, 23, 3);
  const isAddition = (operation === 2 && !setsFlags(word)) || (operation === 3 && !has(word, 22));
  const isLogic = operation === 4 && field(word, 29, 2) !== 3;
  return isAddition || isLogic ? orStack(rd(word)) : orZero(rd(word));
}

function byRegisterGroup(word: number): number {
  if (matches(word, 0x3f200000, 0x0b200000) || matches(word, 0xffe0fc00, 0x9ac01000)) return orStack(rd(word)); // add with extension, irg
  if (matches(word, 0x1fe00000, 0x1a400000)) return 0; // ccmp
  if (matches(word, 0x1fe00000, 0x1a000000) && field(word, 10, 6) !== 0) return 0; // rmif, setf
  return orZero(rd(word));
}

function byFloatGroup(word: number): number {
  const conversion = field(word, 16, 3);
  const toInteger =
    (matches(word, 0x5f20fc00, 0x1e200000) && conversion !== 2 && conversion !== 3 && conversion !== 7) ||
    (matches(word, 0x5f200000, 0x1e000000) && conversion < 2) ||
    matches(word, 0xbfe0ec00, 0x0e002c00); // smov, umov
  return toInteger ? orZero(rd(word)) : 0;
}

function bySveGroup(word: number): number {
  if (matches(word, 0xffa0f000, 0x04205000)) return orStack(rd(word)); // addvl, addpl
  const toScalar =
    matches(word, 0xfffff000, 0x04bf5000) || // rdvl
    matches(word, 0xff20e000, 0x0420e000) || // cnt, inc and dec by a count of elements
    matches(word, 0xff3fc000, 0x25208000) || // cntp
    matches(word, 0xff38f800, 0x25288800) || // incp and its like
    matches(word, 0xff2ee000, 0x0520a000); // lasta, clasta
  return toScalar ? orZero(rd(word)) : 0;
}

function bySystemGroup(word: number, flow: Flow): number {
  if (flow !== Flow.Next) return 0;
  if (!matches(word, 0xffc00000, 0xd5000000)) return EVERY_REGISTER; // svc, hvc, smc
  const hint = hintOf(word);
  if (hint === 7 || hint >> 3 === 3) return 1 << LINK_REGISTER; // xpaclri; paciasp and its like
  if (hint >> 3 === 1 && (hint & 1) === 0) return 1 << 17; // pacia1716 and its like
  return has(word, 21) ? orZero(rd(word)) : 0; // mrs
}

/** The classes of loads and stores. */
export const enum Access {
  /** Of one register, by an offset or an index. It includes prefetches. */
  Single,
  Pair,
  Literal,
  /** `ldtr` and `sttr`, by which the kernel reaches a process's memory. */
  Unprivileged,
  Exclusive,
  /** `ldar`, `ldapr` and `stlr`. */
  Ordered,
  CompareAndSwap,
  /** `ldadd`, `swp` and their like. */
  Atomic,
  /** `ld1`, `st4` and their like. */
  Structure,
  Authenticated,
  Tag,
  /** The steps of a copy or a fill (FEAT_MOPS). */
  Block,
  Unknown,
}

/** For an instruction of `A64Group.LoadStore`. */
export function accessOf(word: number): Access {
  const mode = field(word, 10, 2);
  switch (field(word, 28, 2)) {
    case 0:
      if (isVector(word)) return word < 0 ? Access.Unknown : Access.Structure;
      if (has(word, 24)) return Access.Unknown;
      if (has(word, 21) && (has(word, 23) || word >= 0)) return Access.CompareAndSwap;
      return has(word, 23) ? Access.Ordered : Access.Exclusive;
    case 1:
      if (!has(word, 24)) return Access.Literal;
      if (has(word, 21)) return word >>> 24 === 0xd9 ? Access.Tag : Access.Unknown;
      return mode === 1 ? Access.Block : mode === 0 && !isVector(word) ? Access.Ordered : Access.Unknown;
    case 2:
      return matches(word, 0xc4400000, 0x40000000) ? Access.Tag : word >>> 30 === 3 ? Access.Unknown : Access.Pair;
    default:
      if (has(word, 24)) return Access.Single;
      if (!has(word, 21)) return mode === 2 ? Access.Unprivileged : Access.Single;
      if (mode !== 0) return mode === 2 ? Access.Single : Access.Authenticated;
      if (isVector(word)) return Access.Unknown;
      return field(word, 12, 4) <= 8 ? Access.Atomic : field(word, 12, 4) === 12 ? Access.Ordered : Access.Unknown;
  }
}

const isPrefetch = (word: number): boolean => matches(word, 0xc4c00000, 0xc0800000);

function writesMemory(word: number, access: Access): boolean {
  switch (access) {
    case Access.Single:
    case Access.Unprivileged:
      return isVector(word) ? !has(word, 22) : field(word, 22, 2) === 0;
    case Access.Ordered:
      return has(word, 28) ? !has(word, 21) && field(word, 22, 2) === 0 : !has(word, 22);
    case Access.Pair:
    case Access.Exclusive:
    case Access.Structure:
      return !has(word, 22);
    case Access.Literal:
    case Access.Authenticated:
      return false;
    case Access.Tag:
      return !matches(word, 0xff600c00, 0xd9600000); // ldg, ldgm
    default:
      return true;
  }
}

function writesBase(word: number, access: Access): boolean {
  if (access === Access.Single) return matches(word, 0x01200400, 0x00000400);
  if (access === Access.Tag) return has(word, has(word, 28) ? 10 : 23);
  if (access === Access.Authenticated) return has(word, 11);
  return (access === Access.Pair || access === Access.Structure) && has(word, 23);
}

function loadedBy(word: number, access: Access): number {
  const both = orZero(rd(word)) | orZero(field(word, 10, 5));
  switch (access) {
    case Access.Unknown:
      return EVERY_REGISTER;
    case Access.Block:
      return orZero(rd(word)) | orZero(rn(word)) | (field(word, 22, 2) === 3 ? 0 : orZero(rm(word)));
    case Access.CompareAndSwap:
      return orZero(rm(word)) | (has(word, 23) ? 0 : orZero(rm(word) | 1));
    case Access.Exclusive:
      return !has(word, 22) ? orZero(rm(word)) : has(word, 21) ? both : orZero(rd(word));
    case Access.Atomic:
      return orZero(rd(word));
    case Access.Literal:
      return isVector(word) || word >>> 30 === 3 ? 0 : orZero(rd(word));
    default:
      if (isVector(word) || writesMemory(word, access) || (access === Access.Single && isPrefetch(word))) return 0;
      return access === Access.Pair ? both : orZero(rd(word));
  }
}

function registersOf({ word, flow }: A64Decoder): number {
  switch (groupOf(word)) {
    case A64Group.Immediate:
      return byImmediateGroup(word);
    case A64Group.Register:
      return byRegisterGroup(word);
    case A64Group.Float:
      return byFloatGroup(word);
    case A64Group.Sve:
      return bySveGroup(word);
    case A64Group.Sme:
      return 0;
    case A64Group.BranchOrSystem:
      return bySystemGroup(word, flow);
    case A64Group.LoadStore: {
      const access = accessOf(word);
      return loadedBy(word, access) | (writesBase(word, access) ? orStack(rn(word)) : 0);
    }
    case A64Group.Unallocated:
      return flow === Flow.Trap ? 0 : EVERY_REGISTER;
  }
}

export function isA64Store({ word }: A64Decoder): boolean {
  return matches(word, 0x0a000000, 0x08000000) && writesMemory(word, accessOf(word));
}

export function a64WritesOf(instruction: A64Decoder): Writes {
  const { word, flow } = instruction;
  if (flow === Flow.Call || flow === Flow.IndirectCall) return CALL_CLOBBERS;
  const registers = registersOf(instruction);
  if (registers === EVERY_REGISTER) return WRITES_ALL;
  // The stores of SVE and SME, and `sys`, of which `dc zva` is one.
  const isOtherStore =
    matches(word, 0xfe000000, 0xe4000000) ||
    matches(word, 0xfe200000, 0xe0200000) ||
    matches(word, 0xfff80000, 0xd5080000);
  return { registers, memory: isOtherStore || isA64Store(instruction) };
}

export function a64StackChangeOf(instruction: A64Decoder): number {
  const { word } = instruction;
  if ((rd(word) !== A64_SP && rn(word) !== A64_SP) || instruction.flow !== Flow.Next) return 0;
  const registers = registersOf(instruction);
  // A system call gives the stack back as it was.
  if ((registers & orStack(A64_SP)) === 0 || registers === EVERY_REGISTER) return 0;
  if (matches(word, 0xbf8003ff, 0x910003ff)) {
    return (field(word, 10, 12) << (has(word, 22) ? 12 : 0)) * (has(word, 30) ? -1 : 1); // add, sub
  }
  const access = groupOf(word) === A64Group.LoadStore ? accessOf(word) : Access.Unknown;
  if (access === Access.Single) return signedField(word, 12, 9);
  if (access !== Access.Pair) return UNKNOWN_STACK_CHANGE;
  return signedField(word, 15, 7) * (4 << (word >>> (isVector(word) ? 30 : 31)));
}

export function a64MovedBy({ word }: A64Decoder): OperandStep[] | null {
  if (isRegisterMove(word)) return word < 0 && rm(word) !== A64_SP ? [{ op: 'register', register: rm(word) }] : null;
  if (!isLoad64(word)) return null;
  const offset: OperandStep = { op: 'constant', value: BigInt(field(word, 10, 12) * 8) };
  return [{ op: 'register', register: rn(word) }, offset, { op: 'add' }, { op: 'load', size: 8 }];
}
