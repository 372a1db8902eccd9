// The shape of what sampling adds to a saved result.

import { sumOf } from '../../base/collections';
import { withCommas } from '../../base/text';
import { SampledPaths } from '../../counts/call-paths';
import { SAMPLING_EVENTS } from '../../counts/sampling';
import { amount, count, flag, isObject, list, nullable, oneOf, optional, record, ShapeError, text } from '../shapes';

const textOrNull = optional(nullable(text), null);
const figure = nullable(amount);
const tally = optional(count, 0);

function rate(value: unknown): number {
  if (amount(value) === 0) throw new ShapeError('should be above 0');
  return amount(value);
}

export const savedSampling = record({
  event: oneOf(SAMPLING_EVENTS),
  hz: rate,
  samples: count,
  lost: count,
  idle: tally,
  untallied: tally,
  cutShort: tally,
});

export const savedCost = record({
  samples: count,
  nanoseconds: figure,
  low: figure,
  high: figure,
  share: optional(figure, null),
  note: optional(nullable(record({ code: text, text })), null),
  probeSamples: tally,
  maybeProbe: tally,
  maybeCallees: tally,
  maybeMissed: tally,
});

const storedPaths = record({
  functions: list(
    record({
      name: text,
      declared: nullable(record({ file: text, line: count })),
      space: oneOf(['kernel', 'program']),
      module: textOrNull,
      chosen: flag,
    }),
  ),
  frames: list(
    record({
      function: count,
      file: textOrNull,
      line: optional(nullable(count), null),
      inlined: flag,
      symbol: textOrNull,
      module: textOrNull,
    }),
  ),
  stacks: list(record({ comm: text, frames: list(count), samples: count })),
});

function misfit(path: string, problem: string): ShapeError {
  return Object.assign(new ShapeError(problem), { path });
}

/**
 * Splits a result of `top` into its stacks, from which the sampled functions follow, and what is left: a result like
 * those of `attach`. Any other result is left whole.
 */
export function withoutPaths(value: unknown): { rest: unknown; paths?: SampledPaths } {
  if (!isObject(value) || !Array.isArray(value.functions)) return { rest: value };
  if (value.paths === undefined && !value.functions.some((entry) => entry?.samples !== undefined))
    return { rest: value };
  const { sampling, paths } = record({ sampling: savedSampling, paths: storedPaths })(value);
  const frame = paths.frames.findIndex((each) => each.function >= paths.functions.length);
  if (frame >= 0) throw misfit(`.paths.frames[${frame}].function`, 'is not among the functions');
  const stack = paths.stacks.findIndex(
    ({ frames }) => frames.length === 0 || frames.some((place) => place >= paths.frames.length),
  );
  if (stack >= 0) throw misfit(`.paths.stacks[${stack}].frames`, 'should be places in the list of frames');
  const sum = sumOf(paths.stacks, ({ samples }) => samples);
  if (sum !== sampling.samples) {
    throw misfit(
      '.sampling.samples',
      `is ${withCommas(sampling.samples)}, but the stacks add up to ${withCommas(sum)}`,
    );
  }
  const functions = value.functions.filter((entry) => entry?.hits !== undefined);
  return { rest: { ...value, functions }, paths: SampledPaths.from(paths) };
}
