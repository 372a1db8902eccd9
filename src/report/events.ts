// The records of `--events`, as text, JSON lines and CSV.

import { printable } from '../base/text';
import type { PlacedEvent } from '../counts/live-run';
import type { HitEvent } from '../counts/observations';
import { pad } from './columns';
import { csvLine, isoTime, roundedSeconds } from './csv';
import { jsonLine } from './json';
import { durationText, resultText } from './latency-text';
import { callText, hostText, stackFrameText, timeOfDayText, valueText } from './wording';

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
  return [time, pad(cpu, 3, 'right'), pad(comm, 15, 'left'), pad(pid, 7, 'right'), call].join(' ');
}

function timeCell(text: string, timeOfDay: boolean): string {
  return pad(text, timeOfDay ? 15 : 11, 'right');
}

export function eventHeading(timeOfDay: boolean): string {
  return eventColumns(timeCell('TIME', timeOfDay), 'CPU', 'COMM', 'PID', 'CALL');
}

/** One printable line, without the stack. */
export function eventLine(event: PlacedEvent, timeOfDay = false): string {
  const call = `${event.function}(${argumentsText(event)})${outcomeText(event)}  ${hostText(event.site)}  ${callText(event.site)}`;
  const { cpu, comm, pid } = event;
  const time = timeOfDay ? timeOfDayText(event.unixTime, 6) : event.time.toFixed(6);
  return eventColumns(timeCell(time, timeOfDay), String(cpu), printable(comm), String(pid), printable(call));
}

function eventText(event: PlacedEvent, timeOfDay: boolean): string {
  const stack = event.stack?.map((frame) => `${' '.repeat(16)}${printable(stackFrameText(frame))}\n`) ?? [];
  return `${eventLine(event, timeOfDay)}\n${stack.join('')}`;
}

/** An event as JSON and the library give it. */
export function eventRecord({ siteKey, site, ...event }: PlacedEvent) {
  const { id, kind, module, address, symbol, offset, frames } = site;
  return { type: 'event' as const, ...event, site: { id, kind, module, address, symbol, offset, frames } };
}

function eventCsv(event: PlacedEvent, timeOfDay: boolean): string {
  const { time, cpu, pid, tid, comm, site, duration, retval } = event;
  const stack = event.stack?.map((frame) => frame.name).join(' < ') ?? null;
  const place = [event.function, hostText(site), callText(site)];
  const outcome = duration === undefined ? [] : [duration, retval === undefined ? null : valueText(retval)];
  return csvLine([
    roundedSeconds(time),
    cpu,
    pid,
    tid,
    comm,
    ...place,
    argumentsText(event),
    stack,
    ...outcome,
    ...(timeOfDay ? [isoTime(event.unixTime)] : []),
  ]);
}

function csvEventHeading(timeOfDay: boolean, areCalls: boolean): string {
  const columns = 'time,cpu,pid,tid,comm,function,site,call,args,stack';
  return `${columns}${areCalls ? ',nanoseconds,retval' : ''}${timeOfDay ? ',time_of_day' : ''}\n`;
}

interface EventFormat {
  /** `areCalls` is for the records of whole calls. */
  heading(timeOfDay: boolean, areCalls: boolean): string;
  record(event: PlacedEvent, timeOfDay: boolean): string;
}

export const EVENT_FORMATS: Readonly<Record<'text' | 'json' | 'csv', EventFormat>> = {
  text: { heading: (timeOfDay) => `${eventHeading(timeOfDay)}\n`, record: eventText },
  json: { heading: () => '', record: (event) => jsonLine(eventRecord(event)) },
  csv: { heading: csvEventHeading, record: eventCsv },
};
