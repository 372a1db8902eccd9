// Compares two results of `top` by source function, in CPU time.

import { basename } from 'node:path';
import { InlinetraceError } from '../../base/error';
import { compareText, plural, printable } from '../../base/text';
import type { SampledCode } from '../../counts/call-paths';
import { type Profile, SCHEMA } from '../../counts/profile';
import { type Sampling, sampleNanoseconds } from '../../counts/sampling';
import { functionShares, type Share } from '../../counts/shares';
import { alignColumns } from '../columns';
import { csvLine } from '../csv';
import { runWarnings } from '../diff';
import { cpuTimeText, percentText, placeText, samplingText, secondsText, targetText, tasksText } from '../wording';

const FUNCTIONS_SHOWN = 50;
const NORMAL_95 = 1.96;

type SampledRun = Pick<Profile, 'kernel' | 'program' | 'duration' | 'filters'> & { readonly sampling: Sampling };

interface TimeSide {
  readonly samples: Share;
  readonly nanoseconds: Share;
}

interface TimeChange extends Pick<SampledCode, 'name' | 'declared' | 'space'> {
  readonly before: TimeSide;
  readonly after: TimeSide;
  /** In nanoseconds, and whether each is more than chance gives 19 times in 20. */
  readonly change: Share;
  readonly significant: Record<keyof Share, boolean>;
}

export interface TimeComparison {
  readonly schema: typeof SCHEMA;
  readonly type: 'diff';
  readonly before: SampledRun;
  readonly after: SampledRun;
  readonly warnings: readonly string[];
  readonly functions: readonly TimeChange[];
}

const both = <Value>(of: (kind: keyof Share) => Value): Record<keyof Share, Value> => ({
  self: of('self'),
  total: of('total'),
});

function runOf({ kernel, program, duration, filters, sampling, paths }: Profile): SampledRun {
  if (sampling !== undefined && paths !== undefined) return { kernel, program, duration, filters, sampling };
  throw new InlinetraceError('usage', 'One result is of top and the other of attach. Compare two of one kind.');
}

export function compareTimes(before: Profile, after: Profile): TimeComparison {
  const runs = [runOf(before), runOf(after)];
  const paired = new Map<string, { code: SampledCode; sides: Share[] }>();
  [before, after].forEach(({ paths }, side) => {
    for (const { code, samples } of paths === undefined ? [] : functionShares(paths)) {
      // Lines and folders change from one build to the next.
      const key = `${code.space} ${code.name} ${code.declared === null ? code.module : basename(code.declared.file)}`;
      const sides = paired.get(key)?.sides ?? [both(() => 0), both(() => 0)];
      sides[side] = both((kind) => sides[side][kind] + samples[kind]);
      paired.set(key, { code, sides });
    }
  });
  const weights = runs.map(({ sampling }) => sampleNanoseconds(sampling));
  const functions = [...paired.values()].map(({ code: { name, declared, space }, sides }): TimeChange => {
    const [from, to] = sides.map((samples, side) => ({
      samples,
      nanoseconds: both((kind) => Math.round(samples[kind] * weights[side])),
    }));
    const change = both((kind) => to.nanoseconds[kind] - from.nanoseconds[kind]);
    const deviation = (kind: keyof Share): number =>
      Math.sqrt(sides[0][kind] * weights[0] ** 2 + sides[1][kind] * weights[1] ** 2);
    const significant = both((kind) => Math.abs(change[kind]) > NORMAL_95 * deviation(kind));
    return { name, declared, space, before: from, after: to, change, significant };
  });
  functions.sort(
    ({ change: left, name }, { change: right, name: other }) =>
      Math.abs(right.self) - Math.abs(left.self) ||
      Math.abs(right.total) - Math.abs(left.total) ||
      compareText(name, other),
  );
  const warnings = runWarnings(before, after, 'shares and not times');
  if (runs[0].sampling.event !== runs[1].sampling.event) warnings.push('The runs sampled different events.');
  if (before.patterns.join('\n') !== after.patterns.join('\n'))
    warnings.push('The runs list functions by different patterns.');
  return { schema: SCHEMA, type: 'diff', before: runs[0], after: runs[1], warnings, functions };
}

export function timeDiffText({ before, after, warnings, functions }: TimeComparison, verbose: boolean): string {
  const runLine = (title: string, run: SampledRun): string =>
    printable(
      `${title} ${targetText(run)}, ${secondsText(run.duration)}, ${tasksText(run)}; ${samplingText(run.sampling)}`,
    );
  const shown = verbose ? functions : functions.slice(0, FUNCTIONS_SHOWN);
  const rows = shown.map((entry) => {
    const changeText = (kind: keyof Share): string => {
      const text = `${entry.change[kind] < 0 ? '-' : '+'}${cpuTimeText(Math.abs(entry.change[kind]))}`;
      return entry.significant[kind] ? text : `(${text})`;
    };
    return [
      cpuTimeText(entry.before.nanoseconds.self),
      cpuTimeText(entry.after.nanoseconds.self),
      changeText('self'),
      `${percentText(entry.before.samples.self, before.sampling.samples)} -> ${percentText(entry.after.samples.self, after.sampling.samples)}`,
      changeText('total'),
      entry.name,
      placeText(entry.declared),
    ];
  });
  const heading = ['SELF BEFORE', 'AFTER', 'CHANGE', 'SHARE', 'TOTAL CHANGE', 'FUNCTION', ''];
  const rest = functions.length - shown.length;
  const lines = [
    runLine('Before:', before),
    runLine('After: ', after),
    ...warnings.map((warning) => `Note: ${warning}`),
    'A change in parentheses is within sampling error.',
    '',
    ...alignColumns([heading, ...rows], ['right', 'right', 'right', 'right', 'right', 'left', 'left']),
    ...(rest > 0 ? [`Not listed: ${plural(rest, 'more function')} (-v lists them).`] : []),
  ];
  return `${lines.join('\n')}\n`;
}

export function timeDiffCsv({ functions }: TimeComparison): string {
  const kinds = ['self', 'total'] as const;
  const columns = kinds.flatMap((kind) =>
    ['before', 'after', 'change'].map((side) => `${kind}_${side}_nanoseconds`).concat(`${kind}_significant`),
  );
  const rows = functions.map(({ name, declared, space, before, after, change, significant }) => [
    name,
    declared?.file ?? null,
    space,
    ...kinds.flatMap((kind) => [
      before.nanoseconds[kind],
      after.nanoseconds[kind],
      change[kind],
      Number(significant[kind]),
    ]),
  ]);
  return [['function', 'declared_file', 'space', ...columns], ...rows].map(csvLine).join('');
}
