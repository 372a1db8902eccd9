// Adds sampled stacks to the tree of source functions that `top` reports.

import { namesFile } from '../../catalog/program/files';
import { type CallPath, PathTree, type SampledCode, type SampledFrame, SampledPaths } from '../../counts/call-paths';
import { MISSING_FRAMES } from '../../counts/observations';
import { matchesName, matchesPlace, type Pattern } from '../../select/pattern';
import type { Note, SourceFunction } from '../../sites/model';
import { qualifierMatcher, sourceNameOf } from '../../sites/names';
import type { ResolvedCode } from '../addresses/resolved';
import { MISSING_CODE } from '../addresses/user-stack';
import type { SampledStack } from './stacks';

/** About 80 MB. A live view may run for days. */
const MOST_PATHS = 300_000;

type Space = SampledCode['space'];

export class PathBuilder {
  private readonly tree = new PathTree();
  private readonly samples = new Map<CallPath, number>();
  private readonly known = {
    kernel: new WeakMap<ResolvedCode, SampledFrame[]>(),
    program: new WeakMap<ResolvedCode, SampledFrame[]>(),
  };
  private readonly unmatched: Set<Pattern>;
  private isFull = false;

  constructor(
    private readonly patterns: readonly Pattern[],
    private readonly excluded: readonly Pattern[] = [],
  ) {
    this.unmatched = new Set(patterns);
  }

  /** Says whether the stack was kept whole. */
  add({ comm, kernel, user, samples }: SampledStack): boolean {
    const real = [
      ...kernel.map((code) => this.framesOf(code, 'kernel')),
      ...user.map((code) => this.framesOf(code, 'program')),
    ];
    if (real.length === 0) real.push([this.mark('[unknown]', 'kernel', true)]);
    this.isFull ||= this.tree.size >= MOST_PATHS;
    // Paths that are in the tree can still be counted, and finding them makes it no larger.
    const whole = real.flat();
    const isKept = !this.isFull || this.tree.has(comm, whole);
    this.count(
      isKept ? this.tree.path(comm, whole) : this.tree.path('', [...real[0], ...this.framesOf(MISSING_CODE, 'kernel')]),
      samples,
    );
    return isKept;
  }

  /** For samples that belong to no function. */
  addUnder(name: string, samples: number): void {
    if (samples > 0) this.count(this.tree.path('', [this.mark(name, 'kernel', true)]), samples);
  }

  read(): SampledPaths {
    return new SampledPaths(this.tree, new Map(this.samples));
  }

  notes(): Note[] {
    const full = 'There were too many distinct stacks to keep, so later ones have only their innermost function.';
    return [
      ...[...this.unmatched].map(({ text }) => ({
        code: 'no-samples',
        text: `No sample was in a function that matches '${text}'.`,
      })),
      ...(this.isFull ? [{ code: 'too-many-stacks', text: full }] : []),
    ];
  }

  private count(path: CallPath, samples: number): void {
    this.samples.set(path, (this.samples.get(path) ?? 0) + samples);
  }

  private mark(name: string, space: Space, hasRow: boolean): SampledFrame {
    const code = { name, declared: null, space, module: null, chosen: hasRow && this.patterns.length === 0 };
    return this.tree.frame({ function: code, file: null, line: null, inlined: false, symbol: null, module: null });
  }

  private framesOf(code: ResolvedCode, space: Space): SampledFrame[] {
    let frames = this.known[space].get(code);
    if (frames === undefined) {
      frames = code === MISSING_CODE ? [this.mark(MISSING_FRAMES.name, space, false)] : this.describe(code, space);
      this.known[space].set(code, frames);
    }
    return frames;
  }

  private describe({ module, symbol, frames }: ResolvedCode, space: Space): SampledFrame[] {
    const name = symbol ?? `[${module ?? 'unknown'}]`;
    const known =
      frames.length > 0 ? frames : [{ function: { key: name, name, declared: null }, file: null, line: null }];
    // A program's symbols may be mangled.
    const host = /^_[ZR]/.test(symbol ?? '') ? known[known.length - 1].function.name : symbol;
    return known.map(({ function: source, file, line }, index) => {
      const { declared } = source;
      const chosen = this.isChosen(source, module, space);
      const code = { name: source.name, declared, space, module: declared === null ? module : null, chosen };
      return this.tree.frame({ function: code, file, line, inlined: index < known.length - 1, symbol: host, module });
    });
  }

  private isChosen(source: SourceFunction, module: string | null, space: Space): boolean {
    const isIn = (qualifier: string): boolean =>
      space === 'kernel'
        ? qualifierMatcher(qualifier)(module ?? 'vmlinux')
        : namesFile(qualifier.slice(qualifier.lastIndexOf('/') + 1), module ?? '');
    const matches = (pattern: Pattern): boolean =>
      matchesName(pattern, sourceNameOf(source.name)) &&
      matchesPlace(pattern, source) &&
      (pattern.qualifier === null || isIn(pattern.qualifier));
    const matching = this.patterns.filter(matches);
    for (const pattern of matching) this.unmatched.delete(pattern);
    return (this.patterns.length === 0 || matching.length > 0) && !this.excluded.some(matches);
  }
}
