// The diagnoses as errors, for `attach`: before it starts, and when the kernel has refused something with a bare errno.

import { existsSync } from 'node:fs';
import { errnoOf, InlinetraceError, messageOf } from '../../base/error';
import {
  checkArmed,
  checkKernelOptions,
  checkLockdown,
  checkPrivileges,
  type Finding,
  hiddenAddresses,
  type TargetKind,
} from './checks';
import { type HostFacts, readHostFacts } from './facts';
import { missingBpfProgram, unbuiltAddon, unloadableAddon } from './native-parts';

const DOCTOR = '`inlinetrace doctor` checks what tracing needs.';

function errorOf({ code, text, remedy }: Finding): InlinetraceError {
  return new InlinetraceError(code ?? 'kernel', remedy === null ? text : `${text} ${remedy}`);
}

/** Throws if this process certainly cannot trace that kind of target. */
export function preflight(kind: TargetKind, facts: HostFacts = readHostFacts()): void {
  // Without /proc the privileges are unknown, and the missing mount is the thing to report.
  const findings = [...(facts.unmounted.length > 0 ? [] : [checkPrivileges(facts)]), checkKernelOptions(facts, kind)];
  if (kind === 'kernel') findings.push(checkLockdown(facts), checkArmed(facts));
  const found = [...unbuiltAddon(), ...findings].find(({ status }) => status === 'problem');
  if (found !== undefined) throw errorOf(found);
}

/** For when `_text` is missing from /proc/kallsyms or reads as 0. */
export function hiddenKallsymsError(facts: HostFacts = readHostFacts()): InlinetraceError {
  return errorOf(hiddenAddresses(facts));
}

/** For when a probe on code that certainly ran did not fire. */
export function silentProbeError(facts: HostFacts = readHostFacts()): InlinetraceError {
  const armed = checkArmed(facts);
  if (armed.status === 'problem') return errorOf(armed);
  return new InlinetraceError(
    'kernel',
    'A test probe did not fire, so no count could be trusted. Kprobes are probably disarmed: ' +
      'mount debugfs and run `echo 1 > /sys/kernel/debug/kprobes/enabled`.',
  );
}

/** For what `require` threw for the addon. */
export function addonProblem(error: unknown): InlinetraceError {
  return errorOf(unloadableAddon(error));
}

export function requireBpfProgram(path: string): void {
  if (!existsSync(path)) throw errorOf(missingBpfProgram());
}

/** The last thing that libbpf or the verifier said, leaving out the statistics and libbpf's own closing lines. */
function lastWords(error: unknown): string | null {
  const log = error instanceof Error && 'log' in error && typeof error.log === 'string' ? error.log : '';
  const lines = log.split('\n').filter((line) => !/^(processed \d|-- |libbpf: .*failed to load|\s*$)/.test(line));
  return lines.at(-1) ?? null;
}

function remedyFor(errno: string | null, facts: HostFacts): string {
  if (errno === 'EMFILE' || errno === 'ENFILE') return 'Raise the limit on open files, or select fewer sites.';
  if (errno === 'ENODEV') return 'ftrace may have shut itself down after an error: if `dmesg` says so, reboot.';
  if (errno === 'ENOMEM' || errno === 'E2BIG') return 'Select fewer sites, or free some memory.';
  if (errno === 'EPERM' || errno === 'EACCES' || errno === 'ENOSYS') {
    const privileges = checkPrivileges(facts);
    if (privileges.status !== 'ok') return `${privileges.text} ${privileges.remedy}`;
    if (!facts.capabilities.has('CAP_SYS_ADMIN')) return 'This kernel wants CAP_SYS_ADMIN for it: run it with sudo.';
    if (facts.underSeccomp) return 'A seccomp filter is in force: run it on the host, or in a privileged container.';
  }
  if (errno === 'EPERM' || errno === 'EACCES') {
    return 'Kernel lockdown, SELinux or AppArmor may forbid it: `dmesg` and the audit log say which.';
  }
  return DOCTOR;
}

/** Turns a failed system call into cause and remedy. `doing` reads like "load the BPF program". */
export function explainFailure(error: unknown, doing: string, facts: HostFacts = readHostFacts()): InlinetraceError {
  if (error instanceof InlinetraceError) return error;
  const errno = errnoOf(error);
  const denied = errno === 'EPERM' || errno === 'EACCES';
  // Under lockdown the verifier calls a forbidden helper unknown, which is EINVAL.
  const lockdown = checkLockdown(facts);
  if (lockdown.status === 'problem' && (denied || errno === 'EINVAL')) return errorOf(lockdown);
  const words = lastWords(error);
  const cause = `${messageOf(error).replace(/\.$/, '')}${words === null ? '' : ` (${words})`}`;
  return new InlinetraceError(
    denied ? 'permission' : 'kernel',
    `Cannot ${doing}: ${cause}. ${remedyFor(errno, facts)}`,
  );
}
