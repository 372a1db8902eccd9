// Which tasks and CPUs are counted: checks the user's filters and hands them to the BPF program.

import { closeSync, existsSync, openSync, statfsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileError, InlinetraceError } from '../base/error';
import { formatCpuList, onlineCpus } from '../host/cpus';
import { mountPoints } from '../host/mounts';
import { findTask, isRunning, ownPidNamespace, type PidNamespace, type Task } from '../host/tasks';
import { addon, type BpfObject } from './addon';
import { COMM_BYTES, FEATURES, SETTINGS } from './layout';
import { closeDescriptors } from './links';
import type { Slots } from './slots';

/** Each applies to the task that is running at a hit, which in an interrupt is the one that was interrupted. */
export interface Filters {
  /** A process with all its threads, but not its children. */
  readonly pid?: number;
  readonly tid?: number;
  readonly cpus?: readonly number[];
  /** A thread's name, of which the kernel keeps 15 bytes. */
  readonly comm?: string;
  /** A cgroup v2 folder, or its path inside the hierarchy. Descendants count too. */
  readonly cgroup?: string;
}

/** A child that has not yet called exec. From its exec on, it and its descendants are counted. */
export interface WaitingCommand {
  readonly pid: number;
  readonly words: readonly string[];
}

const CGROUP2_SUPER_MAGIC = 0x63677270;
/** Descendants of the command that may be alive at once. */
const MAX_TASKS = 32768;
/** Any one of them is enough to follow a fork; bpf/probe.bpf.c says why there are several. */
const FORK_PROGRAMS = ['it_task_fork', 'it_task_fork2', 'it_task_fork3'];
const TASK_TRACEPOINTS = {
  it_task_free: 'sched_process_free',
  ...Object.fromEntries(FORK_PROGRAMS.map((program) => [program, 'sched_process_fork'])),
  it_task_exec: 'sched_process_exec',
};

function existingTask(id: number, noun: 'process' | 'thread'): Task {
  const task = findTask(id);
  if (task !== null && isRunning(task, noun)) return task;
  throw new InlinetraceError('not-found', `There is no ${noun} ${id}. Check the ID; it may have exited.`);
}

function findCgroup(path: string): string {
  const hierarchies = mountPoints('cgroup2');
  const folders = [path, ...hierarchies.map((mount) => join(mount, path))].filter((each) => existsSync(each));
  const found = folders.find((each) => statfsSync(each).type === CGROUP2_SUPER_MAGIC && statSync(each).isDirectory());
  if (found !== undefined) return found;
  const remedy =
    hierarchies.length === 0
      ? 'No cgroup2 file system is mounted, and BPF cannot filter by a version 1 cgroup.'
      : `Name a folder under ${hierarchies[0]}; /proc/PID/cgroup shows a process's.`;
  throw new InlinetraceError('not-found', `${path} is not a version 2 cgroup. ${remedy}`);
}

function writeNamespace(settings: Buffer, offset: number, namespace: PidNamespace | null): void {
  settings.writeBigUInt64LE(namespace?.device ?? 0n, offset);
  settings.writeBigUInt64LE(namespace?.inode ?? 0n, offset + 8);
}

export class TaskFilter {
  private readonly process: Task | null;
  private readonly thread: Task | null;
  private readonly cgroup: string | null;
  private readonly comm: Buffer | null;
  private readonly cpus: readonly number[] | null;
  private readonly links: number[] = [];

  /** Throws if a filter could only ever count nothing. */
  constructor(
    { pid, tid, cpus, comm, cgroup }: Filters,
    private readonly command: WaitingCommand | null,
  ) {
    this.process = pid === undefined ? null : existingTask(pid, 'process');
    this.thread = tid === undefined ? null : existingTask(tid, 'thread');
    if (this.process !== null && this.process.processId !== pid) {
      const owner = this.process.processId;
      throw new InlinetraceError('usage', `${pid} is a thread of process ${owner}. Use -t ${pid}, or -p ${owner}.`);
    }
    if (this.process !== null && this.thread !== null && this.thread.processId !== pid) {
      throw new InlinetraceError('usage', `Thread ${tid} is not in process ${pid}. Give only one of the two.`);
    }
    this.cpus = cpus === undefined ? null : [...new Set(cpus)].sort((left, right) => left - right);
    if (this.cpus !== null) {
      const online = onlineCpus();
      const absent = this.cpus.filter((cpu) => !online.includes(cpu));
      if (absent.length > 0 || this.cpus.length === 0) {
        const cause = absent.length > 0 ? `CPU ${formatCpuList(absent)} is not online` : 'The list of CPUs is empty';
        throw new InlinetraceError('usage', `${cause}. Choose among ${formatCpuList(online)}.`);
      }
    }
    if (comm === '')
      throw new InlinetraceError('usage', 'The name to filter by is empty. Give one as `ps -e` shows it.');
    this.comm = comm === undefined ? null : Buffer.from(comm).subarray(0, COMM_BYTES - 1);
    this.cgroup = cgroup === undefined ? null : findCgroup(cgroup);
  }

  /** The process to which counting is confined, if there is one. */
  get processId(): number | null {
    return this.command?.pid ?? (this.process ?? this.thread)?.processId ?? null;
  }

  get mayDepart(): boolean {
    return this.process !== null || this.thread !== null;
  }

  /** In words; empty for the whole system. */
  describe(): string[] {
    return [
      this.command && `command ${this.command.words.join(' ')}`,
      this.process && `pid ${this.process.id}`,
      this.thread && `tid ${this.thread.id}`,
      this.cpus && `cpu ${formatCpuList(this.cpus)}`,
      this.comm && `comm ${this.comm}`,
      this.cgroup && `cgroup ${this.cgroup}`,
    ].filter((words) => words !== null);
  }

  /** Before loading. Fills in its part of `struct settings`. */
  configure(object: BpfObject, settings: Buffer, cpuLimit: number): void {
    const features =
      (this.process ? FEATURES.FILTER_PID : 0) |
      (this.thread ? FEATURES.FILTER_TID : 0) |
      (this.cpus ? FEATURES.FILTER_CPU : 0) |
      (this.comm ? FEATURES.FILTER_COMM : 0) |
      (this.cgroup ? FEATURES.FILTER_CGROUP : 0) |
      (this.command ? FEATURES.FILTER_TASKS : 0);
    settings.writeUInt32LE(features, SETTINGS.features);
    settings.writeUInt32LE(this.process?.innerProcessId ?? 0, SETTINGS.pid);
    settings.writeUInt32LE(this.thread?.innerId ?? 0, SETTINGS.tid);
    writeNamespace(settings, SETTINGS.target_namespace, (this.process ?? this.thread)?.namespace ?? null);
    this.comm?.copy(settings, SETTINGS.comm);
    if (this.cpus !== null) object.setMaxEntries('it_cpus', cpuLimit);
    writeNamespace(settings, SETTINGS.own_namespace, ownPidNamespace());
    if (this.command === null) return;
    object.setMaxEntries('it_tasks', MAX_TASKS);
    for (const program of Object.keys(TASK_TRACEPOINTS)) object.enableProgram(program);
  }

  /** After loading. */
  open(object: BpfObject, slots: Slots): void {
    if (this.cpus !== null) {
      const wanted = new BigUint64Array(object.mmap('it_cpus'));
      for (const cpu of this.cpus) wanted[cpu] = 1n;
    }
    if (this.cgroup !== null) {
      let folder: number;
      try {
        folder = openSync(this.cgroup, 'r');
      } catch (error) {
        throw fileError(`open the cgroup ${this.cgroup}`, error);
      }
      try {
        object.update('it_cgroup', new Uint8Array(4), new Uint8Array(Uint32Array.of(folder).buffer));
      } finally {
        closeSync(folder);
      }
    }
    if (this.command === null) return;
    slots.write('launcher', this.command.pid);
    for (const [program, tracepoint] of Object.entries(TASK_TRACEPOINTS)) {
      this.links.push(addon().linkRawTracepoint(object.programDescriptor(program), tracepoint));
    }
  }

  /** Whether the kernel may have skipped the command's start, or every program at one fork. */
  mayHaveMissedTasks(object: BpfObject, slots: Slots): boolean {
    if (this.command === null) return false;
    const wasSkipped = (program: string): boolean => object.programMisses(program) > 0;
    return FORK_PROGRAMS.every(wasSkipped) || (slots.read('launcher') !== 0 && wasSkipped('it_task_exec'));
  }

  /** The process or thread that was asked for, in words, once it has exited; else null. */
  departed(): string | null {
    if (this.thread !== null && !isRunning(this.thread, 'thread')) return `thread ${this.thread.id}`;
    if (this.process !== null && !isRunning(this.process, 'process')) return `process ${this.process.id}`;
    return null;
  }

  close(): Promise<void> {
    return closeDescriptors(this.links.splice(0));
  }
}
