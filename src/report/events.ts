// The records of `--events`, as text, JSON lines and CSV.

import { printable } from '../base/text';
import { listedSite } from '../counts/build';
import type { HitEvent } from '../counts/observations';
import type { ListedSite } from '../counts/profile';
import type { Selection } from '../select/selection';
import type { Site } from '../sites/model';
import { pad } from './columns';
import { csvLine, roundedSeconds } from './csv';
import { jsonLine } from './json';
import { callText, hostText, stackFrameText, valueText } from './wording';

export interface PlacedEvent extends HitEvent {
  readonly function: string;
  readonly site: ListedSite;
}

export function sitesByKey(selection: Selection): Map<string, Site> {
  return new Map(selection.functions.flatMap((entry) => entry.sites.map((site) => [site.key, site] as const)));
}

export function placeEvent(event: HitEvent, sites: ReadonlyMap<string, Site>): PlacedEvent {
  const site = sites.get(event.siteKey);
  if (site === undefined) throw new Error(`an event came from the unknown site ${event.siteKey}`);
  return { ...event, function: site.function.name, site: listedSite(site) };
}

function argumentsText(event: HitEvent): string {
  return event.args.map(({ name, value }) => `${name}=${valueText(value)}`).join(', ');
}

function eventColumns(time: string, cpu: string, comm: string, pid: string, call: string): string {
  return [pad(time, 11, 'right'), pad(cpu, 3, 'right'), pad(comm, 15, 'left'), pad(pid, 7, 'right'), call].join(' ');
}

export const EVENT_HEADING = eventColumns('TIME', 'CPU', 'COMM', 'PID', 'CALL');

/** One printable line, without the stack. */
export function eventLine(event: PlacedEvent): string {
  const call = `${event.function}(${argumentsText(event)})  ${hostText(event.site)}  ${callText(event.site)}`;
  const { time, cpu, comm, pid } = event;
  return eventColumns(time.toFixed(6), String(cpu), printable(comm), String(pid), printable(call));
}

function eventText(event: PlacedEvent): string {
  const stack = event.stack?.map((frame) => `${' '.repeat(16)}${printable(stackFrameText(frame))}\n`) ?? [];
  return `${eventLine(event)}\n${stack.join('')}`;
}

function eventJson({ time, cpu, pid, tid, comm, function: name, site, args, stack }: PlacedEvent): string {
  const { id, kind, module, address, symbol, offset, frames } = site;
  const place = { id, kind, module, address, symbol, offset, frames };
  return jsonLine({ type: 'event', time, cpu, pid, tid, comm, function: name, site: place, args, stack });
}

function eventCsv(event: PlacedEvent): string {
  const { time, cpu, pid, tid, comm, site } = event;
  const stack = event.stack?.map((frame) => frame.name).join(' < ') ?? null;
  const place = [event.function, hostText(site), callText(site)];
  return csvLine([roundedSeconds(time), cpu, pid, tid, comm, ...place, argumentsText(event), stack]);
}

export const EVENT_FORMATS = {
  text: { heading: `${EVENT_HEADING}\n`, record: eventText },
  json: { heading: '', record: eventJson },
  csv: { heading: 'time,cpu,pid,tid,comm,function,site,call,args,stack\n', record: eventCsv },
} as const;
