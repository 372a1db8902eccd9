// The body of a callgrind file for `top`: each function's own time by line, and its calls with the time that they took.

import type { PathFrame } from '../samples';
import type { TimedPath } from './timed-paths';

interface Caller {
  readonly file: string | null;
  /** Nanoseconds by line. */
  readonly own: Map<number, number>;
  /** By callee and line. */
  readonly calls: Map<string, { callee: string; line: number; samples: number; nanoseconds: number }>;
}

/** A sampler sees no calls, and the format needs a number of them, so that is the number of samples. */
export function callGraphLines(
  paths: readonly TimedPath[],
  fileName: (file: string | null) => string,
  functionName: (name: string) => string,
): string[] {
  const functions = new Map<string, Caller>();
  const entryOf = ({ name, file, line }: PathFrame): [Caller, number] => {
    const entry = functions.get(name) ?? { file, own: new Map(), calls: new Map() };
    functions.set(name, entry);
    return [entry, file === entry.file ? (line ?? 0) : 0];
  };
  for (const { comm, path, samples, nanoseconds } of paths) {
    // Viewers take a called function's inclusive cost from its calls alone, so every stack needs a root.
    let caller: PathFrame = { name: `[task ${comm || 'unknown'}]`, file: null, line: null, inlined: false };
    const entered = new Set<string>();
    for (const frame of path.toReversed()) {
      const [{ calls }, line] = entryOf(caller);
      caller = frame;
      // A recursive call would be added to the inclusive cost a second time.
      if (entered.has(frame.name)) continue;
      entered.add(frame.name);
      const call = calls.get(`${line} ${frame.name}`) ?? { callee: frame.name, line, samples: 0, nanoseconds: 0 };
      calls.set(`${line} ${frame.name}`, {
        ...call,
        samples: call.samples + samples,
        nanoseconds: call.nanoseconds + nanoseconds,
      });
    }
    const [{ own }, line] = entryOf(caller);
    own.set(line, (own.get(line) ?? 0) + nanoseconds);
  }
  return [...functions].flatMap(([name, { file, own, calls }]) => [
    '',
    `fl=${fileName(file)}`,
    `fn=${functionName(name)}`,
    ...[...own].map(([line, nanoseconds]) => `${line} ${nanoseconds}`),
    ...[...calls.values()].flatMap(({ callee, line, samples, nanoseconds }) => [
      `cfi=${fileName(functions.get(callee)?.file ?? null)}`,
      `cfn=${functionName(callee)}`,
      `calls=${samples} 0`,
      `${line} ${nanoseconds}`,
    ]),
  ]);
}
