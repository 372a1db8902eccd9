// What the sampled stacks add up to: for each function, and within one for its copies, callers and lines.

import { compareText } from '../base/text';
import { functionKey } from '../sites/model';
import type { CallPath, SampledCode, SampledFrame, SampledPaths } from './call-paths';
import type { Profile, ProfileFunction } from './profile';

export interface Share {
  /** In its own code, and not in what is inlined into it. */
  self: number;
  /** With all that it calls or has inlined. A sample counts once, also under recursion. */
  total: number;
}

export interface FunctionShare {
  readonly code: SampledCode;
  /** Null in vmlinux, and for a function with samples in several modules. */
  module: string | null;
  /** Whether all of its samples are in inlined copies. */
  inlined: boolean;
  readonly samples: Share;
}

export const PART_KINDS = ['copies', 'callers', 'lines'] as const;
export type PartKind = (typeof PART_KINDS)[number];

export interface PartShare {
  /** Equal for one part in all readings. */
  readonly key: string;
  /** Of the function itself, and of its caller if that is known. */
  readonly frame: SampledFrame;
  readonly caller: SampledFrame | null;
  readonly samples: Share;
}

export function bySamples(left: { samples: Share }, right: { samples: Share }): number {
  return right.samples.self - left.samples.self || right.samples.total - left.samples.total;
}

/** Adds each stack to the entry that `entryOf` gives for each of its frames, once. */
function addUp(paths: SampledPaths, entryOf: (frame: SampledFrame, path: CallPath) => Share | null): void {
  const lastAdded = new Map<Share, CallPath>();
  for (const [leaf, samples] of paths.samples) {
    for (let at: CallPath | null = leaf; at?.frame; at = at.caller) {
      const share = entryOf(at.frame, at);
      if (share === null || lastAdded.get(share) === leaf) continue;
      lastAdded.set(share, leaf);
      share.total += samples;
      if (at === leaf) share.self += samples;
    }
  }
}

const knownShares = new WeakMap<SampledPaths, FunctionShare[]>();

/** The chosen functions, by self and then by total. */
export function functionShares(paths: SampledPaths): readonly FunctionShare[] {
  const known = knownShares.get(paths);
  if (known !== undefined) return known;
  const shares = new Map<SampledCode, FunctionShare>();
  addUp(paths, ({ function: code, module, inlined }) => {
    if (!code.chosen) return null;
    let share = shares.get(code);
    if (share === undefined) {
      share = { code, module, inlined, samples: { self: 0, total: 0 } };
      shares.set(code, share);
    }
    if (share.module !== module) share.module = null;
    share.inlined &&= inlined;
    return share.samples;
  });
  const ranked = [...shares.values()].sort(
    (left, right) => bySamples(left, right) || compareText(left.code.name, right.code.name),
  );
  knownShares.set(paths, ranked);
  return ranked;
}

function partKey(kind: PartKind, frame: SampledFrame, caller: SampledFrame | null): string {
  if (kind === 'lines') return `${frame.file}:${frame.line}`;
  const call = `${caller?.function.name} ${caller?.file}:${caller?.line}`;
  return kind === 'callers' ? call : `${frame.module} ${frame.symbol} ${frame.inlined ? call : ''}`;
}

/** A copy is a host and, for an inlined one, the line that calls it. */
export function partShares(paths: SampledPaths, code: SampledCode, kind: PartKind): PartShare[] {
  const parts = new Map<string, PartShare>();
  const byPath = new Map<CallPath, Share>();
  addUp(paths, (frame, path) => {
    if (frame.function !== code) return null;
    const known = byPath.get(path);
    if (known !== undefined) return known;
    const caller = path.caller?.frame ?? null;
    const key = partKey(kind, frame, caller);
    const part = parts.get(key) ?? { key, frame, caller, samples: { self: 0, total: 0 } };
    parts.set(key, part);
    byPath.set(path, part.samples);
    return part.samples;
  });
  return [...parts.values()].sort(
    (left, right) => right.samples.total - left.samples.total || compareText(left.key, right.key),
  );
}

/** Finds the count of a function that is being counted as well as sampled. */
export function countFinder({ functions }: Profile): (code: SampledCode) => ProfileFunction | undefined {
  const counted = new Map(functions.map((entry) => [functionKey(entry.name, entry.declared), entry]));
  return ({ name, declared }) => (counted.size === 0 ? undefined : counted.get(functionKey(name, declared)));
}

/**
 * A result as its JSON has it. That of `top` lists the sampled functions, and only those that were also counted have
 * hits and sites: a 0 would be wrong for the others.
 */
export function documentOf(profile: Profile): object {
  const { paths, ...rest } = profile;
  if (paths === undefined) return profile;
  const countOf = countFinder(profile);
  const unsampled = new Set(profile.functions);
  const sampled = functionShares(paths).map(({ code, module, inlined, samples }) => {
    const counted = countOf(code);
    const isFirst = counted !== undefined && unsampled.delete(counted);
    return {
      name: code.name,
      declared: code.declared,
      space: code.space,
      module,
      inlined,
      samples,
      ...(isFirst && counted),
    };
  });
  const others = [...unsampled].map((entry) => ({ ...entry, samples: { self: 0, total: 0 } }));
  return { ...rest, functions: [...sampled, ...others], paths: paths.toJSON() };
}
