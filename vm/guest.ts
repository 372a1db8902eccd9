// Running commands in a booted guest: the host's side of the protocol in guest/agent.c.
// Only a wait keeps this process alive, so a guest that is left running never makes a test hang.

import { readFileSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { InlinetraceError } from '../src/base/error';
import type { BootableKernel } from './kernels';
import { type BootOptions, type MachineDescription, machineFailure, VirtualMachine } from './machine';
import { lastLines, quote } from './tools';

const DEFAULT_TIMEOUT_SECONDS = 300;
const POLL_MILLISECONDS = 20;

/** Text for bash, or a program and its arguments. */
export type Command = string | readonly string[];

export interface RunOptions {
  /** Default 300; Infinity for none. */
  readonly timeoutSeconds?: number;
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
  /** A name or number, such as `nobody`. Default root. */
  readonly user?: string | number;
  readonly input?: string | Uint8Array;
}

export interface CommandResult {
  readonly stdout: string;
  readonly stderr: string;
  /** 128 + the signal's number, if one ended the command. */
  readonly status: number;
}

export interface GuestProcess {
  /** In the guest. It also leads a process group. */
  readonly pid: number;
  /** The timeout runs from when this is first read. */
  readonly result: Promise<CommandResult>;
  /** The host files that receive its output. */
  readonly files: { readonly stdout: string; readonly stderr: string };
  /** `signal` is a name such as `INT`. */
  kill(signal?: string, options?: { readonly group?: boolean }): void;
  /** Waits until stdout or stderr matches, and throws if the command ends first. */
  waitForOutput(pattern: RegExp): Promise<RegExpExecArray>;
}

function commandWords(command: Command, options: RunOptions): string[] {
  const words = typeof command === 'string' ? ['bash', '-c', command] : command.map(String);
  const { user, cwd, env } = options;
  if (user !== undefined) words.unshift('setpriv', `--reuid=${user}`, '--regid=65534', '--clear-groups');
  if (cwd === undefined && env === undefined) return words;
  const variables = Object.entries(env ?? {}).map(([name, value]) => `${name}=${value}`);
  return ['env', ...(cwd === undefined ? [] : ['-C', cwd]), ...variables, ...words];
}

function describe(command: Command): string {
  return `\`${typeof command === 'string' ? command : command.map(String).map(quote).join(' ')}\``;
}

let jobCount = 0;

export class Guest {
  readonly kernel: BootableKernel;
  /** Writable from both sides, at the same path. */
  readonly scratch: string;
  private readonly directory: string;
  /** By "JOB EVENT". A waiter gets null when the guest has gone. */
  private readonly waiters = new Map<string, (value: number | null) => void>();
  private gone = false;

  constructor(
    machine: MachineDescription,
    private readonly channel: Duplex,
    /** Ends the machine or, if it is shared, this process's use of it. */
    readonly close: () => Promise<void>,
  ) {
    this.kernel = machine.kernel;
    this.directory = machine.directory;
    this.scratch = join(machine.directory, 'scratch');
    const lines = createInterface({ input: channel });
    lines.on('error', () => {});
    lines.on('line', (line) => {
      const [job, event, value] = line.split(' ');
      this.waiters.get(`${job} ${event}`)?.(Number(value));
      this.waiters.delete(`${job} ${event}`);
    });
    channel.on('close', () => {
      this.gone = true;
      for (const waiter of this.waiters.values()) waiter(null);
    });
  }

  /** False once the guest has stopped or has been closed. */
  get usable(): boolean {
    return !this.gone && !this.channel.destroyed;
  }

  async run(command: Command, options: RunOptions = {}): Promise<CommandResult> {
    return (await this.start(command, options)).result;
  }

  /** Returns the command's stdout, and throws unless its status is 0. */
  async check(command: Command, options: RunOptions = {}): Promise<string> {
    const { stdout, stderr, status } = await this.run(command, options);
    if (status === 0) return stdout;
    const output = lastLines(stdout + stderr);
    throw new InlinetraceError('io', `${describe(command)} ended with status ${status} in the guest:\n${output}`);
  }

  /** Starts a command and leaves it running. */
  async start(command: Command, options: RunOptions = {}): Promise<GuestProcess> {
    const job = `${process.pid}-${++jobCount}`;
    const file = (suffix: string): string => join(this.directory, 'jobs', `${job}.${suffix}`);
    if (this.gone) throw machineFailure(this.directory, `The guest has stopped, so ${describe(command)} cannot run.`);
    writeFileSync(file('argv'), `${commandWords(command, options).join('\0')}\0`);
    writeFileSync(file('in'), options.input ?? '');
    const files = { stdout: file('out'), stderr: file('err') };
    for (const path of Object.values(files)) writeFileSync(path, '');
    const read = (path: string): string => readFileSync(path, 'utf8');
    const output = (): string => read(files.stdout) + read(files.stderr);
    const failure = (problem: string): InlinetraceError =>
      machineFailure(this.directory, `${describe(command)} ${problem}. Its output:\n${lastLines(output())}`);
    const seconds = options.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS;

    const started = this.expect(job, 'started');
    const exited = this.expect(job, 'exited');
    let ended = false;
    void exited.then(() => {
      ended = true;
    });
    this.channel.write(`run ${job}\n`);
    const pid = await within(DEFAULT_TIMEOUT_SECONDS, started);
    if (typeof pid !== 'number') throw failure('did not start, because the guest has stopped or hangs');

    const kill: GuestProcess['kill'] = (signal = 'TERM', { group = false } = {}) => {
      const number = constants.signals[`SIG${signal.replace(/^SIG/, '')}` as NodeJS.Signals];
      if (number === undefined) throw new InlinetraceError('usage', `There is no signal ${signal}.`);
      if (!this.gone && (group || !ended)) this.channel.write(`signal ${group ? -pid : pid} ${number}\n`);
    };
    const finish = async (): Promise<CommandResult> => {
      const status = await within(seconds, exited);
      if (status === null) throw failure('gave no status, because the guest stopped');
      if (status !== undefined) return { stdout: read(files.stdout), stderr: read(files.stderr), status };
      kill('KILL', { group: true });
      throw failure(`did not end within ${seconds} s`);
    };
    let result: Promise<CommandResult> | undefined;
    return {
      pid,
      files,
      kill,
      get result(): Promise<CommandResult> {
        result ??= finish();
        return result;
      },
      async waitForOutput(pattern: RegExp): Promise<RegExpExecArray> {
        const deadline = performance.now() + seconds * 1000;
        for (;;) {
          const match = pattern.exec(output());
          if (match !== null) return match;
          if (ended) throw failure(`ended without printing ${pattern}`);
          if (performance.now() > deadline) throw failure(`did not print ${pattern} within ${seconds} s`);
          await sleep(POLL_MILLISECONDS);
        }
      },
    };
  }

  private expect(job: string, event: string): Promise<number | null> {
    return new Promise((resolve) => this.waiters.set(`${job} ${event}`, resolve));
  }
}

/** The promise's value, or undefined after that many seconds. The timer is what keeps the process alive meanwhile. */
async function within<Value>(seconds: number, promise: Promise<Value>): Promise<Value | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((expire) => {
    timer = setTimeout(() => expire(undefined), Math.min(seconds * 1000, 2 ** 31 - 1));
  });
  try {
    return await Promise.race([promise, late]);
  } finally {
    clearTimeout(timer);
  }
}

export function guestOf(machine: VirtualMachine): Guest {
  return new Guest(machine, machine.channel, () => machine.stop());
}

export async function boot(options: BootOptions = {}): Promise<Guest> {
  return guestOf(await VirtualMachine.start(options));
}
