// Turns terms into instructions, and lays out the records that the instructions fill.

import { InlinetraceError } from '../base/error';
import {
  CALL_HEADER_BYTES,
  COMM_TEXT_BYTES,
  FIRST_FREE_REGISTER,
  type Instruction,
  interpreterRegister,
  RECORD_BYTES,
  RECORD_FIELDS,
  RECORD_HEADER_BYTES,
  REGISTER_DURATION,
  REGISTER_FLAGS,
  REGISTER_UNKNOWN,
  REGISTER_ZERO,
  REGISTERS,
  STACK_BYTES,
  UPPER_REGISTERS,
} from './instructions';
import { PATH_BYTES, walkInstructions } from './path-walk';
import { type Fetch, isUnavailable } from './reading';
import { exactLength, MAX_TEXT_LENGTH, TASK_VALUES, type Term, type Text } from './term';

/** What one site may cost for each hit. */
const MAX_INSTRUCTIONS = 4096;
/** The end of the record, and its last field, hold a string while it is compared. */
const BORROWED_OFFSET = RECORD_BYTES - 256;
const BORROWED_FIELD = RECORD_FIELDS - 1;
/** An instruction's size has one byte. */
const MOST_RECALLED_BYTES = 248;

/** A register and a number to add to it, which most instructions take for free. */
export interface Sum {
  readonly register: number;
  readonly addend: bigint;
}

/** The run-time address of a section of the site's module, or of the image's link base for null, or of the kernel's. */
export type BaseOf = (section: string | null, inKernel: boolean) => Sum | null;

/** Where a value is in a record. It is known if none of the `unknownMask` bits is set in the record's header. */
export interface Cell {
  readonly offset: number;
  readonly size: number;
  readonly unknownMask: bigint;
}

export interface RecordLayout {
  readonly size: number;
  /** Null for a value that is never known. */
  readonly cells: readonly (Cell | null)[];
  /** Whether a value was left out for lack of room. */
  readonly overflowed: boolean;
}

function wholeWords(bytes: number): number {
  return Math.ceil(bytes / 8) * 8;
}

/** One character more than is shown tells that the string goes on; then comes the NUL. */
function textBytes(text: Text, wanted: number): number {
  return text === 'comm' ? COMM_TEXT_BYTES : Math.min(text.limit, wanted + 1) + 1;
}

/** Of a cell that has only one. */
function fieldOf({ unknownMask }: Cell): number {
  return unknownMask.toString(2).length - 1;
}

type StackFetch = 'stack' | 'user-stack';

function tooComplex(): InlinetraceError {
  return new InlinetraceError(
    'usage',
    'The expressions are too complex to run for each hit. Use fewer or simpler ones.',
  );
}

export class Assembler {
  private highestTarget = 0;
  private registerLimit = REGISTERS;
  readonly instructions: Instruction[] = [];

  /** Where the entry of a timed call has put its fetches. */
  private kept: readonly (Cell | null)[] = [];

  constructor(private readonly baseOf: BaseOf) {}

  /** Runs `body` only for hits that meet the condition. Three counters from `counter` on get the verdicts. */
  guarded(condition: Term, counter: number, body: () => void): void {
    this.skipping({ opcode: 'verdict', left: this.value(condition, FIRST_FREE_REGISTER), immediate: counter }, body);
  }

  /** Keeps `fetches`, and runs `atExit` only when the call that `start` begins has finished. */
  timed(fetches: readonly (Fetch | StackFetch)[], start: Instruction, atExit: () => void): RecordLayout {
    const nothing = { size: CALL_HEADER_BYTES, cells: [], overflowed: false };
    const layout = fetches.length === 0 ? nothing : this.record(0, fetches, 0, CALL_HEADER_BYTES);
    this.kept = layout.cells;
    this.skipping(start, () => {
      atExit();
      this.add({ opcode: 'return' });
    });
    return layout;
  }

  /** Fills a record, of which `clearedBytes` are cleared if that is more than it needs. */
  record(
    owner: number,
    fetches: readonly (Fetch | StackFetch)[],
    clearedBytes = 0,
    headerBytes = RECORD_HEADER_BYTES,
  ): RecordLayout {
    const begin = this.add({ opcode: 'begin' });
    let size = headerBytes;
    let field = 0;
    let overflowed = false;
    const cells = fetches.map((fetch): Cell | null => {
      const bytes = this.sizeOf(fetch);
      if (bytes === null) return null;
      const fields = typeof fetch !== 'string' && fetch.kind === 'words' ? fetch.words.length : 1;
      const cell = { offset: size, size: bytes, unknownMask: ((1n << BigInt(fields)) - 1n) << BigInt(field) };
      if (size + cell.size > BORROWED_OFFSET || field + fields > BORROWED_FIELD) {
        overflowed = true;
        return null;
      }
      this.fill(fetch, size, field);
      size += cell.size;
      field += fields;
      return cell;
    });
    this.instructions[begin] = { opcode: 'begin', offset: Math.max(size, clearedBytes), immediate: owner };
    return { size, cells, overflowed };
  }

  /** Returns the instruction's index. */
  add(instruction: Instruction): number {
    this.highestTarget = Math.max(this.highestTarget, instruction.target ?? 0);
    if (this.instructions.length >= MAX_INSTRUCTIONS || this.highestTarget >= this.registerLimit) throw tooComplex();
    return this.instructions.push(instruction) - 1;
  }

  private cpuRegister(number: number): number {
    if (number >= REGISTER_ZERO) this.registerLimit = UPPER_REGISTERS;
    return interpreterRegister(number);
  }

  private skipping(instruction: Instruction, body: () => void): void {
    const index = this.add(instruction);
    body();
    this.instructions[index] = { ...instruction, offset: this.instructions.length - index - 1 };
  }

  /** Null for a value that is never known. */
  private sizeOf(fetch: Fetch | StackFetch): number | null {
    if (typeof fetch === 'string') return STACK_BYTES;
    if (fetch.kind === 'kept') return this.kept[fetch.index]?.size ?? null;
    if (isUnavailable(fetch)) return null;
    if (fetch.kind === 'words') return fetch.words.length * 8;
    if (fetch.kind === 'path') return PATH_BYTES;
    if (fetch.kind === 'bytes') return wholeWords(fetch.size);
    return (exactLength(fetch.text) === null ? 0 : 8) + wholeWords(textBytes(fetch.text, MAX_TEXT_LENGTH));
  }

  private fill(fetch: Fetch | StackFetch, offset: number, field: number): void {
    const free = FIRST_FREE_REGISTER;
    if (typeof fetch === 'string') {
      this.add({ opcode: fetch, offset, field });
    } else if (fetch.kind === 'kept') {
      const cell = this.kept[fetch.index];
      for (let at = 0; cell !== null && at < cell.size; at += MOST_RECALLED_BYTES) {
        const size = Math.min(cell.size - at, MOST_RECALLED_BYTES);
        this.add({
          opcode: 'recall',
          immediate: cell.offset + at,
          right: fieldOf(cell),
          size,
          offset: offset + at,
          field,
        });
      }
    } else if (fetch.kind === 'text') {
      const length = exactLength(fetch.text);
      if (length !== null) this.add({ opcode: 'store', left: this.value(length, free), offset, field });
      this.fillText(fetch.text, MAX_TEXT_LENGTH, length === null ? offset : offset + 8, field, free);
    } else if (fetch.kind === 'path') {
      this.valueIn(fetch.walk.dentry, free);
      this.valueIn(fetch.walk.mount, free + 1);
      for (const instruction of walkInstructions(fetch.walk, free, offset, field)) this.add(instruction);
    } else if (fetch.kind === 'bytes') {
      const { register, addend } = this.sum(fetch.address, free);
      this.add({ opcode: 'copy', left: register, immediate: addend, offset, size: fetch.size, field });
    } else {
      fetch.words.forEach((word, index) => {
        this.add({ opcode: 'store', left: this.value(word, free), offset: offset + index * 8, field: field + index });
      });
    }
  }

  private fillText(text: Text, wanted: number, offset: number, field: number, free: number): void {
    if (text === 'comm') {
      this.add({ opcode: 'comm', offset, field });
      return;
    }
    const { register, addend } = this.sum(text.address, free);
    const right = text.length === null ? REGISTER_ZERO : this.valueIn(text.length, free + 1);
    this.add({
      opcode: text.counted ? 'copy' : 'string',
      left: register,
      immediate: addend,
      right,
      offset,
      size: textBytes(text, wanted),
      field,
    });
  }

  /** Here and below, registers from `free` up may be overwritten. */
  private sum(term: Term, free: number): Sum {
    if (term.kind === 'constant') return { register: REGISTER_ZERO, addend: term.value };
    if (term.kind === 'register') return { register: this.cpuRegister(term.register), addend: 0n };
    if (term.kind === 'unknown') return { register: REGISTER_UNKNOWN, addend: 0n };
    if (term.kind === 'flags') return { register: REGISTER_FLAGS, addend: 0n };
    if (term.kind === 'outcome')
      return { register: term.value === 'duration' ? REGISTER_DURATION : term.value.register, addend: 0n };
    if (term.kind === 'kept') {
      const cell = this.kept[term.index];
      if (cell !== null) this.add({ opcode: 'kept', target: free, offset: cell.offset, field: fieldOf(cell) });
      return { register: cell === null ? REGISTER_UNKNOWN : free, addend: 0n };
    }
    if (term.kind === 'address') {
      const base = this.baseOf(term.section, term.inKernel === true);
      return { register: base?.register ?? REGISTER_UNKNOWN, addend: (base?.addend ?? 0n) + term.offset };
    }
    if (term.kind === 'operation' && term.operator === 'add' && term.right.kind === 'constant') {
      const { register, addend } = this.sum(term.left, free);
      return { register, addend: addend + term.right.value };
    }
    this.compute(term, free);
    return { register: free, addend: 0n };
  }

  /** Returns the register that holds the term. */
  private value(term: Term, free: number): number {
    const sum = this.sum(term, free);
    return sum.addend === 0n ? sum.register : this.move(sum, free);
  }

  private valueIn(term: Term, target: number): number {
    const sum = this.sum(term, target);
    return sum.register === target && sum.addend === 0n ? target : this.move(sum, target);
  }

  private move({ register, addend }: Sum, target: number): number {
    this.add({ opcode: 'add', target, left: register, immediate: addend });
    return target;
  }

  private compute(
    term: Extract<Term, { kind: 'task' | 'load' | 'text-equals' | 'choice' | 'operation' }>,
    target: number,
  ): void {
    if (term.kind === 'task') {
      this.add({ opcode: 'task', target, immediate: TASK_VALUES.indexOf(term.value) });
    } else if (term.kind === 'load') {
      const { register, addend } = this.sum(term.address, target);
      this.add({ opcode: 'load', target, left: register, immediate: addend, size: term.size });
    } else if (term.kind === 'text-equals') {
      this.compareText(term.text, term.bytes, target);
    } else if (term.kind === 'choice') {
      const left = this.valueIn(term.condition, target);
      this.skipping({ opcode: 'skip-if', left, immediate: 0 }, () => this.valueIn(term.ifTrue, target + 1));
      this.skipping({ opcode: 'skip-if', left, immediate: 1 }, () => this.valueIn(term.ifFalse, target + 1));
      // The condition becomes 0, but stays unknown if it was.
      this.add({ opcode: 'and', target, left });
      this.add({ opcode: 'or', target, left, right: target + 1 });
    } else if (term.operator === 'both' || term.operator === 'either') {
      // As in C, the right side reads no memory once the left has settled the matter.
      const left = this.valueIn(term.left, target);
      this.skipping({ opcode: 'skip-if', left, immediate: Number(term.operator === 'either') }, () => {
        this.add({ opcode: term.operator, target, left, right: this.value(term.right, target + 1) });
      });
    } else {
      const left = this.value(term.left, target);
      const { register, addend } = this.sum(term.right, left === target ? target + 1 : target);
      this.add({ opcode: term.operator, target, left, right: register, immediate: addend });
    }
  }

  /** The string is read over zeros, so whole words can be compared, up to and including the literal's NUL. */
  private compareText(text: Text, bytes: Buffer, target: number): void {
    this.fillText(text, bytes.length, BORROWED_OFFSET, BORROWED_FIELD, target);
    const padded = Buffer.concat([bytes], wholeWords(bytes.length + 1));
    for (let at = 0; at < padded.length; at += 8) {
      const word = at === 0 ? target : target + 1;
      this.add({ opcode: 'peek', target: word, offset: BORROWED_OFFSET + at, field: BORROWED_FIELD });
      this.add({ opcode: 'eq', target: word, left: word, immediate: padded.readBigUInt64LE(at) });
      if (at > 0) this.add({ opcode: 'and', target, left: target, right: word });
    }
  }
}
