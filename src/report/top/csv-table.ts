// The result of `top` as rows of a table, one for each function. Summing `self_samples` counts each sample once.

import type { SampledPaths } from '../../counts/call-paths';
import type { Profile } from '../../counts/profile';
import { sampleNanoseconds } from '../../counts/sampling';
import { functionShares } from '../../counts/shares';

export const TOP_COLUMNS = [
  ...['function', 'declared_file', 'declared_line', 'space', 'module', 'self_samples', 'total_samples'],
  ...['self_nanoseconds', 'total_nanoseconds', 'all_samples', 'lost_samples', 'start', 'seconds'],
];

export function topCells({ sampling, start, duration }: Profile, paths: SampledPaths): (string | number | null)[][] {
  if (sampling === undefined) return [];
  return functionShares(paths).map(({ code: { name, declared, space }, module, samples: { self, total } }) => [
    ...[name, declared?.file ?? null, declared?.line ?? null, space, module, self, total],
    ...[self, total].map((samples) => Math.round(samples * sampleNanoseconds(sampling))),
    ...[sampling.samples, sampling.lost],
    ...[start, duration].map((seconds) => Number(seconds.toFixed(6))),
  ]);
}
