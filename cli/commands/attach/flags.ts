// The values of `attach`'s own flags.

import { InvalidArgumentError } from 'commander';
import { parseCpuList } from '../../../src/host/cpus';
import type { Filters } from '../../../src/trace/filters';
import type { OutputFlags } from '../../shared/output-flags';
import type { SelectionFlags } from '../../shared/selection-flags';
import type { ObserveFlags } from './observe-flags';

export interface AttachFlags extends SelectionFlags, ObserveFlags, OutputFlags {
  /** In seconds. */
  readonly duration?: number;
  readonly interval?: number;
  readonly all?: boolean;
  readonly pid?: number;
  readonly tid?: number;
  readonly cpu?: readonly number[];
  readonly comm?: string;
  readonly cgroup?: string;
  readonly maxProbes?: number;
  readonly maxOverhead?: number;
  readonly breakpoints: boolean;
  readonly strict?: boolean;
  readonly dryRun?: boolean;
}

export function filtersOf({ pid, tid, cpu, comm, cgroup }: AttachFlags): Filters {
  return { pid, tid, cpus: cpu, comm, cgroup };
}

const SECONDS_PER_UNIT: Readonly<Record<string, number>> = { ms: 0.001, s: 1, m: 60, h: 3600 };
const SHORTEST_SECONDS = 0.001;
/** A timer cannot be set for more than 2^31 ms. */
const LONGEST_SECONDS = 24 * 24 * 3600;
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
