// The stacks that `top` has sampled, in source functions and lines. They share a tree, since a run sees very many.

import { compareText } from '../base/text';
import { functionKey } from '../sites/model';

/** A source function; for code without metadata, a symbol, or in brackets a file. */
export interface SampledCode {
  readonly name: string;
  readonly declared: { readonly file: string; readonly line: number } | null;
  readonly space: 'kernel' | 'program';
  /** Only where there is no declaration to tell namesakes apart. Null in vmlinux. */
  readonly module: string | null;
  /** Whether it gets a row: the patterns match it, and it is no mere mark in a stack. */
  readonly chosen: boolean;
}

export interface SampledFrame<Code = SampledCode> {
  readonly function: Code;
  /** The line that it has reached. */
  readonly file: string | null;
  readonly line: number | null;
  /** Whether its code is part of its caller's. */
  readonly inlined: boolean;
  /** Where that code is. */
  readonly symbol: string | null;
  readonly module: string | null;
}

/** A stack, by its innermost frame. Within a tree, equal stacks are the same object. */
export interface CallPath {
  readonly comm: string;
  /** Both are null at the root. */
  readonly frame: SampledFrame | null;
  readonly caller: CallPath | null;
  callees: Map<SampledFrame, CallPath> | null;
}

/** As saved: frames and functions go by their places in these lists. */
export interface StoredPaths {
  readonly functions: readonly SampledCode[];
  readonly frames: readonly SampledFrame<number>[];
  /** Innermost frame first. */
  readonly stacks: readonly { readonly comm: string; readonly frames: readonly number[]; readonly samples: number }[];
}

export function codeKey({ name, declared, space, module }: Omit<SampledCode, 'chosen'>): string {
  return `${space}\n${declared === null ? module : ''}\n${functionKey(name, declared)}`;
}

/** Innermost first. */
export function framesOfPath(path: CallPath): SampledFrame[] {
  const frames: SampledFrame[] = [];
  for (let at: CallPath | null = path; at?.frame; at = at.caller) frames.push(at.frame);
  return frames;
}

function kept<Key, Value>(known: Map<Key, Value>, key: Key, make: () => Value): Value {
  const value = known.get(key) ?? make();
  known.set(key, value);
  return value;
}

/** Only ever grows, so all readings of a run can share it. */
export class PathTree {
  size = 0;
  private readonly functions = new Map<string, SampledCode>();
  private readonly frames = new Map<string, SampledFrame>();
  private readonly roots = new Map<string, CallPath>();

  /** The tree's own object for the frame. */
  frame(frame: SampledFrame): SampledFrame {
    const key = codeKey(frame.function);
    const { file, line, inlined, symbol, module } = frame;
    return kept(this.frames, JSON.stringify([key, file, line, inlined, symbol, module]), () => ({
      ...frame,
      function: kept(this.functions, key, () => frame.function),
    }));
  }

  has(comm: string, frames: readonly SampledFrame[]): boolean {
    return frames.reduceRight((path, frame) => path?.callees?.get(frame), this.roots.get(comm)) !== undefined;
  }

  /** `frames` are the tree's own, innermost first. */
  path(comm: string, frames: readonly SampledFrame[]): CallPath {
    let path = kept(this.roots, comm, () => ({ comm, frame: null, caller: null, callees: null }));
    for (let index = frames.length - 1; index >= 0; index--) {
      path.callees ??= new Map();
      let callee = path.callees.get(frames[index]);
      if (callee === undefined) {
        callee = { comm, frame: frames[index], caller: path, callees: null };
        path.callees.set(frames[index], callee);
        this.size++;
      }
      path = callee;
    }
    return path;
  }
}

export class SampledPaths {
  constructor(
    private readonly tree: PathTree,
    /** None is 0. */
    readonly samples: ReadonlyMap<CallPath, number>,
  ) {}

  /** Every place in `stored` must be in range. */
  static from(stored: StoredPaths): SampledPaths {
    const tree = new PathTree();
    const frames = stored.frames.map((frame) => tree.frame({ ...frame, function: stored.functions[frame.function] }));
    const samples = new Map<CallPath, number>();
    for (const stack of stored.stacks) {
      const own = stack.frames.map((place) => frames[place]);
      const path = tree.path(stack.comm, own);
      if (stack.samples > 0) samples.set(path, (samples.get(path) ?? 0) + stack.samples);
    }
    return new SampledPaths(tree, samples);
  }

  /** The sum or the difference of this period and an earlier one. */
  combine(earlier: SampledPaths, operation: (later: number, earlier: number) => number): SampledPaths {
    const { tree } = earlier;
    const adopted = (path: CallPath): CallPath => {
      const frames = framesOfPath(path).map((frame) => tree.frame(frame));
      return tree.path(path.comm, frames);
    };
    const samples = new Map(
      tree === this.tree ? this.samples : [...this.samples].map(([path, count]) => [adopted(path), count]),
    );
    for (const [path, before] of earlier.samples) {
      const count = operation(samples.get(path) ?? 0, before);
      if (count > 0) samples.set(path, count);
      else samples.delete(path);
    }
    return new SampledPaths(tree, samples);
  }

  toJSON(): StoredPaths {
    const functions = new Map<SampledCode, number>();
    const frames = new Map<SampledFrame, number>();
    const stacks = [...this.samples]
      .sort(([left, leftCount], [right, rightCount]) => rightCount - leftCount || compareText(left.comm, right.comm))
      .map(([path, samples]) => ({
        comm: path.comm,
        frames: framesOfPath(path).map((frame) => kept(frames, frame, () => frames.size)),
        samples,
      }));
    const storedFrames = [...frames.keys()].map((frame) => ({
      ...frame,
      function: kept(functions, frame.function, () => functions.size),
    }));
    return { functions: [...functions.keys()], frames: storedFrames, stacks };
  }
}
