// What `doctor` reports: every check that a run makes before it starts, and some that only slow it down.
// It loads BPF programs to see whether the kernel takes them, but it probes nothing and generates nothing.

import { existsSync } from 'node:fs';
import { InlinetraceError } from '../base/error';
import { plural } from '../base/text';
import { openCatalog } from '../catalog/catalog';
import { locateKernel } from '../catalog/kernel/discover';
import { shownUrl } from '../catalog/store/urls';
import { HOST_ARCHITECTURE } from '../host/architecture';
import {
  checkArmed,
  checkKernelOptions,
  checkLivepatch,
  checkLockdown,
  checkPidNamespace,
  checkPrivileges,
  checkTracefs,
  type Finding,
  hiddenAddresses,
  ok,
  problem,
  warning,
} from '../host/diagnose/checks';
import { type HostFacts, readHostFacts } from '../host/diagnose/facts';
import { missingBpfProgram } from '../host/diagnose/native-parts';
import { findKernelSymbols } from '../host/kallsyms';
import { runningKernel } from '../host/kernel';
import { findTracefs } from '../host/tracefs';
import { addon, COUNTING_OBJECT_PATH } from '../trace/addon';
import { checkFeatures } from '../trace/features';
import { tryCounting } from '../trace/trial';
import { generator } from './generator';
import type { SourceRequest } from './request';

const NAMED_MODULES = 8;

/** Runs a check that reports a problem by throwing the error that `attach` would. */
async function attempt(check: string, examine: () => Finding[] | Promise<Finding[]>): Promise<Finding[]> {
  try {
    return await examine();
  } catch (error) {
    if (!(error instanceof InlinetraceError)) throw error;
    const [, text, remedy] = /^(.*?\.)\s+([A-Z].*)$/s.exec(error.message) ?? [null, error.message, null];
    return [{ check, status: 'problem', text, remedy }];
  }
}

function checkArchitecture(facts: HostFacts): Finding {
  if (HOST_ARCHITECTURE !== null) return ok('kernel', `Linux ${facts.release}.`);
  const text = `\`attach\` works on x86-64 and arm64 only, and this machine is ${process.arch}.`;
  return problem('kernel', 'unsupported', text, '`btfgen`, `list` and `report` work here.');
}

function checkAddresses(facts: HostFacts): Finding[] {
  if (facts.missingOptions.includes('CONFIG_KALLSYMS')) return [];
  if (!findKernelSymbols(['_text']).get('_text')) return [hiddenAddresses(facts)];
  return [ok('kernel addresses', `/proc/kallsyms shows them (kernel.kptr_restrict=${facts.kptrRestrict}).`)];
}

function checkNativeParts(): Finding[] {
  const library = ok('libbpf', `The addon loads, with libbpf ${addon().libbpfVersion}.`);
  return existsSync(COUNTING_OBJECT_PATH) ? [library] : [library, missingBpfProgram()];
}

function checkAbilities(): Finding[] {
  tryCounting();
  return [ok('counting', 'The kernel takes the BPF programs that count hits.'), ...checkFeatures()];
}

async function checkMetadata({ btf, allowHttp }: SourceRequest): Promise<Finding[]> {
  const check = 'metadata';
  const { finding, notes } = btf === undefined ? locateKernel({ allowHttp, generator }) : { finding: null, notes: [] };
  const passedOver = notes.map(({ text }) => warning(check, text, null));
  if (finding?.source === 'dwarf') {
    return [ok(check, `The first run will generate it from ${finding.place}.`), ...passedOver];
  }
  if (finding?.source === 'debuginfod' || finding?.source === 'store') {
    const text = `None is here, so the first run will ask ${finding.place} for ${finding.source === 'store' ? 'it' : "the kernel's DWARF"}.`;
    return [warning(check, text, null), ...passedOver];
  }

  // What is named is never generated, and a store can be checked only by asking it.
  const images = await openCatalog({ btf, allowHttp, generator, readyOnly: btf === undefined });
  const [{ info, limits }] = images.searched();
  const place = finding?.place ?? (btf?.includes('://') && URL.canParse(btf) ? shownUrl(new URL(btf)) : btf);
  const running = runningKernel();
  if (info.buildId !== null && running.buildId !== null && info.buildId !== running.buildId) {
    const text = `${place} is for the build ${info.buildId}, and the running kernel is ${running.buildId}.`;
    return [problem(check, 'mismatch', text, `Run btfgen on the vmlinux of ${running.release}.`)];
  }
  const findings = [ok(check, `Found in ${place}.`), ...limits.map(({ text }) => warning(check, text, null))];
  const uncovered = images.uncovered();
  if (uncovered.length > 0) {
    const names = uncovered.slice(0, NAMED_MODULES).join(', ') + (uncovered.length > NAMED_MODULES ? ', …' : '');
    const text = `Sites in ${plural(uncovered.length, 'loaded module')} cannot be counted (${names}).`;
    findings.push(warning('module metadata', text, 'Give btfgen their .ko files, with DWARF, after vmlinux.'));
  }
  return [...findings, ...passedOver];
}

export async function examineMachine(source: SourceRequest): Promise<Finding[]> {
  const facts = readHostFacts();
  const options = checkKernelOptions(facts, 'kernel');
  if (facts.unmounted.length > 0) return [options];
  const privileges = checkPrivileges(facts);
  // Without the rights, these two would only repeat that, and might hide what root would be told.
  const asRoot = privileges.status !== 'problem';
  const lockdown = checkLockdown(facts);
  const canProbe = asRoot && options.status !== 'problem' && lockdown.status !== 'problem';
  const native = await attempt('libbpf', checkNativeParts);
  const canLoad = canProbe && native.every(({ status }) => status === 'ok');
  return [
    checkArchitecture(facts),
    privileges,
    lockdown,
    options,
    ...(asRoot || (facts.kptrRestrict ?? 0) >= 2 ? await attempt('kernel addresses', () => checkAddresses(facts)) : []),
    ...(canProbe ? [checkTracefs(findTracefs()), checkArmed(facts)] : []),
    checkLivepatch(facts),
    checkPidNamespace(facts),
    ...native,
    ...(canLoad ? await attempt('counting', checkAbilities) : []),
    ...(await attempt('metadata', () => checkMetadata(source))),
  ];
}
