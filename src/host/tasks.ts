// Processes and threads, named as a BPF program can recognise them.

import { readlinkSync, statSync } from 'node:fs';
import { constants } from 'node:os';
import { fileError, InlinetraceError } from '../base/error';
import { tryReadText } from './files';

/** PROC_PID_INIT_INO: the inode number of the initial PID namespace, which is part of the kernel's ABI. */
const INITIAL_PID_NAMESPACE = 0xeffffffc;

export interface PidNamespace {
  /** In the kernel's own encoding, which is not that of stat(2). */
  readonly device: bigint;
  readonly inode: bigint;
}

export interface Task {
  /** As this process knows it. */
  readonly id: number;
  readonly processId: number;
  /** Null for the initial namespace, in which BPF sees every task. */
  readonly namespace: PidNamespace | null;
  /** Its thread and process IDs in `namespace`. */
  readonly innerId: number;
  readonly innerProcessId: number;
  /** Tells it from a later task with the same ID. */
  readonly startTime: string;
}

function namespaceOf(task: number | 'self'): PidNamespace | null {
  const path = `/proc/${task}/ns/pid`;
  try {
    // A kernel without PID namespaces has no such file.
    const status = statSync(path, { bigint: true, throwIfNoEntry: false });
    if (status === undefined || Number(status.ino) === INITIAL_PID_NAMESPACE) return null;
    const major = (status.dev >> 8n) & 0xfffn;
    const minor = (status.dev & 0xffn) | ((status.dev >> 12n) & 0xfff00n);
    return { device: (major << 20n) | minor, inode: status.ino };
  } catch (error) {
    throw fileError(`read ${path}`, error);
  }
}

/** From the third field of /proc/ID/stat on: the second is a name that may hold anything. */
function statFields(id: number): string[] | null {
  const text = tryReadText(`/proc/${id}/stat`);
  return text === null ? null : text.slice(text.lastIndexOf(')') + 2).split(' ');
}

const STATE = 0;
const THREAD_COUNT = 17;
const START_TIME = 19;

function procIsOurs(): boolean {
  try {
    return readlinkSync('/proc/self') === String(process.pid);
  } catch {
    return false;
  }
}

/** This process's own PID namespace, which its children share. */
export function ownPidNamespace(): PidNamespace | null {
  return namespaceOf('self');
}

/** Null if there is no such task. */
export function findTask(id: number): Task | null {
  if (!procIsOurs()) {
    throw new InlinetraceError(
      'mismatch',
      `/proc belongs to another PID namespace, so ${id} cannot be looked up. Mount this namespace's own /proc.`,
    );
  }
  const status = tryReadText(`/proc/${id}/status`);
  const startTime = statFields(id)?.[START_TIME];
  if (status === null || startTime === undefined) return null;
  const lastOf = (field: string): number => Number(new RegExp(`^${field}:.*\\t(\\d+)$`, 'm').exec(status)?.[1]);
  const processId = lastOf('Tgid');
  // From inside a namespace, a task's global IDs are unknown. BPF can then match only in the task's innermost one.
  const namespace = ownPidNamespace() === null ? null : namespaceOf(id);
  const [innerId, innerProcessId] = namespace === null ? [id, processId] : [lastOf('NSpid'), lastOf('NStgid')];
  return { id, processId, namespace, innerId, innerProcessId, startTime };
}

/** A process lives on as long as any of its threads does, even if the first is a zombie. */
export function isRunning(task: Task, as: 'process' | 'thread'): boolean {
  const fields = statFields(task.id);
  if (fields === null || fields[START_TIME] !== task.startTime) return false;
  return !'ZX'.includes(fields[STATE]) || (as === 'process' && Number(fields[THREAD_COUNT]) > 1);
}

const EXIT_BY_SIGNAL = 128;

/** The status that a shell reports for a process that the signal killed. */
export function signalStatus(signal: NodeJS.Signals): number {
  return EXIT_BY_SIGNAL + constants.signals[signal];
}
