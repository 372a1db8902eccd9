// Decides what `--exclude` leaves out, and keeps the account of it.

import { InlinetraceError } from '../base/error';
import { someOf } from '../base/text';
import type { ImageMetadata, Note, SourceFunction } from '../sites/model';
import { qualifierMatcher, sourceNameOf } from '../sites/names';
import { matchesName, matchesPlace, type Pattern, withinTimeLimit } from './pattern';

export class Exclusions {
  private readonly unused: Set<Pattern>;
  private readonly leftOut = new Set<string>();

  constructor(private readonly patterns: readonly Pattern[]) {
    this.unused = new Set(patterns);
  }

  /** A test of whether the copies of one of `functions` in an image are left out. */
  among(functions: readonly SourceFunction[]): (candidate: SourceFunction, image: ImageMetadata) => boolean {
    const tests = this.patterns.map((pattern) => {
      const matches = (each: SourceFunction): boolean =>
        matchesName(pattern, sourceNameOf(each.name)) && matchesPlace(pattern, each);
      const keys = new Set(withinTimeLimit(pattern, () => functions.filter(matches).map(({ key }) => key)));
      return { pattern, keys, inImage: pattern.qualifier === null ? null : qualifierMatcher(pattern.qualifier) };
    });
    return (candidate, image) => {
      const met = tests.filter(
        ({ keys, inImage }) => keys.has(candidate.key) && (inImage === null || inImage(image.info.name)),
      );
      for (const { pattern } of met) {
        this.unused.delete(pattern);
        this.leftOut.add(pattern.qualifier === null ? candidate.name : `${image.info.name}:${candidate.name}`);
      }
      return met.length > 0;
    };
  }

  nothingLeft(): InlinetraceError {
    return new InlinetraceError(
      'not-found',
      `--exclude leaves out all that the patterns match: ${someOf([...this.leftOut])}. Narrow it.`,
    );
  }

  notes(): Note[] {
    const idle = [...this.unused].map(({ text }) => ({
      code: 'none-excluded',
      text: `--exclude '${text}' matches none of the selected functions.`,
    }));
    const text = `Left out by --exclude: ${someOf([...this.leftOut])}.`;
    return this.leftOut.size === 0 ? idle : [{ code: 'excluded', text }, ...idle];
  }
}
