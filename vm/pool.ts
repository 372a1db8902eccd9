// Sharing boots among test files. Each file is a process of its own, so the test runner owns the machines and lends
// them out over a socket: a borrower sends its options as one line, gets the machine's description as one line, and
// from then on talks to the guest's agent. A machine that nobody has borrowed is paused.

import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { InlinetraceError, messageOf } from '../src/base/error';
import { Guest } from './guest';
import { type BootOptions, type MachineDescription, VirtualMachine } from './machine';
import { temporaryFolder } from './shared-folder';

type Reply = MachineDescription | { readonly error: string };

export interface GuestPool {
  readonly socket: string;
  close(): Promise<void>;
}

/** Each side waits for the other's line before it sends more, so the line is all there is to read. */
function readMessage<Message>(socket: Socket): Promise<Message> {
  return new Promise((resolve, reject) => {
    let text = '';
    const collect = (data: Buffer): void => {
      text += data.toString('latin1');
      if (!text.includes('\n')) return;
      socket.off('data', collect);
      resolve(JSON.parse(Buffer.from(text.slice(0, text.indexOf('\n')), 'latin1').toString()));
    };
    socket.on('data', collect).on('error', reject);
    socket.on('close', () => reject(new InlinetraceError('io', 'The test runner has closed its pool of guests.')));
  });
}

export async function startPool(): Promise<GuestPool> {
  const machines = new Map<string, VirtualMachine>();

  async function machineFor(options: BootOptions): Promise<VirtualMachine> {
    const key = JSON.stringify(options);
    const known = machines.get(key);
    if (known?.running) return known;
    await known?.stop();
    const machine = await VirtualMachine.start(options);
    machines.set(key, machine);
    return machine;
  }

  async function lend(borrower: Socket): Promise<void> {
    const machine = await machineFor(await readMessage<BootOptions>(borrower));
    const { kernel, directory, channel } = machine;
    const forward = (data: Buffer): void => void borrower.write(data);
    const hangUp = (): void => void borrower.destroy();
    machine.setPaused(false);
    borrower.write(`${JSON.stringify({ kernel, directory })}\n`);
    channel.on('data', forward).on('close', hangUp);
    borrower.on('data', (data) => channel.write(data));
    if (!borrower.closed) await new Promise((resolve) => borrower.on('close', resolve));
    channel.off('data', forward).off('close', hangUp);
    if (channel.listenerCount('data') === 0) machine.setPaused(true);
  }

  const socket = join(temporaryFolder('pool'), 'socket');
  const server = createServer((borrower) => {
    lend(borrower).catch((error: unknown) => borrower.end(`${JSON.stringify({ error: messageOf(error) })}\n`));
  });
  await once(server.listen(socket), 'listening');
  return {
    socket,
    async close(): Promise<void> {
      server.close();
      for (const machine of machines.values()) await machine.stop();
    },
  };
}

export async function borrow(poolSocket: string, options: BootOptions): Promise<Guest> {
  const socket = connect(poolSocket);
  socket.write(`${JSON.stringify(options)}\n`);
  const reply = await readMessage<Reply>(socket);
  if ('error' in reply) throw new InlinetraceError('kernel', reply.error);
  return new Guest(reply, socket.unref(), async () => void socket.destroy());
}
