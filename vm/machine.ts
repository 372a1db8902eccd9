// One running QEMU with its two file servers: starting them, pausing them and ending them.
// The guest has no disk and no network card. It sees the host's files over virtio-fs, since cloud kernels lack 9p.

import { type ChildProcess, spawn } from 'node:child_process';
import { chmodSync, closeSync, existsSync, mkdirSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { InlinetraceError } from '../src/base/error';
import { tryReadText } from '../src/host/files';
import { PROJECT_ROOT, realPath } from './cache';
import { compileShared } from './compile';
import { buildInitramfs } from './initramfs';
import { type BootableKernel, debianKernel, type Series } from './kernels';
import { needPackages } from './packages';
import { PLATFORMS, type PlatformName } from './platforms';
import { removeFolder, sharedFolder, temporaryFolder } from './shared-folder';
import { lastLines } from './tools';

export const VM_PACKAGES = ['qemu-system-x86', 'busybox-static', 'kmod', 'xz-utils', 'gcc', 'libc6-dev'];

const BOOT_SECONDS = 180;
const CONSOLE_LINES = 80;
const FILE_SERVERS = ['/usr/lib/qemu/virtiofsd', '/usr/libexec/virtiofsd'];

const KERNEL_ARGUMENTS = [
  'loglevel=5',
  // With QEMU's -no-reboot, an oops or a panic ends the machine.
  'oops=panic',
  'panic=-1',
  // Work that only costs time under emulation.
  'cryptomgr.notests',
  'init_on_alloc=0',
  'audit=0',
  'rcupdate.rcu_cpu_stall_timeout=120',
];

export interface BootOptions {
  /** By default `DEFAULT_SERIES`. */
  readonly kernel?: Series | BootableKernel;
  /** For Debian's kernel. Default x86-64. */
  readonly platform?: PlatformName;
  /** More kernel arguments. */
  readonly append?: string;
  /** More arguments for QEMU. */
  readonly emulatorArguments?: readonly string[];
  readonly cpus?: number;
  readonly memoryMegabytes?: number;
  /** Lets the guest read the kernel's debug files in the cache. By default it has only generated metadata to go on. */
  readonly debugFiles?: boolean;
  /** Folders under /tmp, /root or /run that the guest must see. It has its own copies of those three. */
  readonly hostFolders?: readonly string[];
  /** Only on request: /dev/kvm can exist and still hang the guest. */
  readonly kvm?: boolean;
}

/** What a process needs to know to use a machine, whichever process started it. */
export interface MachineDescription {
  readonly kernel: BootableKernel;
  readonly directory: string;
}

/** An error that carries the end of the guest's console log, and whatever QEMU and the file servers printed. */
export function machineFailure(directory: string, problem: string): InlinetraceError {
  const log = (name: string): string => (tryReadText(join(directory, name)) ?? '').replaceAll('\r', '');
  const host = lastLines(log('host.log'));
  const guest = lastLines(log('console.log'), CONSOLE_LINES) || '(empty)';
  return new InlinetraceError('kernel', `${problem}\nConsole log:\n${guest}${host && `\nQEMU:\n${host}`}`);
}

/** Listens at once, and resolves with the first connection. */
function acceptOne(path: string): Promise<Socket> {
  return new Promise((accept, reject) => {
    const server = createServer((socket) => {
      server.close();
      // A lost connection shows as 'close', which is what its users watch.
      accept(socket.on('error', () => {}).unref());
    });
    server.on('error', reject).listen(path).unref();
  });
}

function qemuArguments(directory: string, kernel: BootableKernel, options: BootOptions): string[] {
  const memory = `${options.memoryMegabytes ?? 2048}M`;
  const socket = (name: string): string[] => ['-chardev', `socket,id=${name},path=${join(directory, name)}.socket`];
  const { board, cpu, kernelArguments } = PLATFORMS[kernel.platform];
  const kvm = kernel.platform === 'x86-64' && (options.kvm ?? process.env.INLINETRACE_VM_KVM === '1');
  return [
    ['-nodefaults', '-no-user-config', '-no-reboot', '-display', 'none'],
    // With a thread for each CPU, the guest panics in int3 while it patches its own text.
    kvm ? ['-accel', 'kvm', '-cpu', 'host'] : ['-accel', 'tcg,thread=single', '-cpu', cpu],
    ['-smp', String(options.cpus ?? 2), '-m', memory],
    ['-object', `memory-backend-memfd,id=memory,size=${memory},share=on`, '-machine', `${board},memory-backend=memory`],
    ['-kernel', kernel.image, '-initrd', join(directory, 'initramfs')],
    ['-append', [...kernelArguments, ...KERNEL_ARGUMENTS, options.append ?? ''].join(' ')],
    ['-serial', `file:${join(directory, 'console.log')}`],
    ['host', 'shared'].flatMap((tag) => [...socket(tag), '-device', `vhost-user-fs-pci,chardev=${tag},tag=${tag}`]),
    ['-device', 'virtio-serial-pci,max_ports=2'],
    [...socket('terminal'), '-device', 'virtconsole,chardev=terminal,nr=0'],
    [...socket('channel'), '-device', 'virtserialport,chardev=channel,nr=1'],
    [...socket('monitor'), '-mon', 'chardev=monitor'],
    options.emulatorArguments ?? [],
  ].flat();
}

function fileServerCommand(socket: string, source: string, caching: string): string[] {
  const program = FILE_SERVERS.find((path) => existsSync(path)) ?? 'virtiofsd';
  const command = [program, `--socket-path=${socket}`, '-o', `source=${source},${caching},log_level=err`];
  if (process.getuid?.() === 0) return [...command, '-o', 'sandbox=chroot'];
  // It insists on being root and on a lock file in /run. A user namespace gives it both.
  const script = 'mount -t tmpfs tmpfs /run && exec "$@" -o sandbox=chroot --rlimit-nofile="$(ulimit -Hn)"';
  const preload = `LD_PRELOAD=${compileShared(join(PROJECT_ROOT, 'vm/allow-noatime.c'))}`;
  return ['unshare', '--map-root-user', '--mount', 'sh', '-c', script, 'sh', 'env', preload, ...command];
}

/** virtiofsd makes one for its socket before it listens, and never removes it. No other will use that socket. */
function removeLockFile(socket: string): void {
  if (process.getuid?.() === 0) rmSync(`/run/virtiofsd/${socket.replaceAll('/', '.')}.pid`, { force: true });
}

export class VirtualMachine implements MachineDescription {
  /** The line to the guest's agent. */
  channel!: Socket;
  /** The guest's /dev/hvc0. */
  terminal!: Socket;
  private monitor!: Socket;
  private readonly children: ChildProcess[] = [];
  private readonly exits: Promise<void>[] = [];
  readonly directory: string = temporaryFolder('vm');

  private constructor(readonly kernel: BootableKernel) {}

  /** Resolves once the guest takes commands. */
  static async start(options: BootOptions = {}): Promise<VirtualMachine> {
    const kernel = typeof options.kernel === 'object' ? options.kernel : debianKernel(options.kernel, options.platform);
    needPackages([...VM_PACKAGES, PLATFORMS[kernel.platform].qemuPackage]);
    const machine = new VirtualMachine(kernel);
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<string>((expire) => {
      timer = setTimeout(expire, BOOT_SECONDS * 1000, `The guest did not boot within ${BOOT_SECONDS} s.`);
    });
    try {
      const problem = await Promise.race([machine.boot(options), late]);
      if (problem !== null) throw machineFailure(machine.directory, problem);
      return machine;
    } catch (error) {
      await machine.stop();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Resolves with what went wrong, or with null. */
  private async boot(options: BootOptions): Promise<string | null> {
    const { directory, kernel } = this;
    const [jobs, scratch] = [join(directory, 'jobs'), join(directory, 'scratch')];
    for (const folder of [jobs, scratch]) mkdirSync(folder);
    // The guest's unprivileged users need these two. The sockets are reachable by their owner alone.
    chmodSync(directory, 0o755);
    chmodSync(scratch, 0o1777);
    const shared = sharedFolder();
    const hostFolders = (options.hostFolders ?? []).map(realPath);
    const layout = { kernel, shared, jobs, hostFolders, debugFiles: options.debugFiles ?? false };
    writeFileSync(join(directory, 'initramfs'), buildInitramfs(layout));

    const socket = (name: string): string => join(directory, `${name}.socket`);
    // The host's programs do not change during a boot, so the guest may keep them. Shared files do.
    this.launch(fileServerCommand(socket('host'), '/', 'cache=always'));
    this.launch(fileServerCommand(socket('shared'), shared, 'cache=auto,timeout=0'));
    while (!existsSync(socket('host')) || !existsSync(socket('shared'))) {
      if (!this.running) return 'virtiofsd did not start. It needs root, or unprivileged user namespaces.';
      await sleep(5);
    }
    for (const tag of ['host', 'shared']) removeLockFile(socket(tag));
    const connections = Promise.all(['channel', 'terminal', 'monitor'].map((name) => acceptOne(socket(name))));
    const ended = this.launch([PLATFORMS[kernel.platform].qemu, ...qemuArguments(directory, kernel, options)]);
    const ready = connections.then((sockets) => {
      [this.channel, this.terminal, this.monitor] = sockets;
      this.monitor.resume();
      return new Promise<null>((greeted) => this.channel.once('data', () => greeted(null)));
    });
    return Promise.race([ready, ended.then(() => 'The guest stopped while it was booting.')]);
  }

  /** Resolves when the program exits. It dies with this process, however that ends. */
  private launch(command: readonly string[]): Promise<void> {
    const log = openSync(join(this.directory, 'host.log'), 'a');
    // Detached, so that Ctrl-C reaches this process alone, which can pass it on to the guest's command.
    const child = spawn('setpriv', ['--pdeathsig', 'KILL', ...command], {
      stdio: ['ignore', log, log],
      detached: true,
    });
    closeSync(log);
    child.unref();
    const exit = new Promise<void>((exited) => child.on('exit', () => exited()).on('error', () => exited()));
    this.children.push(child);
    this.exits.push(exit);
    return exit;
  }

  get running(): boolean {
    return this.children.every((child) => child.exitCode === null && child.signalCode === null);
  }

  /** A paused guest uses no CPU, and its clocks stand still. */
  setPaused(paused: boolean): void {
    this.monitor.write(paused ? 'stop\n' : 'cont\n');
  }

  async stop(): Promise<void> {
    for (const child of this.children) {
      child.ref();
      child.kill('SIGKILL');
    }
    await Promise.all(this.exits);
    removeFolder(this.directory);
  }
}
