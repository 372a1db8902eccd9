// The file formats of a profile. Each is loaded only when it is asked for.

import { InlinetraceError } from '../base/error';
import type { Profile } from '../counts/profile';
import type { SourceFinder } from './source';

export const FILE_FORMATS = ['text', 'json', 'csv', 'pprof', 'callgrind', 'folded', 'svg', 'lcov'] as const;
export type FileFormat = (typeof FILE_FORMATS)[number];

const NAME_PATTERNS: readonly (readonly [RegExp, FileFormat])[] = [
  [/\.jsonl?$/, 'json'],
  [/\.csv$/, 'csv'],
  [/\.(pb\.gz|pprof)$/, 'pprof'],
  [/\.folded$/, 'folded'],
  [/\.svg$/, 'svg'],
  [/\.(info|lcov)$/, 'lcov'],
  [/\.txt$/, 'text'],
  [/(^|\/)callgrind\.[^/]*$|\.callgrind$/, 'callgrind'],
];

/** The format that a file's name suggests. */
export function formatOfName(path: string): FileFormat | null {
  return NAME_PATTERNS.find(([pattern]) => pattern.test(path))?.[1] ?? null;
}

export function lcovNeedsLines(): InlinetraceError {
  return new InlinetraceError('usage', 'An lcov file holds the counts of source lines. Add --lines to attach.');
}

/** `verbose` makes the text list every site and group. */
export async function renderProfile(
  profile: Profile,
  format: FileFormat,
  verbose = false,
  findSource: SourceFinder = () => null,
): Promise<string | Buffer> {
  switch (format) {
    case 'text':
      return (await import('./text')).textReport(profile, verbose ? 'all' : 'summary', findSource);
    case 'json':
      return (await import('./json')).jsonDocument((await import('../counts/shares')).documentOf(profile));
    case 'csv': {
      const { csvHeading, csvRows } = await import('./csv');
      return csvHeading(profile) + csvRows(profile);
    }
    case 'pprof':
      return (await import('./pprof')).pprofReport(profile);
    case 'callgrind':
      return (await import('./callgrind')).callgrindReport(profile);
    case 'folded':
      return (await import('./folded')).foldedReport(profile);
    case 'lcov':
      if (profile.functions.every(({ lines }) => lines === undefined)) throw lcovNeedsLines();
      return (await import('./lcov')).lcovReport(profile, findSource);
    case 'svg':
      return (await import('./flame-graph')).flameGraphReport(profile);
  }
}
