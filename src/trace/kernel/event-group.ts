// A run's dynamic kprobe events in tracefs. They outlive the process, so the group has a reaper and a lock.
//
// The locks are on bytes of kprobe_events itself. There is one such inode however often tracefs is mounted, so runs in
// different containers see each other's, and no lock file is left behind. A group's byte is the number in its name.

import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { errnoOf } from '../../base/error';
import { readBytes } from '../../host/files';
import { findTracefs, type KprobeTally, kprobeGroups, readKprobeProfile } from '../../host/tracefs';
import { addon } from '../addon';
import { type Reaper, startReaper } from '../reaper';
import type { AnchoredAddress } from './anchors';

const GROUP_PREFIX = 'inlinetrace_';
const GROUP_NAME = /^inlinetrace_([0-9a-f]{12})$/;
/** Reapers pause while anybody holds this byte: see addon/reaper.c. */
const ATTACHING_BYTE = 0;

/** Never with O_TRUNC, which removes everybody's probes. */
function openEvents(tracefs: string): number {
  return openSync(join(tracefs, 'kprobe_events'), constants.O_RDWR | constants.O_APPEND);
}

function lockGroup(descriptor: number, id: string): boolean {
  return addon().lockByte(descriptor, Number.parseInt(id, 16), 'exclusive');
}

/** Hands the groups that no run and no reaper holds to a reaper of their own. */
function reapAbandonedGroups(tracefs: string): void {
  const descriptor = openEvents(tracefs);
  try {
    const prefixes: string[] = [];
    for (const group of kprobeGroups(tracefs)) {
      const id = GROUP_NAME.exec(group)?.[1];
      if (id !== undefined && lockGroup(descriptor, id)) prefixes.push(`${group}/`);
    }
    if (prefixes.length > 0) startReaper([descriptor], prefixes).release();
  } finally {
    closeSync(descriptor);
  }
}

export class EventGroup {
  private eventCount = 0;
  private claims = 0;
  private closed = false;

  /** `events` is this process's alone, so that its claim on ATTACHING_BYTE ends with it. */
  private constructor(
    private readonly tracefs: string,
    private readonly id: string,
    private readonly events: number,
    private readonly locked: number,
    private readonly reaper: Reaper,
  ) {}

  /** Null where tracefs cannot be used. */
  static open(): EventGroup | null {
    const tracefs = findTracefs();
    if (tracefs === null) return null;
    const opened: number[] = [];
    try {
      opened.push(openEvents(tracefs));
      opened.push(openEvents(tracefs));
      const [events, locked] = opened;
      let id: string;
      do id = (1 + Math.floor(Math.random() * (2 ** 48 - 1))).toString(16).padStart(12, '0');
      while (!lockGroup(locked, id));
      reapAbandonedGroups(tracefs);
      return new EventGroup(tracefs, id, events, locked, startReaper([locked], [`${GROUP_PREFIX}${id}/`]));
    } catch (error) {
      for (const descriptor of opened) closeSync(descriptor);
      if (errnoOf(error) === null) throw error;
      return null;
    }
  }

  /** Unique across groups too, because kprobe_profile leaves the group out. */
  newEvent(): string {
    return `it_${this.id}_${++this.eventCount}`;
  }

  /** Appends a point to an event that is not open, and makes the event if need be. */
  addPoint(event: string, { symbol, offset }: AnchoredAddress): void {
    writeSync(this.events, `p:${this.qualified(event)} ${symbol}+${offset}\n`);
  }

  removePoint(event: string, { symbol, offset }: AnchoredAddress): void {
    writeSync(this.events, `-:${this.qualified(event)} ${symbol}+${offset}\n`);
  }

  /** Of an event that is no longer open. It returns at once. */
  removeEvent(event: string): void {
    this.reaper.remove(`${this.qualified(event)} `);
  }

  /** The `config` of the event's perf tracepoint. */
  tracepointId(event: string): bigint {
    return BigInt(readBytes(join(this.tracefs, 'events', this.qualified(event), 'id')).toString());
  }

  profile(): Map<string, KprobeTally[]> {
    // The file is read by line number, so it skips lines while a reaper is at work.
    const release = this.pauseReapers();
    try {
      return readKprobeProfile(this.tracefs);
    } finally {
      release();
    }
  }

  /** Asks every run's reaper to leave the kernel's event lock alone, until the returned function is called. */
  pauseReapers(): () => void {
    if (this.claims++ === 0) addon().lockByte(this.events, ATTACHING_BYTE, 'shared');
    return () => {
      if (--this.claims === 0 && !this.closed) addon().lockByte(this.events, ATTACHING_BYTE, 'none');
    };
  }

  /** Leaves the removal to the reaper. */
  close(): void {
    if (this.closed) return;
    this.closed = true;
    closeSync(this.events);
    closeSync(this.locked);
    this.reaper.release();
  }

  private qualified(event: string): string {
    return `${GROUP_PREFIX}${this.id}/${event}`;
  }
}
