// Judging the host's facts. `doctor` prints every finding, and `attach` fails with the same words.

import type { ErrorCode } from '../../base/error';
import { plural } from '../../base/text';
import type { HostFacts, KernelOption } from './facts';

export type TargetKind = 'kernel' | 'program';

export interface Finding {
  readonly check: string;
  /** A problem stops `attach`. With a warning it runs, but less well. */
  readonly status: 'ok' | 'warning' | 'problem';
  /** One sentence. */
  readonly text: string;
  /** One sentence; null if there is nothing to do. */
  readonly remedy: string | null;
  /** For the error that a problem becomes. */
  readonly code?: ErrorCode;
}

export function ok(check: string, text: string): Finding {
  return { check, status: 'ok', text, remedy: null };
}

export function warning(check: string, text: string, remedy: string | null): Finding {
  return { check, status: 'warning', text, remedy };
}

export function problem(check: string, code: ErrorCode, text: string, remedy: string): Finding {
  return { check, status: 'problem', code, text, remedy };
}

export function checkPrivileges(facts: HostFacts): Finding {
  const check = 'privileges';
  const { capabilities } = facts;
  if (facts.inUserNamespace) {
    const text = 'This process is in a user namespace, as in a rootless container, where even root may not trace.';
    return problem(check, 'permission', text, 'Run it as root on the host, or in a privileged container.');
  }
  if (capabilities.has('CAP_SYS_ADMIN')) return ok(check, 'This process has the rights of root (CAP_SYS_ADMIN).');
  if (!capabilities.has('CAP_BPF') || !capabilities.has('CAP_PERFMON')) {
    const remedy = facts.inPidNamespace ? 'Run it with sudo, in a privileged container.' : 'Run it with sudo.';
    return problem(check, 'permission', 'Tracing needs root, or CAP_BPF, CAP_PERFMON and CAP_SYSLOG.', remedy);
  }
  // Levels above 2 are a patch of Debian's and Ubuntu's, and only some of their kernels accept CAP_PERFMON there.
  if ((facts.perfEventParanoid ?? 0) > 2) {
    const text = `With kernel.perf_event_paranoid=${facts.perfEventParanoid}, the kernel may refuse CAP_PERFMON.`;
    return warning(check, text, 'Run it with sudo, or run `sysctl kernel.perf_event_paranoid=2`.');
  }
  return ok(check, 'This process has CAP_BPF and CAP_PERFMON.');
}

export function checkLockdown(facts: HostFacts): Finding {
  const check = 'lockdown';
  if (facts.lockdown === 'confidentiality') {
    const text = 'The kernel is locked down in confidentiality mode, which forbids kprobes and reads of its memory.';
    const remedy = 'Boot with lockdown=integrity instead; the mode cannot be lowered on a running kernel.';
    return problem(check, 'permission', text, remedy);
  }
  if (facts.lockdown === 'integrity') {
    return ok(check, 'Integrity mode allows tracing, though only a signed carrier module can be loaded.');
  }
  return ok(check, facts.lockdown === 'none' ? 'The kernel is not locked down.' : 'The kernel reports no lockdown.');
}

const NEEDED_OPTIONS: Readonly<Record<TargetKind, readonly KernelOption[]>> = {
  kernel: ['CONFIG_BPF_SYSCALL', 'CONFIG_PERF_EVENTS', 'CONFIG_KALLSYMS', 'CONFIG_KPROBE_EVENTS'],
  program: ['CONFIG_BPF_SYSCALL', 'CONFIG_PERF_EVENTS', 'CONFIG_UPROBE_EVENTS'],
};

export function checkKernelOptions(facts: HostFacts, kind: TargetKind): Finding {
  const check = 'kernel options';
  if (facts.unmounted.length > 0) {
    const text = `Nothing is mounted at ${facts.unmounted.join(' or ')}, so the kernel cannot be examined.`;
    return problem(check, 'unsupported', text, 'Mount proc and sysfs, or leave the chroot.');
  }
  const missing = NEEDED_OPTIONS[kind].filter((option) => facts.missingOptions.includes(option));
  if (missing.length > 0) {
    const text = `The running kernel was built without ${missing.join(' and ')}.`;
    return problem(check, 'unsupported', text, "Boot a kernel that has kprobes and BPF, as every distribution's does.");
  }
  if (facts.missingOptions.includes('CONFIG_UPROBE_EVENTS')) {
    const text = 'The kernel has kprobes and BPF, but without CONFIG_UPROBE_EVENTS it cannot trace programs (-x).';
    return warning(check, text, null);
  }
  return ok(check, 'The kernel has BPF, perf events, kprobes and uprobes.');
}

/** For when /proc/kallsyms shows every address as 0. The rules are those of the kernel's kallsyms_show_value(). */
export function hiddenAddresses(facts: HostFacts): Finding {
  const check = 'kernel addresses';
  if ((facts.kptrRestrict ?? 0) >= 2) {
    const text = `kernel.kptr_restrict=${facts.kptrRestrict} hides the addresses in /proc/kallsyms even from root.`;
    return problem(check, 'permission', text, 'Run `sysctl kernel.kptr_restrict=1`, which shows them to root alone.');
  }
  const text = '/proc/kallsyms hides its addresses from this process.';
  if (facts.capabilities.has('CAP_SYSLOG') && !facts.inUserNamespace) {
    return problem(check, 'permission', text, 'Check whether a container or a security module masks the file.');
  }
  return problem(check, 'permission', text, 'Run it with sudo, or give it CAP_SYSLOG.');
}

export function checkArmed(facts: HostFacts): Finding {
  const check = 'kprobes armed';
  if (facts.kprobesArmed === false) {
    const text = 'All kprobes on this machine are disarmed, so every count would be 0.';
    return problem(check, 'kernel', text, 'Run `echo 1 > /sys/kernel/debug/kprobes/enabled`.');
  }
  if (facts.ftraceEnabled === false) {
    const text = "ftrace is switched off, so a kprobe at a function's entry would count 0.";
    return problem(check, 'kernel', text, 'Run `sysctl kernel.ftrace_enabled=1`.');
  }
  if (facts.kprobesArmed) return ok(check, 'Kprobes are armed.');
  return ok(check, 'Unknown, since debugfs cannot be read; `attach` fires a probe of its own to find out.');
}

const NAMED_FUNCTIONS = 5;

export function checkLivepatch(facts: HostFacts): Finding {
  const symbols = [...new Set(facts.livepatched.map(({ symbol }) => symbol))];
  if (symbols.length === 0) return ok('live patches', 'No function is live-patched.');
  const names = symbols.slice(0, NAMED_FUNCTIONS).join(', ') + (symbols.length > NAMED_FUNCTIONS ? ', …' : '');
  const text = `Live patches replace ${plural(symbols.length, 'function')} (${names}), whose sites no longer run.`;
  return warning('live patches', text, "Trace the patch's module as well, with metadata made from its .ko file.");
}

export function checkPidNamespace(facts: HostFacts): Finding {
  if (!facts.inPidNamespace) return ok('PID namespace', "Process ids are the host's.");
  const text = "This process is in a PID namespace: -p and -t take its ids, and counts cover the host's tasks too.";
  return warning('PID namespace', text, 'To select a process outside it, run inlinetrace on the host.');
}

/** `path` is where tracefs can be used, if anywhere. */
export function checkTracefs(path: string | null): Finding {
  if (path !== null) return ok('tracefs', `Mounted at ${path}.`);
  const text = 'tracefs is not mounted or not writable, so `attach` makes one kprobe a site, which is much slower.';
  return warning('tracefs', text, 'As root, run `mount -t tracefs tracefs /sys/kernel/tracing`.');
}
