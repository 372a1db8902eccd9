// The uprobes that one `attach` call puts on one file.
//
// A uprobe is an inode and an offset. If the file is overwritten in place (`cp new old`), the kernel goes on setting
// breakpoints at the old offsets, now in the middle of other instructions. So an armed batch holds a read lease, which
// makes a writer wait until the probes are gone.

import { closeSync, openSync } from 'node:fs';
import { InlinetraceError } from '../../base/error';
import type { Note } from '../../sites/model';
import { refusalNote } from '../../sites/notes';
import { closeDescriptors } from '../links';
import { closeInBackground } from '../reaper';
import type { Slots } from '../slots';
import type { Batch, Point } from '../target';
import { uprobeAddon } from './addon';
import type { Link, Linked, Linker, Spot } from './linker';
import { PROGRAM_REFUSED } from './notes';
import type { ProbedFile } from './probed-file';

export interface BatchSettings {
  readonly file: ProbedFile;
  readonly linker: Linker;
  readonly slots: Slots;
  /** The process in which the probes are set; null for all. */
  readonly pid: number | null;
  /** A probe that is no site's, and fires when the file is loaded. */
  readonly sentinel: Spot | null;
  costOf(point: Point): number | null;
}

function descriptorsOf(links: readonly Link[]): number[] {
  return links.map(({ descriptor }) => descriptor);
}

function exitedEarly(pid: number | null): InlinetraceError {
  return new InlinetraceError(
    'not-found',
    `Process ${pid} exited before its probes were attached. To count a short run, start it with -- COMMAND.`,
  );
}

export class UprobeBatch implements Batch {
  readonly via = 'uprobe';
  /** The file was opened for writing, so it can never be armed again. */
  isRetired = false;
  private links: Link[] = [];
  private isArmed = false;
  /** Whatever else changes the links waits for this. */
  private renewal: Promise<unknown> = Promise.resolve();
  /** Null while disarmed, and where the file system or a present writer allows no lease. */
  private lease: number | null = null;

  constructor(
    readonly settings: BatchSettings,
    private readonly spots: Map<Point, Spot>,
  ) {}

  get points(): Point[] {
    return [...this.spots.keys()];
  }

  /** Arms it for the first time, which shows what the kernel refuses. Those points leave the batch. */
  async open(): Promise<Map<Point, Note>> {
    const { file, pid } = this.settings;
    const refusals = await file.watched(pid, async (views) => {
      const refused = await this.link();
      if (refused === null) throw exitedEarly(pid);
      const offsets = [...this.spots.values()].map(({ offset }) => offset);
      const unpatched = this.isArmed ? file.unpatched(views, offsets) : new Set();
      return [...this.spots].flatMap(([point, spot]): [Point, Note][] => {
        const errno = refused.get(spot);
        if (errno === undefined) return unpatched.has(spot.offset) ? [[point, PROGRAM_REFUSED.notPlanted]] : [];
        return [[point, errno === 'ENOTSUP' ? refusalNote('instruction') : PROGRAM_REFUSED.unexplained(errno)]];
      });
    });
    await this.drop(new Set(refusals.map(([point]) => point)));
    return new Map(refusals);
  }

  async arm(): Promise<void> {
    if (!this.isArmed) await this.link();
  }

  /** Ties the probes to the thread that is now the process's first. Never fails: the counts have their gap already. */
  renew(): void {
    const { file, linker, pid } = this.settings;
    const relink = async (): Promise<void> => {
      if (!this.isArmed) return;
      const stale = descriptorsOf(this.links.splice(0));
      try {
        await linker.link(file.handle, this.allSpots(), pid, { links: this.links, refused: new Map() });
      } finally {
        linker.direct(this.links);
        await closeDescriptors(stale);
      }
    };
    this.renewal = Promise.allSettled([this.renewal.then(relink)]);
  }

  async disarm(): Promise<void> {
    await this.renewal;
    const { linker } = this.settings;
    linker.mute(this.allSpots());
    const descriptors = descriptorsOf(this.links.splice(0));
    const lease = this.lease === null ? [] : [this.lease];
    this.lease = null;
    this.isArmed = false;
    // Each perf event takes the kernel a few grace periods. The lease has to outlast the probes.
    if (linker.mechanism === 'single') return void closeInBackground([...lease, ...descriptors]);
    await closeDescriptors(descriptors);
    for (const descriptor of lease) closeSync(descriptor);
  }

  async drop(points: ReadonlySet<Point>): Promise<ReadonlySet<number>> {
    await this.renewal;
    const { file, linker, pid, slots } = this.settings;
    const leaving = new Set([...points].flatMap((point) => this.spots.get(point) ?? []));
    for (const point of points) this.spots.delete(point);
    linker.mute([...leaving]);
    if (this.spots.size === 0) await this.disarm();
    const stale = this.links.filter(({ spots }) => spots.some((spot) => leaving.has(spot)));
    // A link cannot be changed, so those that stay get a new one, and their slots are handed over to it.
    const staying = stale.flatMap(({ spots }) => spots.filter((spot) => !leaving.has(spot)));
    const fresh: Linked = { links: [], refused: new Map() };
    const seen = staying.map(({ slot }) => slots.seen(slot));
    try {
      await linker.link(file.handle, staying, pid, fresh);
    } finally {
      this.links.push(...fresh.links);
    }
    linker.direct(fresh.links);
    this.links = this.links.filter((link) => !stale.includes(link));
    await closeDescriptors(descriptorsOf(stale));
    return new Set(staying.filter(({ slot }, index) => slots.seen(slot) !== seen[index]).map(({ slot }) => slot));
  }

  nanosecondsPerHit(point: Point): number | null {
    return this.settings.costOf(point);
  }

  async close(): Promise<void> {
    await this.disarm();
    this.spots.clear();
  }

  /** Whether a writer is waiting for the probes to go, or has got in without. */
  isThreatened(): boolean {
    if (!this.isArmed) return false;
    return (this.lease !== null && !uprobeAddon().holdsReadLease(this.lease)) || this.settings.file.isModified();
  }

  retire(): Promise<void> {
    this.isRetired = true;
    return this.disarm();
  }

  /** False if the sentinel shows that no process has loaded the file. */
  mayHaveRun(): boolean {
    const { sentinel, slots } = this.settings;
    return sentinel === null || this.isRetired || this.allSpots().some(({ slot }) => slots.seen(slot) > 0);
  }

  private allSpots(): Spot[] {
    const { sentinel } = this.settings;
    return [...this.spots.values(), ...(sentinel === null ? [] : [sentinel])];
  }

  /** Null if the process has exited. Later in the run that is no error: its counts are still wanted. */
  private async link(): Promise<Linked['refused'] | null> {
    const { file, linker, pid } = this.settings;
    const linked: Linked = { links: this.links, refused: new Map() };
    if (this.isRetired || this.spots.size === 0) return linked.refused;
    const lease = openSync(file.handle, 'r');
    if (uprobeAddon().takeReadLease(lease)) this.lease = lease;
    else closeSync(lease);
    this.isArmed = true;
    if (file.isModified()) await this.retire();
    else if (!(await linker.link(file.handle, this.allSpots(), pid, linked))) return null;
    linker.direct(linked.links);
    return linked.refused;
  }
}
