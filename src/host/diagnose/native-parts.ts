// Why the addon or the BPF program cannot be loaded. An installation goes through without them, on a machine that
// lacks a compiler or libbpf, so this is where the user learns what to install.

import { join, resolve } from 'node:path';
import { messageOf } from '../../base/error';
import { tryReadText } from '../files';
import { type Finding, problem } from './checks';

/** This file runs from dist/src/host/diagnose/. */
const PACKAGE_ROOT = resolve(__dirname, '../../../..');
const REBUILD = `node ${join(PACKAGE_ROOT, 'scripts/install.mjs')}`;

interface Distribution {
  readonly install: string;
  readonly addon: string;
  readonly library: string;
}

const DEBIAN: Distribution = { install: 'apt install', addon: 'g++ make python3 libbpf-dev', library: 'libbpf1' };
const RPM_ADDON = 'gcc-c++ make python3 libbpf-devel';
const OTHERS: readonly (readonly [RegExp, Distribution])[] = [
  [/\b(fedora|rhel)\b/, { install: 'dnf install', addon: RPM_ADDON, library: 'libbpf' }],
  [/suse\b/, { install: 'zypper install', addon: RPM_ADDON, library: 'libbpf1' }],
  [/\barch\b/, { install: 'pacman -S', addon: 'gcc make python libbpf', library: 'libbpf' }],
];

function distribution(): Distribution {
  const identities = (tryReadText('/etc/os-release') ?? '').match(/^ID(_LIKE)?=.*/gm)?.join(' ') ?? '';
  return OTHERS.find(([pattern]) => pattern.test(identities))?.[1] ?? DEBIAN;
}

/** `error` is what `require` threw. */
export function unloadableAddon(error: unknown): Finding {
  const { install, addon, library } = distribution();
  const [reason] = messageOf(error).split('\n');
  const finding = (text: string, remedy: string): Finding => problem('libbpf', 'unsupported', text, remedy);
  if (/libbpf\.so\S*: cannot open/.test(reason)) {
    return finding('`attach` needs libbpf, which is not installed.', `Run \`${install} ${library}\`.`);
  }
  const remedy = `Run \`${install} ${addon}\` (libbpf 1.0 or later), then \`${REBUILD}\`.`;
  if (reason.startsWith('Cannot find module')) {
    return finding('`attach` needs a native addon, which was not built when inlinetrace was installed.', remedy);
  }
  return finding(`The native addon that \`attach\` needs does not load here (${reason}).`, remedy);
}

/** A problem if the addon, and so the helper programs that are built with it, is not there. It loads nothing. */
export function unbuiltAddon(): Finding[] {
  try {
    require.resolve(join(PACKAGE_ROOT, 'dist/addon/inlinetrace.node'));
    return [];
  } catch (error) {
    return [unloadableAddon(error)];
  }
}

export function missingBpfProgram(): Finding {
  const { install, addon } = distribution();
  const remedy = `Run \`${install} clang ${addon}\`, then \`${REBUILD}\`.`;
  const text = '`attach` needs its BPF program, which was not built when inlinetrace was installed.';
  return problem('BPF program', 'unsupported', text, remedy);
}
