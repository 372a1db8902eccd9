// Perf events with a BPF program linked to them.

import { close, closeSync, readSync } from 'node:fs';
import { addon, type BpfObject, type PerfEventRequest } from './addon';
import { kernelHas } from './features';
import { COOKIE_PLACEHOLDER } from './layout';

export interface LinkedEvent {
  readonly event: number;
  readonly link: number;
}

/** One of a loaded object's programs. */
export interface EntryProgram {
  readonly object: BpfObject;
  readonly name: string;
}

function link({ object, name }: EntryProgram, event: number, cookie: number): number {
  if (kernelHas('cookies')) return addon().linkPerfEvent(object.programDescriptor(name), event, cookie);
  const copy = object.copyProgram(name, COOKIE_PLACEHOLDER, BigInt(cookie));
  try {
    return addon().setPerfEventProgram(copy, event);
  } finally {
    closeSync(copy);
  }
}

export function openLinkedEvent(request: PerfEventRequest, program: EntryProgram, cookie: number): LinkedEvent {
  const event = addon().openPerfEvent(request);
  try {
    return { event, link: link(program, event, cookie) };
  } catch (error) {
    closeSync(event);
    throw error;
  }
}

export function descriptorsOf(events: readonly LinkedEvent[]): number[] {
  return events.flatMap(({ event, link }) => [event, link]);
}

export function readEvent({ event }: Pick<LinkedEvent, 'event'>): { count: number; nanosecondsEnabled: number } {
  const words = new BigUint64Array(2);
  readSync(event, words);
  return { count: Number(words[0]), nanosecondsEnabled: Number(words[1]) };
}

/** Off the main thread and side by side, because closing a link or an event waits for an RCU grace period. */
export async function closeDescriptors(descriptors: readonly number[]): Promise<void> {
  await Promise.all(descriptors.map((descriptor) => new Promise((resolve) => close(descriptor, resolve))));
}
