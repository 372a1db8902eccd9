// The guest's initramfs: busybox, the init script, the agent, the drivers that reach the host, and one boot's settings.

import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { InlinetraceError } from '../src/base/error';
import { arm64Root } from './arm64-root';
import { CACHE_ROOT, cached, digest, PROJECT_ROOT } from './cache';
import { compileStatic } from './compile';
import type { BootableKernel, DebianKernel } from './kernels';
import { quote, runTool } from './tools';

const GUEST_SOURCES = join(PROJECT_ROOT, 'vm/guest');
const BOOT_DRIVERS = ['virtio_pci', 'virtio_console', 'virtiofs', 'overlay'];
const DECOMPRESSORS: Readonly<Record<string, string>> = { xz: 'xz', zst: 'zstd', gz: 'gzip' };
const DIRECTORY = 0o040755;
const PROGRAM = 0o100755;

export interface GuestLayout {
  readonly kernel: BootableKernel & Partial<Pick<DebianKernel, 'config' | 'debugRoot'>>;
  /** Writable from both sides. */
  readonly shared: string;
  readonly jobs: string;
  /** Folders to keep in sight although they lie under one that the guest replaces, such as /tmp. */
  readonly hostFolders: readonly string[];
  readonly debugFiles: boolean;
}

/** One member of a "newc" cpio archive (Documentation/driver-api/early-userspace/buffer-format.rst). */
function cpioMember(name: string, mode: number, contents: Buffer | string = ''): Buffer {
  const data = Buffer.from(contents);
  const fields = [0, mode, 0, 0, 1, 0, data.length, 0, 0, 0, 0, name.length + 1, 0];
  const header = Buffer.from(`070701${fields.map((field) => field.toString(16).padStart(8, '0')).join('')}${name}\0`);
  return Buffer.concat([header, Buffer.alloc(-header.length & 3), data, Buffer.alloc(-data.length & 3)]);
}

/** The files of the drivers that are not built in, each after those it depends on. */
function driverFiles(modules: string): string[] {
  const lines = readFileSync(join(modules, 'modules.dep'), 'utf8').split('\n');
  const files = BOOT_DRIVERS.flatMap((driver) => {
    const line = lines.find((each) => basename(each.split(':')[0]).startsWith(`${driver}.ko`));
    return line === undefined
      ? []
      : line
          .split(/:? +|:$/)
          .filter(Boolean)
          .reverse();
  });
  return [...new Set(files)].map((file) => join(modules, file));
}

/** Decompressing here is many times quicker than under emulation. */
function readDriver(file: string): Buffer {
  const decompressor = DECOMPRESSORS[file.slice(file.lastIndexOf('.') + 1)];
  if (decompressor === undefined) return readFileSync(file);
  const directory = cached(`drivers/${digest(readFileSync(file))}`, (output) => {
    runTool('sh', ['-c', `${decompressor} -dc "$0" > "$1"`, file, join(output, 'driver.ko')]);
  });
  return readFileSync(join(directory, 'driver.ko'));
}

/** Where the guest's programs come from. */
interface Userland {
  /** On the host; empty for the host's own. */
  readonly root: string;
  /** In the guest. */
  readonly node: string;
  /** The folder on the host whose `addon` and `bpf` stand in for those of dist/; empty for none. */
  readonly native: string;
}

function userlandFor({ platform }: BootableKernel): Userland {
  if (platform === 'x86-64') return { root: '', node: process.execPath, native: '' };
  runTool(process.execPath, [join(PROJECT_ROOT, 'scripts/build-arm64.mjs')]);
  return { root: arm64Root(), node: '/usr/bin/node', native: join(PROJECT_ROOT, 'dist/arm64') };
}

function settings(layout: GuestLayout, { root, node, native }: Userland): string {
  const { kernel } = layout;
  const nodeFolder = dirname(node);
  const folders = [PROJECT_ROOT, realpathSync(join(PROJECT_ROOT, 'node_modules')), CACHE_ROOT, ...layout.hostFolders];
  const absent = layout.hostFolders.find((folder) => !existsSync(folder));
  if (absent !== undefined) throw new InlinetraceError('not-found', `Cannot share ${absent}: there is no such folder.`);
  if (!nodeFolder.startsWith('/usr/')) folders.push(dirname(nodeFolder));
  const values = {
    root,
    native,
    project: PROJECT_ROOT,
    release: kernel.release,
    modules: kernel.modules === null ? '' : realpathSync(kernel.modules),
    config: kernel.config ?? '',
    hidden: layout.debugFiles ? '' : (kernel.debugRoot ?? ''),
    shared: layout.shared,
    jobs: layout.jobs,
    host_node: process.execPath,
    node_folder: nodeFolder,
    // Sorted, so that a folder is mounted before those inside it.
    host_folders: [...new Set(folders)].sort().map(quote).join(' '),
  };
  return Object.entries(values)
    .map(([name, value]) => `${name}=${quote(value)}\n`)
    .join('');
}

export function buildInitramfs(layout: GuestLayout): Buffer {
  const drivers = layout.kernel.modules === null ? [] : driverFiles(layout.kernel.modules);
  const userland = userlandFor(layout.kernel);
  const agent = compileStatic(join(GUEST_SOURCES, 'agent.c'), { flags: ['-s'], platform: layout.kernel.platform });
  const commands = ['btfgen', 'inlinetrace'].map((name) => {
    const script = join(PROJECT_ROOT, 'dist/cli', `${name}.js`);
    return cpioMember(`commands/${name}`, PROGRAM, `#!/bin/sh\nexec ${quote(userland.node)} ${quote(script)} "$@"\n`);
  });
  return Buffer.concat([
    ...['bin', 'modules', 'commands'].map((name) => cpioMember(name, DIRECTORY)),
    cpioMember('bin/busybox', PROGRAM, readFileSync(`${userland.root}/bin/busybox`)),
    cpioMember('init', PROGRAM, readFileSync(join(GUEST_SOURCES, 'init.sh'))),
    cpioMember('agent', PROGRAM, readFileSync(agent)),
    cpioMember('settings', PROGRAM, settings(layout, userland)),
    ...drivers.map((file, index) => cpioMember(`modules/${100 + index}.ko`, PROGRAM, readDriver(file))),
    ...commands,
    cpioMember('TRAILER!!!', 0),
  ]);
}
