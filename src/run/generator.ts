// Runs btfgen in a process of its own, so that its seconds of work and hundreds of megabytes neither stall nor stay
// in the process that traces.

import { join } from 'node:path';
import { InlinetraceError, messageOf } from '../base/error';
import type { Generator } from '../catalog/options';
import type { GeneratorMessage } from '../host/generator-protocol';
import { VERSION } from '../host/version';

// Relative to dist/src/run/, where this file runs.
const CHILD_ENTRY = join(__dirname, '../../btfgen/child.js');

/** The settings of btfgen/engine.ts that the first thread cannot make for itself. */
const NODE_FLAGS = ['--max-semi-space-size=8', '--initial-old-space-size=64'];

export const generator: Generator = {
  version: VERSION,
  async run({ onProgress, ...job }) {
    const { fork } = await import('node:child_process');
    return new Promise((resolve, reject) => {
      const child = fork(CHILD_ENTRY, { execArgv: NODE_FLAGS, stdio: ['ignore', 'ignore', 'pipe', 'ipc'] });
      const kill = (): boolean => child.kill();
      process.once('exit', kill);
      child.send(job);
      let complaints = '';
      child.stderr?.on('data', (text) => {
        complaints += text;
      });
      child.on('message', (message: GeneratorMessage) => {
        if ('fraction' in message) onProgress?.(message.fraction);
        else if ('failures' in message) resolve(message);
        else reject(new InlinetraceError(message.code === 'usage' ? 'usage' : 'io', message.error));
      });
      child.on('error', (error) => reject(new InlinetraceError('io', `Cannot start btfgen: ${messageOf(error)}.`)));
      child.on('close', (status, signal) => {
        process.off('exit', kill);
        reject(new InlinetraceError('io', `btfgen ended with ${signal ?? `status ${status}`}. ${complaints}`.trim()));
      });
    });
  },
};
