// Showing a guest's command to the user: on this process's terminal, over the guest's /dev/hvc0, or as plain streams.

import { closeSync, openSync, readSync } from 'node:fs';
import type { Guest } from './guest';
import type { VirtualMachine } from './machine';
import { quote } from './tools';

const FOLLOW_MILLISECONDS = 50;
/** Printed by the guest after the command. The status comes on another line, and could overtake the last output. */
const END_MARK = '\x1b]inlinetrace-vm-end\x07';

/** Runs shell text on the terminal, with its keys, signals and size, and returns the status. */
export async function runOnTerminal(
  machine: VirtualMachine,
  guest: Guest,
  command: string,
  cwd = '/',
): Promise<number> {
  const { stdin, stdout } = process;
  const size = (): string => `stty rows ${stdout.rows || 24} cols ${stdout.columns || 80}`;
  const resize = (): void => void guest.run(`${size()} -F /dev/hvc0`).catch(() => {});
  const env: Record<string, string> = {};
  for (const name of ['TERM', 'COLORTERM', 'NO_COLOR']) if (process.env[name]) env[name] = process.env[name];

  let tail = '';
  const drained = new Promise<void>((resolve) => {
    machine.terminal.on('close', resolve).on('data', (data: Buffer) => {
      // Terminals ignore an operating-system command that they do not know, so a mark split in two does no harm.
      const text = data.toString('latin1');
      stdout.write(text.replace(END_MARK, ''), 'latin1');
      tail = tail.slice(-END_MARK.length) + text;
      if (tail.includes(END_MARK)) resolve();
    });
  });
  stdin.setRawMode(true);
  stdin.pipe(machine.terminal, { end: false });
  stdout.on('resize', resize);
  try {
    const session = `exec <>/dev/hvc0 >&0 2>&0; ${size()}; setsid --ctty --wait bash -c ${quote(command)}`;
    const script = `${session}; status=$?; printf %s ${quote(END_MARK)} >/dev/hvc0; exit $status`;
    const { status } = await guest.run(script, { env, cwd, timeoutSeconds: Number.POSITIVE_INFINITY });
    await drained;
    return status;
  } finally {
    stdout.off('resize', resize);
    stdin.unpipe(machine.terminal).pause();
    stdin.setRawMode(false);
  }
}

/** Copies what is appended to a file. Calling the result copies the rest and stops. */
function follow(path: string, output: NodeJS.WriteStream): () => void {
  const descriptor = openSync(path, 'r');
  const copy = (): void => {
    for (;;) {
      const buffer = Buffer.allocUnsafe(1 << 16);
      const length = readSync(descriptor, buffer);
      if (length === 0) return;
      output.write(buffer.subarray(0, length));
    }
  };
  const timer = setInterval(copy, FOLLOW_MILLISECONDS);
  return () => {
    clearInterval(timer);
    copy();
    closeSync(descriptor);
  };
}

/** Runs shell text with its output on ours and with Ctrl-C passed on, and returns the status. */
export async function runStreaming(
  guest: Guest,
  command: string,
  cwd: string,
  timeoutSeconds: number,
): Promise<number> {
  const running = await guest.start(command, { cwd, timeoutSeconds });
  const followers = [follow(running.files.stdout, process.stdout), follow(running.files.stderr, process.stderr)];
  process.once('SIGINT', () => running.kill('INT', { group: true }));
  try {
    return (await running.result).status;
  } finally {
    for (const finish of followers) finish();
  }
}
