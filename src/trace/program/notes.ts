// The refusals, gaps and remarks that only programs have.

import type { Note } from '../../sites/model';

export const PROGRAM_REFUSED = {
  notCode: (path: string): Note => ({ code: 'not-text', text: `no code is at this address in ${path}` }),
  unexplained: (errno: string): Note => ({
    code: 'kernel-refused',
    text: `the kernel refused a uprobe here (${errno}) and gave no reason`,
  }),
  notPlanted: {
    code: 'not-planted',
    text: 'the kernel accepted a uprobe here but set no breakpoint, as when the code is mapped writable or shared',
  },
} as const;

export const PROGRAM_GAP = {
  overwritten: (path: string): Note => ({
    code: 'cut-short',
    text: `cut short when ${path} was opened for writing, since its probes would damage the new code`,
  }),
  replaced: (path: string): Note => ({
    code: 'replaced',
    text: `${path} was replaced during the run, and processes that loaded the new file are not counted`,
  }),
  neverLoaded: (path: string): Note => ({
    code: 'never-loaded',
    text: `the command never loaded ${path}; if it runs another copy, name that one`,
  }),
  notLoaded: (path: string, pid: number): Note => ({
    code: 'never-loaded',
    text: `process ${pid} was not seen to run code from ${path}; if it runs another copy, name that one`,
  }),
  threadExec: (pid: number): Note => ({
    code: 'thread-exec',
    text: `the kernel dropped its uprobes when a thread other than the first of process ${pid} called exec, so hits are missing until they were set again; -- COMMAND and --comm lose none`,
  }),
  firstThreadExited: (pid: number): Note => ({
    code: 'cut-short',
    text: `cut short when the first thread of process ${pid} exited, to which the kernel ties its uprobes; attach again`,
  }),
} as const;

export const PROGRAM_REMARK = {
  bystanders: {
    code: 'bystanders',
    text: "to follow the command's children the probes are set in every process, so others that run this code are slowed too, though not counted",
  },
} as const;
