// The seam between the session and a kind of target: the kernel with its modules, or a user-space program.
// The session decides which addresses to count and does the arithmetic; a target knows how to instrument them.

import type { ProbeMechanism } from '../counts/profile';
import type { ImageMetadata, Note, Probe, Site } from '../sites/model';
import type { BpfObject } from './addon';
import type { Slots } from './slots';

/** One address to instrument. */
export interface Point {
  /** What the BPF program counts it under. */
  readonly slot: number;
  /** From `Target.locate`. */
  readonly address: bigint;
  /** The first site that needed it, and the probe of its plan. */
  readonly site: Site;
  readonly probe: Probe;
}

export interface Losses {
  readonly hits: number;
  /** False when the kernel may have lost more without telling. */
  readonly complete: boolean;
  /** The slots that have lost hits, or may have. */
  readonly slots: ReadonlySet<number>;
}

/** Points that are opened and closed together. Every method may be called twice. */
export interface Batch {
  readonly via: ProbeMechanism;
  /** A doubt about every count that it gives. */
  readonly caveat?: Note;
  readonly points: readonly Point[];
  /** Patches the code and links the program. */
  arm(): Promise<void>;
  /** Leaves no cost behind, and can be undone by `arm`. */
  disarm(): Promise<void>;
  /**
   * Takes some points out, armed or not, while the others go on counting. Returns the slots that may have gained or
   * lost a hit meanwhile. With `urgent`, relief comes first, even if the others miss hits.
   */
  drop(points: ReadonlySet<Point>, urgent: boolean): Promise<ReadonlySet<number>>;
  /** What one hit of the point costs on this machine, if that is known. */
  nanosecondsPerHit(point: Point): number | null;
  close(): Promise<void>;
}

export interface Attachment {
  readonly batches: readonly Batch[];
  /** Every point that is in no batch, with the reason. */
  readonly refused: ReadonlyMap<Point, Note>;
}

/** Something that happened during the run. */
export interface Incident {
  /** A gap in the count of each site that it `affects`, and if there is any, one of the run's notes. */
  readonly note: Note;
  affects(site: Site): boolean;
  /** The gap ends unless the next call reports it again. Any other lasts. */
  readonly isPassing?: boolean;
  /** The module that came or went. */
  readonly module?: { readonly name: string; readonly isLoaded: boolean };
}

export interface TargetContext {
  readonly object: BpfObject;
  readonly slots: Slots;
  /** Tells the user, lets the event loop run now and then, and throws if the run was cancelled. */
  progress(step: string, done?: number, total?: number): Promise<void>;
}

/** The session calls these in the order in which they stand. */
export interface Target {
  /** Null for the kernel. */
  readonly program: string | null;
  /** The percentage for `maxOverhead` when the user gives none; 100 turns the guard off. */
  readonly defaultMaxOverhead: number;
  /** What the user should know about how it attaches. */
  readonly notes: readonly Note[];
  /** Throws unless the images are what runs. It needs no privilege, since a dry run calls only this. */
  verify(images: readonly ImageMetadata[]): void;
  /** Before loading: enables its entry programs. `breakpoints` says whether `attachBreakpoints` may be called. */
  configure(object: BpfObject, slotCapacity: number, breakpoints: boolean): void;
  /** After loading. Throws unless a canary probe fires: a zero must be earned. It may take up to `SPARE_SLOTS`. */
  open(context: TargetContext): Promise<void>;
  /** Before sites of these images are added to a run that is under way. */
  admit?(images: readonly ImageMetadata[]): Promise<void>;
  /**
   * A number that is equal exactly for probes of one instruction (in the kernel, the run-time address), or the reason
   * why there is none. The target gets it back as `Point.address`.
   */
  locate(site: Site, probe: Probe): bigint | Note;
  /** The run-time address of a module's section, or of the image's `linkBase`; null if unknown, as in a program. */
  runtimeBase(image: ImageMetadata, section: string | null): bigint | null;
  /** If it throws, it leaves nothing attached. */
  attach(points: readonly Point[]): Promise<Attachment>;
  /** Counts all of the points without patching code, or none and says why. Absent where there is no such way. */
  attachBreakpoints?(points: readonly Point[]): Batch | Note;
  /** These two tell what is new since their last call. They are called once a second, and when counting has stopped. */
  takeLosses(final: boolean): Losses;
  takeIncidents(final: boolean): Incident[];
  /** Forgets where a module was, once no batch has a point of that earlier loading. */
  forgetModule?(name: string): void;
  /** After its batches are closed, and also when `open` failed or never ran. */
  close(): Promise<void>;
}

export const SPARE_SLOTS = 4;
