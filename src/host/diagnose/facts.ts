// What /proc and /sys say about whether this process can trace. Reading changes nothing and needs no root.
// Features are detected by the files they create, since distributions backport and a config file may be absent.

import { existsSync, readdirSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { tryReadText } from '../files';

/** Bit numbers from linux/capability.h. */
const CAPABILITY_BITS = { CAP_SYS_ADMIN: 21n, CAP_SYSLOG: 34n, CAP_PERFMON: 38n, CAP_BPF: 39n } as const;
export type Capability = keyof typeof CAPABILITY_BITS;

/** A file that exists only if the kernel was built with the option. */
const OPTION_FILES = {
  CONFIG_BPF_SYSCALL: 'proc/sys/kernel/unprivileged_bpf_disabled',
  CONFIG_PERF_EVENTS: 'proc/sys/kernel/perf_event_paranoid',
  CONFIG_KALLSYMS: 'proc/kallsyms',
  CONFIG_KPROBE_EVENTS: 'sys/bus/event_source/devices/kprobe',
  CONFIG_UPROBE_EVENTS: 'sys/bus/event_source/devices/uprobe',
} as const;
export type KernelOption = keyof typeof OPTION_FILES;

/** The first PID namespace has a fixed inode number (PROC_PID_INIT_INO). */
const FIRST_PID_NAMESPACE = 'pid:[4026531836]';

export type Lockdown = 'none' | 'integrity' | 'confidentiality';

export interface LivepatchedFunction {
  readonly patch: string;
  /** `vmlinux`, or a module's name. */
  readonly module: string;
  readonly symbol: string;
}

export interface HostFacts {
  readonly release: string;
  /** Those of /proc and /sys that are not mounted. Without them the other facts mean little. */
  readonly unmounted: readonly string[];
  readonly capabilities: ReadonlySet<Capability>;
  /** Capabilities held in a user namespace do not count for tracing. */
  readonly inUserNamespace: boolean;
  readonly inPidNamespace: boolean;
  readonly underSeccomp: boolean;
  /** Null if the kernel does not say: it has no such module, or securityfs is not mounted. */
  readonly lockdown: Lockdown | null;
  readonly missingOptions: readonly KernelOption[];
  readonly kptrRestrict: number | null;
  readonly perfEventParanoid: number | null;
  /** Null if debugfs cannot be read. */
  readonly kprobesArmed: boolean | null;
  /** Null if the kernel has no ftrace. */
  readonly ftraceEnabled: boolean | null;
  readonly livepatched: readonly LivepatchedFunction[];
}

function folders(path: string): string[] {
  try {
    const entries = readdirSync(path, { withFileTypes: true });
    return entries.filter((entry) => entry.isDirectory()).map((entry) => entry.name);
  } catch {
    return [];
  }
}

/** The functions whose code a live patch has replaced, so that probes in the original never fire. */
export function livepatchedFunctions(root = '/'): LivepatchedFunction[] {
  const patches = join(root, 'sys/kernel/livepatch');
  const isSet = (patch: string, flag: string): boolean => tryReadText(join(patches, patch, flag)) === '1\n';
  return folders(patches)
    .filter((patch) => isSet(patch, 'enabled') || isSet(patch, 'transition'))
    .flatMap((patch) =>
      folders(join(patches, patch)).flatMap((module) =>
        // A function's folder is "NAME,N", where N tells symbols of one name apart.
        folders(join(patches, patch, module)).map((name) => ({ patch, module, symbol: name.replace(/,\d+$/, '') })),
      ),
    );
}

function linkTarget(path: string): string | null {
  try {
    return readlinkSync(path);
  } catch {
    return null;
  }
}

export function readHostFacts(root = '/'): HostFacts {
  const text = (path: string): string | null => tryReadText(join(root, path))?.trim() ?? null;
  const has = (path: string): boolean => existsSync(join(root, path));
  const number = (path: string): number | null => (text(path) === null ? null : Number(text(path)));
  const flag = (path: string): boolean | null => (text(path) === null ? null : text(path) !== '0');

  const status = text('proc/self/status') ?? '';
  const effective = BigInt(`0x${/^CapEff:\s*([0-9a-f]+)$/m.exec(status)?.[1] ?? 0}`);
  const capabilities = Object.keys(CAPABILITY_BITS) as Capability[];
  const lockdown =
    /\[(none|integrity|confidentiality)\]/.exec(text('sys/kernel/security/lockdown') ?? '') ??
    /(?:^| )lockdown=(integrity|confidentiality)(?: |$)/.exec(text('proc/cmdline') ?? '');
  return {
    release: text('proc/sys/kernel/osrelease') ?? 'unknown',
    unmounted: [...(status === '' ? ['/proc'] : []), ...(has('sys/kernel') ? [] : ['/sys'])],
    capabilities: new Set(capabilities.filter((name) => (effective >> CAPABILITY_BITS[name]) & 1n)),
    inUserNamespace: !/^0\s+0\s+4294967295$/.test(text('proc/self/uid_map') ?? '0 0 4294967295'),
    inPidNamespace: (linkTarget(join(root, 'proc/self/ns/pid')) ?? FIRST_PID_NAMESPACE) !== FIRST_PID_NAMESPACE,
    underSeccomp: /^Seccomp:\s*[12]$/m.test(status),
    lockdown: (lockdown?.[1] as Lockdown | undefined) ?? null,
    missingOptions: (Object.keys(OPTION_FILES) as KernelOption[]).filter((option) => !has(OPTION_FILES[option])),
    kptrRestrict: number('proc/sys/kernel/kptr_restrict'),
    perfEventParanoid: number(OPTION_FILES.CONFIG_PERF_EVENTS),
    kprobesArmed: flag('sys/kernel/debug/kprobes/enabled'),
    ftraceEnabled: flag('proc/sys/kernel/ftrace_enabled'),
    livepatched: livepatchedFunctions(root),
  };
}
