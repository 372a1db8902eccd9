// Which file a process had at an address at a given moment, also once it has exited or called exec. The kernel reports
// every executable mapping, fork and exec in a perf ring for each CPU; /proc tells about processes that are older.

import { TWO_TO_32 } from '../../base/cursor';
import { InlinetraceError } from '../../base/error';
import { onlineCpus } from '../../host/cpus';
import { codeMappings, pathToMapped } from '../../host/mappings';
import { findTask } from '../../host/tasks';
import { addon } from '../addon';
import { closeDescriptors } from '../links';

export interface MappedCode {
  /** Addresses in a program fit a double. */
  readonly start: number;
  readonly end: number;
  /** Of `start`, in the file. */
  readonly offset: number;
  /** As the process sees it; `[vdso]` or `//anon` where there is no file. */
  readonly path: string;
  /** The kernel reports one of these two, so that the file can be told from a later one at its path. */
  readonly buildId: string | null;
  readonly inode: bigint | null;
  /** For a mapping that /proc has shown: opens the very file, for as long as the process lives. */
  readonly access: string | null;
  /** CLOCK_MONOTONIC nanoseconds. */
  readonly since: number;
}

/** One process from its fork or exec to the next exec. */
interface AddressSpace {
  readonly since: number;
  /** Oldest first. */
  readonly mappings: MappedCode[];
  /** What it began as a copy of. Null after an exec. */
  readonly origin: AddressSpace | null;
  /** Of a process that is older than the run: asks /proc, once. */
  readOlder: (() => MappedCode[]) | null;
}

const PERF_TYPE_SOFTWARE = 1;
const PERF_COUNT_SW_DUMMY = 9n;
const RING_BYTES = 256 << 10;
/** In `struct perf_event_mmap_page`, in words. */
const [DATA_HEAD, DATA_TAIL] = [128, 129];
const enum PerfRecord {
  Lost = 2,
  Comm = 3,
  Exit = 4,
  Fork = 7,
  Mmap2 = 10,
}
const MISC_COMM_EXEC = 1 << 13;
const MISC_MMAP_BUILD_ID = 1 << 14;
const MMAP2_PATH = 72;
/** A process is forgotten this long after its exit, by when its last samples have been read. */
const KEPT_NANOSECONDS = 30e9;

function wordAt(record: Buffer, offset: number): number {
  return record.readUInt32LE(offset) + record.readUInt32LE(offset + 4) * TWO_TO_32;
}

const timeOf = (record: Buffer): number => wordAt(record, record.length - 8);

function mappingOf(record: Buffer): MappedCode {
  const hasBuildId = (record.readUInt16LE(4) & MISC_MMAP_BUILD_ID) !== 0;
  const start = wordAt(record, 16);
  return {
    start,
    end: start + wordAt(record, 24),
    offset: wordAt(record, 32),
    path: record.toString('utf8', MMAP2_PATH, record.indexOf(0, MMAP2_PATH)).replace(/ \(deleted\)$/, ''),
    buildId: hasBuildId ? record.toString('hex', 44, 44 + record[40]) : null,
    inode: hasBuildId ? null : record.readBigUInt64LE(48),
    access: null,
    since: timeOf(record),
  };
}

function mappingsInProc(pid: number): MappedCode[] {
  try {
    return (codeMappings(pid) ?? []).map((mapping) => {
      const [start, end, offset] = [mapping.start, mapping.end, mapping.offset].map(Number);
      const access = pathToMapped(mapping);
      return { start, end, offset, path: mapping.path, buildId: null, inode: null, access, since: 0 };
    });
  } catch (error) {
    if (error instanceof InlinetraceError) return [];
    throw error;
  }
}

export class ProcessMaps {
  /** Records for which a ring had no room. */
  lost = 0;
  private readonly events: number[] = [];
  private readonly rings: ArrayBuffer[] = [];
  /** By process ID, oldest first. */
  private readonly spaces = new Map<number, AddressSpace[]>();
  /** When each process's first thread exited, in that order. */
  private readonly exits = new Map<number, number>();

  /** Starts following every process; `task` is the one that matters most. Also if it throws, `close` has to be called. */
  open(task?: number): void {
    for (const cpu of onlineCpus()) {
      const request = { type: PERF_TYPE_SOFTWARE, config: PERF_COUNT_SW_DUMMY, tracksProcesses: true, pid: -1, cpu };
      const event = addon().openPerfEvent(request);
      this.events.push(event);
      this.rings.push(addon().mapPerfRing(event, RING_BYTES));
      addon().enablePerfEvent(event, true);
    }
    // Its mappings are read now, since it may have gone by the time that they are asked for.
    if (task !== undefined) this.mappingAt(findTask(task)?.processId ?? task, 0, 0);
  }

  /** Takes in what the kernel has reported. Call it often, and after reading the addresses that will be looked up. */
  poll(): void {
    const records = this.rings.flatMap((ring) => this.takeRecords(ring));
    for (const record of records.sort((left, right) => timeOf(left) - timeOf(right))) this.apply(record);
    const longAgo = Number(process.hrtime.bigint()) - KEPT_NANOSECONDS;
    for (const [pid, time] of this.exits) {
      if (time > longAgo) break;
      this.exits.delete(pid);
      this.spaces.delete(pid);
    }
  }

  /** `time` is in CLOCK_MONOTONIC nanoseconds. */
  mappingAt(pid: number, address: number, time: number): MappedCode | null {
    let until = time;
    for (let space: AddressSpace | null = this.spaceAt(pid, time); space !== null; space = space.origin) {
      if (space.readOlder !== null) space.mappings.unshift(...space.readOlder());
      space.readOlder = null;
      const found = space.mappings.findLast(
        ({ start, end, since }) => address >= start && address < end && since <= until,
      );
      if (found !== undefined) return found;
      until = space.since;
    }
    return null;
  }

  close(): Promise<void> {
    for (const ring of this.rings.splice(0)) addon().unmapPerfRing(ring);
    return closeDescriptors(this.events.splice(0));
  }

  private historyOf(pid: number): AddressSpace[] {
    let history = this.spaces.get(pid);
    if (history === undefined) {
      // After an exec, or under a reused ID, /proc shows another address space.
      const readOlder = (): MappedCode[] => (pid > 0 && history?.length === 1 ? mappingsInProc(pid) : []);
      history = [{ since: 0, mappings: [], origin: null, readOlder }];
      this.spaces.set(pid, history);
    }
    return history;
  }

  private spaceAt(pid: number, time: number): AddressSpace {
    const history = this.historyOf(pid);
    return history.findLast(({ since }) => since <= time) ?? history[0];
  }

  private takeRecords(ring: ArrayBuffer): Buffer[] {
    const control = new BigUint64Array(ring, 0, DATA_TAIL + 1);
    const head = Atomics.load(control, DATA_HEAD);
    const waiting = Number(head - control[DATA_TAIL]);
    if (waiting === 0) return [];
    const data = Buffer.from(ring, ring.byteLength - RING_BYTES);
    const first = Number(control[DATA_TAIL] % BigInt(RING_BYTES));
    const bytes = Buffer.concat([data.subarray(first), data], waiting);
    Atomics.store(control, DATA_TAIL, head);
    const records: Buffer[] = [];
    for (let at = 0; at < waiting; at += bytes.readUInt16LE(at + 6)) {
      records.push(bytes.subarray(at, at + bytes.readUInt16LE(at + 6)));
    }
    return records;
  }

  private apply(record: Buffer): void {
    const type = record.readUInt32LE(0);
    const pid = record.readUInt32LE(8);
    const since = timeOf(record);
    const isFirstThread = (): boolean => record.readUInt32LE(16) === pid;
    const begin = (origin: AddressSpace | null): void => {
      this.exits.delete(pid);
      this.historyOf(pid).push({ since, mappings: [], origin, readOlder: null });
    };
    if (type === PerfRecord.Lost) this.lost += wordAt(record, 16);
    // A process outside our PID namespace has no ID here.
    else if (pid === 0) return;
    else if (type === PerfRecord.Mmap2) this.spaceAt(pid, since).mappings.push(mappingOf(record));
    else if (type === PerfRecord.Comm && record.readUInt16LE(4) & MISC_COMM_EXEC) begin(null);
    else if (type === PerfRecord.Fork && isFirstThread()) begin(this.spaceAt(record.readUInt32LE(12), since));
    else if (type === PerfRecord.Exit && isFirstThread()) this.exits.set(pid, since);
  }
}
