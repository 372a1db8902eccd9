// A recipe: the instructions that one site runs for each hit of one probe, and the layout of the records they make.

import type { Probe, Site } from '../sites/model';
import { Assembler, type BaseOf, type Cell, type RecordLayout } from './assembler';
import type { ValueStyle } from './format';
import { type Instruction, REGISTER_PROBE, REGISTER_ZERO } from './instructions';
import type { ExpressionQuery } from './query';
import type { Fetch, Reading } from './reading';
import { TASK_VALUES } from './term';

export interface RecipeRequest {
  readonly query: ExpressionQuery;
  readonly events: boolean;
  readonly stacks: boolean;
  /** The number by which records name this recipe. */
  readonly owner: number;
  /** The first of `countersNeeded` counters. */
  readonly firstCounter: number;
  /** The size of every tally's key; 0 while that is being found out. */
  readonly keyBytes: number;
  /** As `Target.runtimeBase`. */
  readonly baseOf: (section: string | null) => bigint | null;
}

export interface RecordColumn {
  readonly name: string;
  readonly reading: Reading;
  readonly cell: Cell | null;
}

export interface TallyLayout {
  readonly size: number;
  readonly by: readonly RecordColumn[];
  readonly hist: RecordColumn | null;
  readonly stack: Cell | null;
  /** Counts the hits that found no room. */
  readonly counter: number;
}

export interface EventLayout {
  /** Where the words of `TASK_VALUES` start. */
  readonly task: number;
  readonly comm: Cell | null;
  readonly args: readonly RecordColumn[];
  readonly stack: Cell | null;
  /** Counts the events that found no room. */
  readonly counter: number;
}

export interface Recipe {
  readonly instructions: readonly Instruction[];
  /** The first of three counters: matched, rejected, unjudged. */
  readonly verdicts: number | null;
  readonly tally: TallyLayout | null;
  readonly event: EventLayout | null;
  /** Whether a value was left out because a record had no room for it. */
  readonly overflowed: boolean;
}

const VERDICT_COUNTERS = 3;
const EVENT_HEAD: readonly Fetch[] = [
  { kind: 'words', words: TASK_VALUES.map((value) => ({ kind: 'task', value })) },
  { kind: 'text', text: 'comm' },
];

type Wants = Pick<RecipeRequest, 'query' | 'events' | 'stacks'>;

export function makesTallies({ query, stacks }: Wants): boolean {
  return query.by.length > 0 || query.hist !== null || stacks;
}

export function countersNeeded(wants: Wants): number {
  return (wants.query.where === null ? 0 : VERDICT_COUNTERS) + Number(makesTallies(wants)) + Number(wants.events);
}

/** Each process maps a program where it likes, so there the probe's own address is the only landmark. */
function baseFor({ image }: Site, probe: Probe, baseOf: RecipeRequest['baseOf']): BaseOf {
  return (section) => {
    if (image.info.kind === 'program') {
      return section === null ? { register: REGISTER_PROBE, addend: image.info.linkBase - probe.address } : null;
    }
    const addend = baseOf(section);
    return addend === null ? null : { register: REGISTER_ZERO, addend };
  };
}

export function compileRecipe(site: Site, probe: Probe, request: RecipeRequest): Recipe {
  const { query, owner, firstCounter } = request;
  const { where, by, hist } = query.at(site, probe.locations);
  const assembler = new Assembler(baseFor(site, probe, request.baseOf));
  // A program's hit has no kernel stack worth taking.
  const stack: 'stack'[] = request.stacks && site.image.info.kind !== 'program' ? ['stack'] : [];
  const groups = by.map((reading, index) => ({ name: query.by[index].text, reading }));
  const buckets = hist === null ? [] : [{ name: '', reading: hist }];
  let counter = firstCounter + (where === null ? 0 : VERDICT_COUNTERS);
  let tally: TallyLayout | null = null;
  let event: EventLayout | null = null;
  let overflowed = false;

  const record = (head: readonly Fetch[], wanted: readonly Omit<RecordColumn, 'cell'>[], clearedBytes: number) => {
    const fetches = [...head, ...stack, ...wanted.map(({ reading }) => reading.fetch)];
    const layout: RecordLayout = assembler.record(owner, fetches, clearedBytes);
    overflowed ||= layout.overflowed;
    const columns = wanted.map((column, index) => ({
      ...column,
      cell: layout.cells[head.length + stack.length + index],
    }));
    return { ...layout, columns, stack: stack.length === 0 ? null : layout.cells[head.length] };
  };
  const observe = (): void => {
    if (makesTallies(request)) {
      const { size, columns, stack } = record([], [...groups, ...buckets], request.keyBytes);
      tally = { size, by: columns.slice(0, groups.length), hist: columns[groups.length] ?? null, stack, counter };
      assembler.add({ opcode: 'tally', immediate: counter++ });
    }
    if (request.events) {
      const args = query.argumentsAt(site, probe.locations).map((reading, index) => {
        const { name, type } = site.params[index];
        return { name: name || `#${index + 1}`, reading: { ...reading, type } };
      });
      const extras = groups.filter(({ name }) => !args.some((arg) => arg.name === name));
      const { size, cells, columns, stack } = record(EVENT_HEAD, [...args, ...extras], 0);
      event = { task: cells[0]?.offset ?? 0, comm: cells[1], args: columns, stack, counter };
      assembler.add({ opcode: 'send', offset: size, immediate: counter });
    }
  };
  if (where === null) observe();
  else assembler.guarded(where, firstCounter, observe);
  return { instructions: assembler.instructions, verdicts: where && firstCounter, tally, event, overflowed };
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
