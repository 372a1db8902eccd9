// Notices when a thread other than the first of the traced process calls exec.
//
// The kernel confines a uprobe to a process through its first thread. Such an exec ends that thread and gives its ID to
// the caller, so the new program gets no breakpoints, and nothing in /proc shows that it has happened.

import { addon, type BpfObject } from '../addon';
import { closeDescriptors } from '../links';

const PROGRAM = 'it_thread_exec';

export class ThreadExecs {
  private readonly count: Uint32Array;
  private readonly links: number[];
  private taken = 0;

  static configure(object: BpfObject): void {
    object.enableProgram(PROGRAM);
  }

  constructor(object: BpfObject) {
    this.count = new Uint32Array(object.mmap('it_execs'));
    this.links = [addon().linkRawTracepoint(object.programDescriptor(PROGRAM), 'sched_process_exec')];
  }

  /** Whether there was one since the last time of asking. */
  take(): boolean {
    const before = this.taken;
    [this.taken] = this.count;
    return this.taken !== before;
  }

  close(): Promise<void> {
    return closeDescriptors(this.links.splice(0));
  }
}
