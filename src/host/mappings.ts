// The files whose code a process has mapped, and a way to open each even if it is deleted or in another mount namespace.

import { readdirSync, readFileSync } from 'node:fs';
import { errnoOf, fileError } from '../base/error';
import { statusOf, tryReadText } from './files';

export interface Mapping {
  /** The folder in /proc of a thread that has it. */
  readonly task: string;
  readonly start: bigint;
  readonly end: bigint;
  /** Of `start`, in the file. */
  readonly offset: bigint;
  /** As the process sees it. It may lead to another file here, or to none. */
  readonly path: string;
  readonly isDeleted: boolean;
}

const CODE_LINE = /^([0-9a-f]+)-([0-9a-f]+) ..x. ([0-9a-f]+) \S+ [1-9]\d* +(\/.*?)( \(deleted\))?$/gm;

export function isSameFile(left: string, right: string): boolean {
  const [one, other] = [statusOf(left), statusOf(right)];
  return one !== null && one.dev === other?.dev && one.ino === other.ino;
}

/** The executable mappings of files in the text of /proc/ID/maps. */
export function parseMappings(task: string, maps: string): Mapping[] {
  return [...maps.matchAll(CODE_LINE)].map(([, start, end, offset, path, deleted]) => ({
    task,
    start: BigInt(`0x${start}`),
    end: BigInt(`0x${end}`),
    offset: BigInt(`0x${offset}`),
    path: path.replaceAll('\\012', '\n'),
    isDeleted: deleted !== undefined,
  }));
}

/** Null if there is no such process. A kernel thread has none. */
export function codeMappings(pid: number | 'self'): Mapping[] | null {
  try {
    const own = parseMappings(`/proc/${pid}`, readFileSync(`/proc/${pid}/maps`, 'utf8'));
    if (own.length > 0) return own;
    // A first thread that has exited shows no memory, while the others run on.
    for (const thread of readdirSync(`/proc/${pid}/task`)) {
      const mappings = parseMappings(`/proc/${thread}`, tryReadText(`/proc/${thread}/maps`) ?? '');
      if (mappings.length > 0) return mappings;
    }
    return [];
  } catch (error) {
    if (errnoOf(error) === 'ENOENT' || errnoOf(error) === 'ESRCH') return null;
    throw fileError(`read the memory map of process ${pid}`, error);
  }
}

/** A path that opens the very file that is mapped: its own where that does, else one through /proc. Null if none. */
export function pathToMapped({ task, start, end, path, isDeleted }: Mapping): string | null {
  // Following a link in map_files takes CAP_SYS_ADMIN.
  const ways = [`${task}/map_files/${start.toString(16)}-${end.toString(16)}`];
  if (!isDeleted) ways.push(`${task}/root${path}`);
  const way = ways.find((each) => statusOf(each) !== null) ?? null;
  return way !== null && isSameFile(way, path) ? path : way;
}

/** Whether any process seems to run code from a file at one of these paths. */
export function isMappedAnywhere(paths: readonly string[]): boolean {
  return readdirSync('/proc').some((entry) => {
    const maps = /^\d+$/.test(entry) ? (tryReadText(`/proc/${entry}/maps`) ?? '') : '';
    return paths.some((path) => maps.includes(` ${path}\n`));
  });
}
