// Where distributions and kernel builds leave a vmlinux and modules with DWARF.

import { type Dirent, existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { tryReadText } from '../../host/files';
import type { Machine } from '../options';

function existing(machine: Machine, paths: readonly string[]): string[] {
  return paths.map((path) => join(machine.root, path)).filter((path) => existsSync(path));
}

export function debugKernels(machine: Machine, buildId: string): string[] {
  const { release } = machine;
  return existing(machine, [
    `usr/lib/debug/boot/vmlinux-${release}`, // Debian, Ubuntu
    `usr/lib/debug/lib/modules/${release}/vmlinux`, // Fedora, RHEL
    `usr/lib/debug/usr/lib/modules/${release}/vmlinux`,
    `usr/lib/debug/usr/lib/modules/${release}/vmlinux.debug`, // SUSE
    `usr/lib/debug/boot/vmlinux-${release}.debug`,
    `usr/lib/debug/.build-id/${buildId.slice(0, 2)}/${buildId.slice(2)}.debug`,
    `usr/lib/debug/vmlinux-${release}`,
    `boot/vmlinux-${release}`,
    `lib/modules/${release}/build/vmlinux`, // a kernel installed from its build tree
    `lib/modules/${release}/vmlinux`,
    `usr/src/linux-${release}/vmlinux`,
    'usr/src/linux/vmlinux',
  ]);
}

/** The kernels that may hold the code that a separate debug file leaves out. */
export function strippedKernels(machine: Machine): string[] {
  const { release } = machine;
  const stems = [`lib/modules/${release}/vmlinux`, `boot/vmlinux-${release}`];
  return existing(
    machine,
    stems.flatMap((stem) => ['', '.xz', '.zst', '.gz'].map((suffix) => stem + suffix)),
  );
}

/** The kernel's name for the module in a file: `snd-hda.ko.xz` holds `snd_hda`. */
export function moduleNameOfFile(path: string): string | null {
  return /^(.+)\.ko(?:\.(?:xz|zst|gz))?(?:\.debug)?$/.exec(basename(path))?.[1].replaceAll('-', '_') ?? null;
}

/** Links are not followed: `build` and `source` lead into whole source trees. */
function* filesBelow(folder: string): Iterable<string> {
  let entries: Dirent[];
  try {
    entries = readdirSync(folder, { withFileTypes: true });
  } catch {
    return;
  }
  for (const entry of entries) {
    if (entry.isDirectory()) yield* filesBelow(join(folder, entry.name));
    else yield join(folder, entry.name);
  }
}

function builtModules(tree: string): string[] {
  const lines = tryReadText(join(tree, 'modules.order'))?.split('\n') ?? [];
  return lines.map((line) => join(tree, line.replace(/\.o$/, '.ko')));
}

/** The installed file of each module, by name, as depmod recorded it. */
export function installedModules(machine: Machine, release = machine.release): Map<string, string> {
  const folder = join(machine.root, 'lib/modules', release);
  const files = tryReadText(join(folder, 'modules.dep'))?.match(/^[^:\n]+(?=:)/gm) ?? [];
  return new Map(files.map((file) => [moduleNameOfFile(file) ?? '', resolve(folder, file)]));
}

/** The files that may hold each module's DWARF, for the kernel of that release, whose vmlinux may be known. */
export function debugModules(machine: Machine, release: string, vmlinux: string | null): Map<string, string[]> {
  const beside = vmlinux === null ? [] : [dirname(resolve(vmlinux))];
  const folders = new Set([
    ...beside
      .flatMap((folder) => [
        join(folder, 'kernel'),
        join(folder, '../lib/modules', release),
        join(folder, 'lib/modules', release),
      ])
      .filter((folder) => folder.includes(`/modules/${release}`)),
    join(machine.root, 'usr/lib/debug/lib/modules', release),
    join(machine.root, 'usr/lib/debug/usr/lib/modules', release),
  ]);
  const paths = [
    ...[...beside, join(machine.root, 'lib/modules', release, 'build')].flatMap(builtModules),
    ...[...folders].flatMap((folder) => [...filesBelow(folder)]),
    // Unpacking every compressed module only to find it stripped would slow each start.
    ...[...installedModules(machine, release).values()].filter((path) => path.endsWith('.ko')),
  ];
  const candidates = new Map<string, string[]>();
  for (const path of paths) {
    const name = moduleNameOfFile(path);
    if (name !== null) candidates.set(name, [...(candidates.get(name) ?? []), path]);
  }
  return candidates;
}

/** The package that holds the running kernel's DWARF, by the conventions of the distribution. */
export function debugPackage(machine: Machine): string {
  const { release } = machine;
  const identity =
    tryReadText(join(machine.root, 'etc/os-release'))
      ?.match(/^ID(?:_LIKE)?=.*/gm)
      ?.join(' ') ?? '';
  if (identity.includes('ubuntu')) return `linux-image-${release}-dbgsym (from Ubuntu's ddebs archive)`;
  if (identity.includes('debian')) return `linux-image-${release}-dbg`;
  if (identity.includes('suse')) return `kernel-${release.split('-').at(-1)}-debuginfo`;
  if (/fedora|rhel|centos|amzn/.test(identity)) return `kernel-debuginfo-${release}`;
  return `the kernel's debug package (linux-image-${release}-dbg on Debian, kernel-debuginfo on Fedora)`;
}
