// The refusals, gaps and caveats that arise during a run. Those that btfgen predicts are in src/sites/notes.ts.

import { plural } from '../base/text';
import type { Note } from '../sites/model';

function at(seconds: number): string {
  return `${seconds.toFixed(1)} s into the run`;
}

export const REFUSED = {
  noProbe: { code: 'no-probe', text: 'the metadata gives no address at which to count this site' },
  moduleAbsent: (module: string): Note => ({ code: 'module-absent', text: `the module ${module} is not loaded` }),
  moduleMismatch: (module: string): Note => ({
    code: 'module-mismatch',
    text: `the loaded ${module} is another build than its metadata describes; run btfgen on the loaded one`,
  }),
  sectionAbsent: (module: string, section: string): Note => ({
    code: 'section-absent',
    text: `the kernel gives no address for the section ${section} of ${module}`,
  }),
  notText: { code: 'not-text', text: 'no code is at this address in the running kernel' },
  livepatched: (host: string): Note => ({
    code: 'livepatched',
    text: `a live patch has replaced ${host}, so this copy no longer runs and its replacement is not counted`,
  }),
  ftraceBusy: { code: 'ftrace-busy', text: 'another tracer or a live patch has taken this ftrace call for itself' },
  unexplained: (errno: string): Note => ({
    code: 'kernel-refused',
    text: `the kernel refused a kprobe here (${errno}) and gave no reason`,
  }),
} as const;

export const GAP = {
  lostHits: {
    code: 'lost-hits',
    text: 'the kernel dropped hits that came while the CPU was inside another probe or BPF program',
  },
  strays: { code: 'stray-hits', text: 'hits came from an address at which no probe was expected, and are in no count' },
  untrackedTasks: {
    code: 'untracked-tasks',
    text: 'the command had more tasks alive at once than can be followed, and some were not counted',
  },
  unseenTasks: {
    code: 'untracked-tasks',
    text: "the kernel skipped our program at the start of some task, so one of the command's may not have been counted",
  },
  overhead: (seconds: number, limit: string): Note => ({
    code: 'cut-short',
    text: `cut short ${at(seconds)}, when the probes cost more than ${limit} (--max-overhead)`,
  }),
  interrupted: (seconds: number): Note => ({
    code: 'interrupted',
    text: `not counted for a moment ${at(seconds)}, while hotter probes were taken out`,
  }),
  suspended: { code: 'suspended', text: 'nothing was counted while inlinetrace was suspended' },
  moduleUnloaded: (module: string): Note => ({
    code: 'cut-short',
    text: `cut short when the module ${module} was unloaded`,
  }),
  moduleLoaded: (module: string): Note => ({
    code: 'module-loaded',
    text: `the module ${module} was loaded during the run, and any copies in it are not counted`,
  }),
  probedLate: (module: string): Note => ({
    code: 'module-loaded',
    text: `the module ${module} was loaded during the run, and its copies were not counted until they had probes`,
  }),
  cpuOffline: (cpus: string): Note => ({ code: 'cut-short', text: `cut short on CPU ${cpus}, which went offline` }),
  cpuOnline: (cpus: string): Note => ({
    code: 'cpu-online',
    text: `CPU ${cpus} came online during the run, and has no hardware breakpoints`,
  }),
  livepatched: (host: string): Note => ({ code: 'cut-short', text: `cut short when a live patch replaced ${host}` }),
  disarmed: {
    code: 'cut-short',
    text: 'cut short when kprobes were switched off (debug/kprobes/enabled, kernel.ftrace_enabled)',
  },
} as const;

export const CAVEAT = {
  handover: {
    code: 'handover',
    text: 'the probe was replaced while it was being hit, which may have added or dropped one hit for each CPU',
  },
} as const;

export const REMARK = {
  /** `cause` is a refusal that the user can do something about. */
  breakpoints: (name: string, count: number, cause: Note | null = null): Note => ({
    code: 'breakpoints',
    text: `${name} is counted with ${plural(count, 'hardware breakpoint')} where kprobes are refused (--no-breakpoints turns this off)${cause === null ? '' : `; ${cause.text}`}`,
  }),
  noBreakpoints: (name: string, cause: string): Note => ({
    code: 'no-breakpoints',
    text: `hardware breakpoints cannot complete ${name}: ${cause}`,
  }),
  perSiteKprobes: {
    code: 'per-site-kprobes',
    text: 'tracefs cannot be used, so each probe is attached by itself, which is slower (mount -t tracefs none /sys/kernel/tracing)',
  },
  cut: (limit: string): Note => ({
    code: 'overhead',
    text: `the hottest probes were taken out to keep their cost under ${limit} (--max-overhead)`,
  }),
  groupsForgotten: {
    code: 'groups-forgotten',
    text: 'the hits of some small, idle groups were moved to no group, so one that came back shows too few (--max-groups)',
  },
  moduleFailed: (module: string, cause: string): Note => ({
    code: 'module-not-probed',
    text: `the module ${module} could not be probed: ${cause}`,
  }),
  departed: (task: string): Note => ({ code: 'target-exited', text: `the run ended because ${task} exited` }),
} as const;
