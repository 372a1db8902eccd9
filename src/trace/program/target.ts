// Executables and shared libraries as a target: uprobes on the files that their metadata was opened for.

import { realpathSync } from 'node:fs';
import { describeExclusion } from '../../arch/safe-list';
import { fileOfImage } from '../../catalog/program/images';
import { tryReadText } from '../../host/files';
import { isMappedAnywhere } from '../../host/mappings';
import type { ImageMetadata, Note, Probe, Site } from '../../sites/model';
import { refusalNote, unsafeNote } from '../../sites/notes';
import type { BpfObject } from '../addon';
import { NO_OVERHEAD_LIMIT } from '../overhead';
import {
  type Attachment,
  type Incident,
  type Losses,
  type Point,
  SPARE_SLOTS,
  type Target,
  type TargetContext,
} from '../target';
import { type CanaryForm, uprobeAddon } from './addon';
import { UprobeBatch } from './batch';
import { runCanary } from './canary';
import { BPF_TRACE_UPROBE_MULTI, Linker, type Mechanism, PROGRAM_NAMES, type Spot } from './linker';
import { PROGRAM_GAP, PROGRAM_REFUSED, PROGRAM_REMARK } from './notes';
import { ProbedFile } from './probed-file';
import { ThreadExecs } from './thread-execs';

export interface TargetScope {
  /** The process to which counting is confined: that of `-p` or `-t`, or the waiting launcher of `-- COMMAND`. */
  readonly pid: number | null;
  /** Whether `pid` is a command that has yet to call exec, and whose descendants count too. */
  readonly isCommand: boolean;
}

const DEFAULT_MAX_OVERHEAD = 20;
/** The canary takes one of the spare slots. */
const MAX_SENTINELS = SPARE_SLOTS - 1;
/** A point's address is its file's number above its offset in that file. */
const OFFSET_BITS = 48n;

/** What exists once the program is loaded. */
interface Opened {
  readonly context: TargetContext;
  readonly linker: Linker;
  readonly costs: Readonly<Record<CanaryForm, number>>;
}

function hasFirstThreadExited(pid: number): boolean {
  const status = tryReadText(`/proc/${pid}/status`) ?? '';
  return /^State:\tZ/m.test(status) && !/^Threads:\t1$/m.test(status);
}

export class ProgramTarget implements Target {
  readonly program: string;
  readonly notes: Note[] = [];
  defaultMaxOverhead = DEFAULT_MAX_OVERHEAD;
  private readonly files = new Map<ImageMetadata, ProbedFile>();
  private readonly forms = new Map<bigint, CanaryForm>();
  /** The files that the process has been seen to have. */
  private readonly loaded = new Set<ProbedFile>();
  private readonly retirements: Promise<void>[] = [];
  /**
   * The one process in which the kernel sets the breakpoints. It cannot do so for a process and its future children,
   * so for a command they are set everywhere, and the BPF program leaves out the other processes' hits.
   */
  private readonly confinedTo: number | null;
  private mechanism: Mechanism = 'single';
  private state: Opened | null = null;
  private batches: UprobeBatch[] = [];
  private sentinels = 0;
  private execs: ThreadExecs | null = null;

  constructor(
    images: readonly ImageMetadata[],
    private readonly scope: TargetScope,
  ) {
    this.program = images.map((image) => fileOfImage(image)?.path ?? image.info.name).join(', ');
    this.confinedTo = scope.isCommand || scope.pid === null || hasFirstThreadExited(scope.pid) ? null : scope.pid;
  }

  verify(images: readonly ImageMetadata[]): void {
    // Nothing is held open before `open`, because a dry run does not call `close`.
    for (const image of images) if (!this.files.has(image)) ProbedFile.open(image).close();
    if (!this.scope.isCommand || this.state !== null) return;
    const paths = images.flatMap((image) => fileOfImage(image)?.access ?? []).map((path) => realpathSync(path));
    if (isMappedAnywhere(paths)) this.notes.push(PROGRAM_REMARK.bystanders);
    else this.defaultMaxOverhead = NO_OVERHEAD_LIMIT;
  }

  configure(object: BpfObject): void {
    const support = uprobeAddon().uprobeMultiSupport();
    const isUsable = support === 'full' || (support === 'system-wide' && this.confinedTo === null);
    this.mechanism = isUsable ? 'multi' : 'single';
    if (isUsable) object.enableProgram(PROGRAM_NAMES.multi, BPF_TRACE_UPROBE_MULTI);
    else object.enableProgram(PROGRAM_NAMES.single);
    if (this.confinedTo !== null) ThreadExecs.configure(object);
  }

  async open(context: TargetContext): Promise<void> {
    const linker = new Linker(context, this.mechanism);
    if (this.confinedTo !== null) this.execs = new ThreadExecs(context.object);
    this.state = { context, linker, costs: await runCanary(linker, context.slots) };
  }

  locate({ image, address, host, refused }: Site, probe: Probe): bigint | Note {
    const probed = this.fileOf(image);
    const verdict = probed.instructions.judge(probe.address, host === null ? null : address - BigInt(host.offset));
    if (verdict === 'not-code') return PROGRAM_REFUSED.notCode(probed.file.path);
    if (typeof verdict === 'string') return refusalNote(verdict);
    if ('what' in verdict) return refused ?? unsafeNote(describeExclusion(verdict));
    const located = (BigInt([...this.files.keys()].indexOf(image)) << OFFSET_BITS) | BigInt(verdict.offset);
    this.forms.set(located, verdict.form);
    return located;
  }

  runtimeBase(): null {
    return null;
  }

  async attach(points: readonly Point[]): Promise<Attachment> {
    const batches: UprobeBatch[] = [];
    const refused = new Map<Point, Note>();
    try {
      for (const [image, file] of this.files) {
        const own = points.filter(({ site }) => site.image === image);
        if (own.length === 0) continue;
        const batch = this.newBatch(file, own);
        batches.push(batch);
        for (const [point, note] of await batch.open()) refused.set(point, note);
      }
    } catch (error) {
      await Promise.allSettled(batches.map((batch) => batch.close()));
      throw error;
    }
    this.batches.push(...batches);
    this.noteWhatIsLoaded();
    return { batches, refused };
  }

  /** The kernel runs a uprobe's program even inside another, so it skips no hit. */
  takeLosses(): Losses {
    return { hits: 0, complete: true, slots: new Set() };
  }

  takeIncidents(final: boolean): Incident[] {
    this.batches = this.batches.filter(({ points }) => points.length > 0);
    for (const batch of this.batches) if (batch.isThreatened()) this.retirements.push(batch.retire());
    this.noteWhatIsLoaded();
    const incidents = [...this.files].flatMap(([image, file]) =>
      this.gapsOf(file, final).map((note) => ({ note, affects: (site: Site) => site.image === image })),
    );
    if (this.confinedTo === null || !this.execs?.take()) return incidents;
    if (!final) for (const batch of this.batches) if (!batch.isRetired) batch.renew();
    return [...incidents, { note: PROGRAM_GAP.threadExec(this.confinedTo), affects: () => true }];
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.retirements, this.execs?.close()]);
    for (const file of this.files.values()) file.close();
  }

  private get opened(): Opened {
    if (this.state === null) throw new Error('the program target is not open');
    return this.state;
  }

  private fileOf(image: ImageMetadata): ProbedFile {
    const file = this.files.get(image) ?? ProbedFile.open(image);
    this.files.set(image, file);
    return file;
  }

  private batchesOn(file: ProbedFile): UprobeBatch[] {
    return this.batches.filter(({ settings }) => settings.file === file);
  }

  private newBatch(file: ProbedFile, points: readonly Point[]): UprobeBatch {
    const { context, linker, costs } = this.opened;
    const { slots } = context;
    const wantsSentinel = this.scope.isCommand && this.sentinels < MAX_SENTINELS && this.batchesOn(file).length === 0;
    const offset = wantsSentinel ? file.startupOffset : null;
    if (offset !== null) this.sentinels++;
    const sentinel = offset === null ? null : { slot: slots.allocate(), offset };
    const spotOf = ({ slot, address }: Point): Spot => ({
      slot,
      offset: Number(BigInt.asUintN(Number(OFFSET_BITS), address)),
    });
    const costOf = ({ address }: Point): number => costs[this.forms.get(address) ?? 'stepped'];
    return new UprobeBatch(
      { file, linker, slots, pid: this.confinedTo, sentinel, costOf },
      new Map(points.map((point) => [point, spotOf(point)])),
    );
  }

  /** A process may load a library, or exec the program, only later. */
  private noteWhatIsLoaded(): void {
    const { pid, isCommand } = this.scope;
    if (pid === null || isCommand) return;
    for (const file of this.files.values()) {
      if (this.loaded.has(file)) continue;
      const points = this.batchesOn(file).flatMap((batch) => batch.points);
      const wasHit = points.some(({ slot }) => this.opened.context.slots.counted(slot) > 0);
      if (wasHit || file.mappingsIn(pid).length > 0) this.loaded.add(file);
    }
  }

  private gapsOf(probed: ProbedFile, final: boolean): Note[] {
    const { pid, isCommand } = this.scope;
    const { path } = probed.file;
    const batches = this.batchesOn(probed);
    const gaps: Note[] = [];
    if (batches.some(({ isRetired }) => isRetired)) gaps.push(PROGRAM_GAP.overwritten(path));
    if (pid === null || isCommand) {
      if (probed.isReplaced()) gaps.push(PROGRAM_GAP.replaced(path));
      else if (final && !batches.every((batch) => batch.mayHaveRun())) gaps.push(PROGRAM_GAP.neverLoaded(path));
      return gaps;
    }
    if (final && !this.loaded.has(probed)) gaps.push(PROGRAM_GAP.notLoaded(path, pid));
    if (this.confinedTo !== null && hasFirstThreadExited(pid)) gaps.push(PROGRAM_GAP.firstThreadExited(pid));
    return gaps;
  }
}
