// Where tracefs is, and what its kprobe files say. Nothing here mounts anything.

import { accessSync, constants } from 'node:fs';
import { join } from 'node:path';
import { tryReadText } from './files';
import { mountPoints } from './mounts';

/** A tracefs in which kprobe events can be made, or null. */
export function findTracefs(): string | null {
  const candidates = [...mountPoints('tracefs'), ...mountPoints('debugfs').map((path) => join(path, 'tracing'))];
  const usable = candidates.find((path) => {
    try {
      accessSync(join(path, 'kprobe_events'), constants.R_OK | constants.W_OK);
      return true;
    } catch {
      return false;
    }
  });
  return usable ?? null;
}

/** The groups of all kprobe events, everybody's. */
export function kprobeGroups(tracefs: string): Set<string> {
  const listing = tryReadText(join(tracefs, 'kprobe_events')) ?? '';
  return new Set(Array.from(listing.matchAll(/^p:([^/\s]+)\//gm), (match) => match[1]));
}

export interface KprobeTally {
  /** How often the kprobe's handler ran, whether or not it then ran a BPF program. */
  readonly hits: number;
  /** How often it could not, because the CPU was inside another kprobe's. */
  readonly missed: number;
}

/** By event name: a tally for each point, in the order in which they were added. The file names no group or address. */
export function parseKprobeProfile(text: string): Map<string, KprobeTally[]> {
  const events = new Map<string, KprobeTally[]>();
  for (const [, event, hits, missed] of text.matchAll(/^ *(\S+) +(\d+) +(\d+)$/gm)) {
    const tallies = events.get(event) ?? [];
    tallies.push({ hits: Number(hits), missed: Number(missed) });
    events.set(event, tallies);
  }
  return events;
}

export function readKprobeProfile(tracefs: string): Map<string, KprobeTally[]> {
  return parseKprobeProfile(tryReadText(join(tracefs, 'kprobe_profile')) ?? '');
}
