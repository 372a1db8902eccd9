// The records of `--events`, as text, JSON lines and CSV.

import { printable } from '../base/text';
import type { PlacedEvent } from '../counts/live-run';
import type { HitEvent } from '../counts/observations';
import { pad } from './columns';
import { csvLine, roundedSeconds } from './csv';
import { jsonLine } from './json';
import { durationText, resultText } from './latency-text';
import { callText, hostText, stackFrameText, valueText } from './wording';

function argumentsText(event: HitEvent): string {
  return event.args.map(({ name, value }) => `${name}=${valueText(value)}`).join(', ');
}

/** Empty for the record of a hit, as opposed to that of a whole call. */
function outcomeText({ retval, duration, site }: PlacedEvent): string {
  if (duration === undefined) return '';
  const result = retval === undefined ? '' : ` = ${resultText(retval, site.probes[0]?.via === 'uprobe')}`;
  return `${result}  <${duration === null ? 'untimed' : durationText(duration)}>`;
}

function eventColumns(time: string, cpu: string, comm: string, pid: string, call: string): string {
  return [pad(time, 11, 'right'), pad(cpu, 3, 'right'), pad(comm, 15, 'left'), pad(pid, 7, 'right'), call].join(' ');
}

export const EVENT_HEADING = eventColumns('TIME', 'CPU', 'COMM', 'PID', 'CALL');

/** One printable line, without the stack. */
export function eventLine(event: PlacedEvent): string {
  const call = `${event.function}(${argumentsText(event)})${outcomeText(event)}  ${hostText(event.site)}  ${callText(event.site)}`;
  const { time, cpu, comm, pid } = event;
  return eventColumns(time.toFixed(6), String(cpu), printable(comm), String(pid), printable(call));
}

function eventText(event: PlacedEvent): string {
  const stack = event.stack?.map((frame) => `${' '.repeat(16)}${printable(stackFrameText(frame))}\n`) ?? [];
  return `${eventLine(event)}\n${stack.join('')}`;
}

/** An event as JSON and the library give it. */
export function eventRecord({ siteKey, site, ...event }: PlacedEvent) {
  const { id, kind, module, address, symbol, offset, frames } = site;
  return { type: 'event' as const, ...event, site: { id, kind, module, address, symbol, offset, frames } };
}

function eventCsv(event: PlacedEvent): string {
  const { time, cpu, pid, tid, comm, site, duration, retval } = event;
  const stack = event.stack?.map((frame) => frame.name).join(' < ') ?? null;
  const place = [event.function, hostText(site), callText(site)];
  const outcome = duration === undefined ? [] : [duration, retval === undefined ? null : valueText(retval)];
  return csvLine([roundedSeconds(time), cpu, pid, tid, comm, ...place, argumentsText(event), stack, ...outcome]);
}

const CSV_COLUMNS = 'time,cpu,pid,tid,comm,function,site,call,args,stack';

/** `callHeading` is for the records of whole calls. */
export const EVENT_FORMATS = {
  text: { heading: `${EVENT_HEADING}\n`, callHeading: `${EVENT_HEADING}\n`, record: eventText },
  json: { heading: '', callHeading: '', record: (event: PlacedEvent) => jsonLine(eventRecord(event)) },
  csv: { heading: `${CSV_COLUMNS}\n`, callHeading: `${CSV_COLUMNS},nanoseconds,retval\n`, record: eventCsv },
} as const;
