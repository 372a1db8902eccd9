// The perf events that interrupt each CPU: the PMU's cycles where there are any, and else the kernel's timer.

import { closeSync } from 'node:fs';
import { errnoOf, InlinetraceError } from '../../base/error';
import { withCommas } from '../../base/text';
import { type SamplingEvent, sampleNanoseconds } from '../../counts/sampling';
import { tryReadText } from '../../host/files';
import { addon, type PerfEventRequest } from '../addon';
import { readEvent } from '../links';

/** PERF_TYPE_HARDWARE and PERF_TYPE_SOFTWARE. Each event is the first of its type. */
const PERF_TYPES: Record<SamplingEvent, number> = { cycles: 0, 'cpu-clock': 1 };
const NEVER = 1n << 60n;
const CALIBRATION_MILLISECONDS = 20;
/** How perf_event_open says that a CPU has no such counter, or one that cannot interrupt. */
const UNSUPPORTED = ['ENOENT', 'ENODEV', 'ENOTSUP', 'EINVAL'];

export interface EventChoice {
  readonly event: SamplingEvent;
  readonly request: Pick<PerfEventRequest, 'type'> & { readonly period: bigint };
  /** For cycles: how many were taken to make a nanosecond. */
  readonly gigahertz: number | null;
}

/** The kernel lowers it by itself when samples take too long, and drops whatever exceeds it. */
export function highestSampleRate(): number {
  return Number(tryReadText('/proc/sys/kernel/perf_event_max_sample_rate') ?? Number.POSITIVE_INFINITY);
}

/** Null unless each of the CPUs can sample cycles. */
function cyclesPerNanosecond(cpus: readonly number[]): number | null {
  const open = (pid: number, cpu: number): number =>
    addon().openPerfEvent({ type: PERF_TYPES.cycles, period: NEVER, pid, cpu });
  let event: number;
  try {
    for (const cpu of cpus) closeSync(open(-1, cpu));
    event = open(0, -1);
  } catch (error) {
    if (UNSUPPORTED.includes(errnoOf(error) ?? '')) return null;
    throw error;
  }
  try {
    addon().enablePerfEvent(event, true);
    for (const end = performance.now() + CALIBRATION_MILLISECONDS; performance.now() < end; );
    const { count, nanosecondsEnabled } = readEvent({ event });
    // Some hypervisors show a PMU that counts nothing.
    return count > 0 ? count / nanosecondsEnabled : null;
  } finally {
    closeSync(event);
  }
}

/** The period is fixed, since under perf's own frequency mode the samples would not weigh the same. */
export function chooseEvent(wanted: SamplingEvent | undefined, hz: number, cpus: readonly number[]): EventChoice {
  if (hz > highestSampleRate()) {
    throw new InlinetraceError(
      'limit',
      `The kernel allows ${withCommas(highestSampleRate())} samples a second, and ${withCommas(hz)} were asked for. ` +
        'Lower -F, or raise kernel.perf_event_max_sample_rate.',
    );
  }
  const gigahertz = wanted === 'cpu-clock' ? null : cyclesPerNanosecond(cpus);
  if (wanted === 'cycles' && gigahertz === null) {
    throw new InlinetraceError(
      'unsupported',
      'This machine has no PMU that can sample cycles. Use --sample-event cpu-clock.',
    );
  }
  const event = gigahertz === null ? 'cpu-clock' : 'cycles';
  const period = BigInt(Math.round(sampleNanoseconds({ hz }) * (gigahertz ?? 1)));
  return { event, request: { type: PERF_TYPES[event], period }, gigahertz };
}
