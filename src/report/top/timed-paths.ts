// The result of `top` as call paths that are weighted by time: what pprof, callgrind and flame graphs are made from.

import { partition } from '../../base/collections';
import { printable } from '../../base/text';
import { framesOfPath, type SampledCode, type SampledFrame, type SampledPaths } from '../../counts/call-paths';
import type { Profile } from '../../counts/profile';
import { sampleNanoseconds } from '../../counts/sampling';
import type { PathFrame } from '../samples';
import { placeText } from '../wording';

export interface TimedPath {
  /** Printable; empty where it is not known. */
  readonly comm: string;
  /** Innermost first. */
  readonly path: readonly PathFrame[];
  readonly samples: number;
  readonly nanoseconds: number;
}

/** Viewers go by name alone, so unrelated namesakes get their place, as in a pattern. */
function distinctNames(functions: Iterable<SampledCode>): Map<SampledCode, string> {
  const names = new Map<SampledCode, string>();
  for (const [name, namesakes] of partition(functions, (code) => code.name)) {
    const isShared = namesakes.length > 1 && !name.startsWith('[');
    for (const code of namesakes) {
      names.set(
        code,
        printable(isShared ? `${name}@${placeText(code.declared) || (code.module ?? code.space)}` : name),
      );
    }
  }
  return names;
}

/** Under patterns, only the stacks that pass through a function that matches. */
export function timedPaths({ sampling }: Profile, paths: SampledPaths): TimedPath[] {
  const stacks = [...paths.samples]
    .map(([path, samples]) => ({ comm: path.comm, frames: framesOfPath(path), samples }))
    .filter(({ frames }) => frames.some((frame) => frame.function.chosen));
  const distinct = new Set<SampledFrame>();
  for (const { frames } of stacks) for (const frame of frames) distinct.add(frame);
  const names = distinctNames(new Set([...distinct].map((frame) => frame.function)));
  const shown = new Map<SampledFrame, PathFrame>();
  for (const frame of distinct) {
    const { file, line, inlined } = frame;
    shown.set(frame, { name: names.get(frame.function) ?? '', file: file && printable(file), line, inlined });
  }
  return stacks.map(({ comm, frames, samples }) => ({
    comm: printable(comm),
    path: frames.flatMap((frame) => shown.get(frame) ?? []),
    samples,
    nanoseconds: sampling === undefined ? 0 : samples * Math.round(sampleNanoseconds(sampling)),
  }));
}
