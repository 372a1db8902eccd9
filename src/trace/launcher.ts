// Runs `-- COMMAND` through addon/launcher.c, which waits before its exec until the probes are counting.

import { type ChildProcess, spawn } from 'node:child_process';
import { Socket } from 'node:net';
import { getSystemErrorName } from 'node:util';
import { InlinetraceError, messageOf } from '../base/error';
import { signalStatus } from '../host/tasks';
import { LAUNCHER_PATH } from './addon';
import type { WaitingCommand } from './filters';

function execError(program: string, errno: number): InlinetraceError {
  const name = getSystemErrorName(-errno);
  if (name === 'ENOENT') {
    return new InlinetraceError('not-found', `Cannot run ${program}: no such command. Check its name and PATH.`);
  }
  if (name === 'EACCES') {
    return new InlinetraceError('permission', `Cannot run ${program}: it is not executable. Check its mode.`);
  }
  return new InlinetraceError('io', `Cannot run ${program}: exec failed with ${name}. Check that it runs by itself.`);
}

export class LaunchedCommand implements WaitingCommand {
  /** Resolves after its exec, and rejects if that failed. */
  readonly running: Promise<void>;
  /** Its exit status, as a shell would give it. */
  readonly exited: Promise<number>;

  private constructor(
    readonly words: readonly string[],
    readonly pid: number,
    private readonly child: ChildProcess,
    private readonly channel: Socket,
  ) {
    this.running = new Promise((resolve, reject) => {
      channel.once('data', (message: Buffer) => reject(execError(words[0], message[0])));
      channel.once('close', () => resolve());
    });
    this.running.catch(() => {});
    // A closed pipe or a second signal ends the process without unwinding.
    process.once('exit', this.terminate);
    this.exited = new Promise((resolve) => {
      child.once('exit', (status, signal) => resolve(signal === null ? (status ?? 0) : signalStatus(signal)));
    });
  }

  /** Resolves when the launcher is waiting, and so is past its own exec. `stdout` is the descriptor that it gets. */
  static start(words: readonly string[], stdout: number): Promise<LaunchedCommand> {
    return new Promise((resolve, reject) => {
      const child = spawn(LAUNCHER_PATH, words, { stdio: [0, stdout, 2, 'pipe'] });
      const fail = (cause: string): void =>
        reject(new InlinetraceError('io', `Cannot start ${LAUNCHER_PATH}: ${cause}. Install inlinetrace again.`));
      child.on('error', (error) => fail(messageOf(error)));
      child.once('exit', () => fail('it exited at once'));
      const { pid } = child;
      const channel = child.stdio?.[3];
      if (pid === undefined || !(channel instanceof Socket)) return;
      channel.on('error', () => {});
      channel.once('data', () => resolve(new LaunchedCommand(words, pid, child, channel)));
    });
  }

  release(): void {
    this.channel.write('\n');
  }

  /** Ends it if it is still there, without waiting. A command that was never released is never run. */
  readonly terminate = (): void => {
    process.off('exit', this.terminate);
    this.channel.destroy();
    this.child.kill('SIGTERM');
    this.child.unref();
  };
}
