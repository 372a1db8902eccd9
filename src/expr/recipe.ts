// A recipe: the instructions that one site runs for each hit of one probe, and the layout of the records they make.

import type { Probe, Site } from '../sites/model';
import { Assembler, type BaseOf, type Cell, type RecordLayout } from './assembler';
import { OUTCOME_NAMES } from './evaluate';
import type { ValueStyle } from './format';
import {
  CALL_COUNTERS,
  ENDINGS,
  type EndingKind,
  type Instruction,
  interpreterRegister,
  REGISTER_DURATION,
  REGISTER_PROBE,
  REGISTER_ZERO,
  STAMP_SHIFT,
} from './instructions';
import { Keeper, needsExit } from './keeper';
import type { ExpressionQuery } from './query';
import type { Fetch, Reading } from './reading';
import { columnName } from './syntax';
import { constant, EVENT_VALUES, operation, type Term } from './term';

/** What pairs the entries of one site with its exits. */
export interface Timer {
  readonly number: number;
  readonly stackRegister: number;
  /** A stack is then taken at the exit, and so only for the calls that are wanted. */
  readonly unwindsAtExits: boolean;
}

export interface RecipeRequest {
  readonly query: ExpressionQuery;
  readonly events: boolean;
  readonly stacks: boolean;
  readonly userStacks?: boolean;
  readonly latency: boolean;
  /** With one, the records are made at the call's exit. */
  readonly timer: Timer | null;
  /** The number by which records name this recipe. */
  readonly owner: number;
  /** The first of `countersNeeded` counters. */
  readonly firstCounter: number;
  /** The size of every tally's key; 0 while that is being found out. */
  readonly keyBytes: number;
  /** As `Target.runtimeBase`, of the site's image or else of the kernel. */
  readonly baseOf: (section: string | null, inKernel: boolean) => bigint | null;
}

export interface RecordColumn {
  readonly name: string;
  readonly reading: Reading;
  readonly cell: Cell | null;
}

type Wanted = Omit<RecordColumn, 'cell'>;

export interface StackCells {
  readonly stack: Cell | null;
  readonly userStack: Cell | null;
}

export interface TallyLayout extends StackCells {
  readonly size: number;
  readonly by: readonly RecordColumn[];
  readonly hist: RecordColumn | null;
  /** The power of two in a call's duration. The group then has a sum of durations too. */
  readonly duration: Cell | null;
  /** Counts the hits that found no room. With `duration`, the next one adds up their time. */
  readonly counter: number;
}

export interface EventLayout extends StackCells {
  /** Where the words of `EVENT_VALUES` start. */
  readonly task: number;
  readonly comm: Cell | null;
  readonly args: readonly RecordColumn[];
  readonly outcome: { readonly duration: RecordColumn; readonly result: RecordColumn } | null;
  /** Counts the events that found no room. */
  readonly counter: number;
}

export interface CallLayout {
  /** Of what is kept from the entry to the exit. */
  readonly size: number;
  /** The first of `CALL_COUNTERS`. */
  readonly counter: number;
  /** Otherwise only the hits that meet `--where` start a call. */
  readonly isJudgedAtExit: boolean;
}

export interface Recipe {
  readonly instructions: readonly Instruction[];
  /** The first of three counters: matched, rejected, unjudged. */
  readonly verdicts: number | null;
  readonly tally: TallyLayout | null;
  readonly event: EventLayout | null;
  readonly calls: CallLayout | null;
  /** Whether a value was left out because a record had no room for it. */
  readonly overflowed: boolean;
}

const VERDICT_COUNTERS = 3;
const EVENT_HEAD: readonly Fetch[] = [
  { kind: 'words', words: EVENT_VALUES.map((value) => ({ kind: 'task', value })) },
  { kind: 'text', text: 'comm' },
];

const DURATION_BUCKET: Fetch = {
  kind: 'words',
  words: [operation('floor-power', { kind: 'outcome', value: 'duration' }, constant(0))],
};

export type Wants = Pick<RecipeRequest, 'query' | 'events' | 'stacks' | 'userStacks' | 'latency'>;

/** Whether entries are paired with exits. */
export function pairsCalls({ query, latency }: Wants): boolean {
  return latency || query.usesOutcome;
}

export function makesTallies({ query, stacks, userStacks = false, latency }: Wants): boolean {
  return query.by.length > 0 || query.hist !== null || stacks || userStacks || latency;
}

export function countersNeeded(wants: Wants): number {
  const forVerdicts = wants.query.where === null ? 0 : VERDICT_COUNTERS;
  const forCalls = pairsCalls(wants) ? CALL_COUNTERS.length + Number(wants.latency) : 0;
  return forVerdicts + forCalls + Number(makesTallies(wants)) + Number(wants.events);
}

/** Each process maps a program where it likes, so there the probe's own address is the only landmark. */
function baseFor({ image }: Site, probe: Probe, baseOf: RecipeRequest['baseOf']): BaseOf {
  return (section, inKernel) => {
    if (image.info.kind === 'program') {
      return section === null ? { register: REGISTER_PROBE, addend: image.info.linkBase - probe.address } : null;
    }
    const addend = baseOf(section, inKernel);
    return addend === null ? null : { register: REGISTER_ZERO, addend };
  };
}

/** The timer is in the low half of a call's immediate. */
function callImmediate(timer: number, high: number): bigint {
  return (BigInt(high) << 32n) | BigInt(timer);
}

/** Acts on the site's call that was entered with a stack pointer `stackDistance` above the present one. */
export function endingInstruction(kind: EndingKind, timer: Timer, stackDistance: number): Instruction {
  const immediate = callImmediate(timer.number, stackDistance);
  return { opcode: 'end-call', left: interpreterRegister(timer.stackRegister), size: ENDINGS.indexOf(kind), immediate };
}

/** Every parameter, and the groups that are not shown anyway. */
function eventArguments(site: Site, probe: Probe, query: ExpressionQuery, groups: readonly Wanted[]): Wanted[] {
  const args = query.argumentsAt(site, probe.locations).map((reading, index) => {
    const { name, type } = site.params[index];
    return { name: name || `#${index + 1}`, reading: { ...reading, type } };
  });
  const shown = [...OUTCOME_NAMES, ...args.map(({ name }) => name)];
  const others = groups.flatMap((group, index) => {
    if (!shown.includes(group.name)) return group;
    const { name, text } = query.by[index];
    return name === null ? [] : { ...group, name: `${name.text}=${text}` };
  });
  return [...args, ...others];
}

export function compileRecipe(site: Site, probe: Probe, request: RecipeRequest): Recipe {
  const { query, owner, firstCounter, timer } = request;
  const { where, by, hist } = query.at(site, probe.locations);
  const assembler = new Assembler(baseFor(site, probe, request.baseOf));
  const keeper = timer === null ? null : new Keeper();
  const later = ({ name, reading }: Wanted): Wanted => ({
    name,
    reading: { ...reading, fetch: keeper?.fetch(reading.fetch) ?? reading.fetch },
  });
  const unnamed = (...readings: (Reading | null)[]): Wanted[] =>
    readings.flatMap((reading) => (reading === null ? [] : later({ name: '', reading })));
  // A program's hit has no kernel stack worth taking.
  const hasStack = request.stacks && site.image.info.kind !== 'program';
  const kernelStack = hasStack ? [keeper === null || timer?.unwindsAtExits ? ('stack' as const) : keeper.stack()] : [];
  const stack = [...kernelStack, ...(request.userStacks ? ['user-stack' as const] : [])];
  const named = by.map((reading, index) => ({ name: columnName(query.by[index]), reading }));
  const groups = named.map(later);
  const buckets = unnamed(hist);
  const sums = request.latency && timer !== null;
  const args = request.events ? eventArguments(site, probe, query, named).map(later) : [];
  const outcome = request.events && pairsCalls(request) ? query.outcomeAt(site) : null;
  const exitWhere = keeper !== null && where !== null && needsExit(where) ? keeper.term(where) : null;
  let counter = firstCounter + (where === null ? 0 : VERDICT_COUNTERS);
  let tally: TallyLayout | null = null;
  let event: EventLayout | null = null;
  let calls: CallLayout | null = null;
  let overflowed = false;

  const record = (head: readonly Fetch[], wanted: readonly Wanted[], clearedBytes: number) => {
    const fetches = [...head, ...stack, ...wanted.map(({ reading }) => reading.fetch)];
    const layout: RecordLayout = assembler.record(owner, fetches, clearedBytes);
    overflowed ||= layout.overflowed;
    const columns = wanted.map((column, index) => ({
      ...column,
      cell: layout.cells[head.length + stack.length + index],
    }));
    const stacks = {
      stack: hasStack ? layout.cells[head.length] : null,
      userStack: request.userStacks ? layout.cells[head.length + kernelStack.length] : null,
    };
    return { ...layout, columns, stacks };
  };
  const observe = (): void => {
    if (makesTallies(request)) {
      const head = sums ? [DURATION_BUCKET] : [];
      const { size, cells, columns, stacks } = record(head, [...groups, ...buckets], request.keyBytes);
      const [by, hist = null] = [columns.slice(0, groups.length), columns[groups.length]];
      tally = { size, by, hist, duration: sums ? cells[0] : null, ...stacks, counter };
      assembler.add({ opcode: 'tally', immediate: counter, left: REGISTER_DURATION, size: Number(sums) });
      counter += 1 + Number(sums);
    }
    if (request.events) {
      const ends = outcome === null ? [] : unnamed(outcome.duration, outcome.result);
      const { size, cells, columns, stacks } = record(EVENT_HEAD, [...ends, ...args], 0);
      event = {
        task: cells[0]?.offset ?? 0,
        comm: cells[1],
        args: columns.slice(ends.length),
        outcome: outcome && { duration: columns[0], result: columns[1] },
        ...stacks,
        counter,
      };
      assembler.add({ opcode: 'send', offset: size, immediate: counter });
    }
  };
  const guarded = (condition: Term | null, body: () => void): void =>
    condition === null ? body() : assembler.guarded(condition, firstCounter, body);

  guarded(exitWhere === null ? where : null, () => {
    if (timer === null || keeper === null) return observe();
    const first = counter;
    counter += CALL_COUNTERS.length;
    const immediate = callImmediate(timer.number, first);
    const start: Instruction = { opcode: 'start-call', left: interpreterRegister(timer.stackRegister), immediate };
    const kept = assembler.timed(keeper.fetches, start, () => guarded(exitWhere, observe));
    overflowed ||= kept.overflowed;
    calls = { size: kept.size, counter: first, isJudgedAtExit: exitWhere !== null };
  });
  return { instructions: assembler.instructions, verdicts: where && firstCounter, tally, event, calls, overflowed };
}

/** Null if the value was not known at that hit. */
export function bytesIn(record: Buffer, cell: Cell | null): Buffer | null {
  if (cell === null || (record.readBigUInt64LE(8) & cell.unknownMask) !== 0n) return null;
  return record.subarray(cell.offset, cell.offset + cell.size);
}

export function valueIn(record: Buffer, { reading, cell }: RecordColumn, style: ValueStyle): string | null {
  const bytes = bytesIn(record, cell);
  return bytes && reading.show(bytes, style);
}

export function ownerOf(record: Buffer): number {
  return record.readUInt32LE(0);
}

/** The key as the kernel looks it up. */
export function withoutStamp(key: Buffer): Buffer {
  return Buffer.from(key).fill(0, 4, 8);
}

/** When a group's key was first seen, in monotonic nanoseconds. It must be less than an hour before `now`. */
export function firstSeenOf(key: Buffer, now: bigint): number {
  const units = (now >> BigInt(STAMP_SHIFT)) + 1n;
  return Number((units - BigInt.asUintN(32, units - BigInt(key.readUInt32LE(4)))) << BigInt(STAMP_SHIFT));
}
