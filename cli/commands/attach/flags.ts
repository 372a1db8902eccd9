// The values of `attach`'s own flags.

import { InvalidArgumentError } from 'commander';
import { parseCpuList } from '../../../src/host/cpus';
import { LONGEST_SECONDS, type RunSettings, SHORTEST_SECONDS } from '../../../src/run/request';
import type { OutputFlags } from '../../shared/output-flags';
import type { SelectionFlags } from '../../shared/selection-flags';

/** Most flags have the name of the request's field that they set. */
export interface AttachFlags extends SelectionFlags, OutputFlags, Omit<RunSettings, 'cpus' | 'command'> {
  readonly cpu?: readonly number[];
  /** In seconds. */
  readonly interval?: number;
  readonly timeOfDay?: boolean;
  readonly dryRun?: boolean;
  readonly top?: boolean;
}

const SECONDS_PER_UNIT: Readonly<Record<string, number>> = { ms: 0.001, s: 1, m: 60, h: 3600 };
const LARGEST_NUMBER = 2 ** 31 - 1;

export function parseDuration(text: string): number {
  const match = /^(\d+\.?\d*|\.\d+)(ms|s|m|h)?$/.exec(text);
  const seconds = match === null ? 0 : Number(match[1]) * SECONDS_PER_UNIT[match[2] ?? 's'];
  if (seconds >= SHORTEST_SECONDS && seconds <= LONGEST_SECONDS) return seconds;
  throw new InvalidArgumentError('Give a time from 1ms to 576h, such as 10, 2.5, 500ms or 2m.');
}

export function parseWholeNumber(text: string): number {
  if (/^\d+$/.test(text) && Number(text) > 0 && Number(text) <= LARGEST_NUMBER) return Number(text);
  throw new InvalidArgumentError('Give one whole number above 0.');
}

export function parsePercent(text: string): number {
  const percent = Number(/^(\d+\.?\d*|\.\d+)%?$/.exec(text)?.[1]);
  if (percent > 0 && percent <= 100) return percent;
  throw new InvalidArgumentError('Give a percentage above 0 and up to 100, which turns the guard off.');
}

export function parseCpus(text: string): number[] {
  const cpus = parseCpuList(text);
  if (cpus !== null) return cpus;
  throw new InvalidArgumentError('Give CPU numbers and ranges, such as 0,2-5.');
}
