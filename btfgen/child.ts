// btfgen as another process's child: it takes one job from the IPC channel, and answers there.

import { InlinetraceError } from '../src/base/error';
import type { GeneratorMessage } from '../src/host/generator-protocol';
import { tuneEngine } from './engine';
import { type GenerateOptions, generate } from './generate';

function answer(message: GeneratorMessage): void {
  process.send?.(message, () => process.disconnect());
}

process.once('message', async (job: Omit<GenerateOptions, 'split'>) => {
  tuneEngine();
  const onProgress = (fraction: number): void => void process.send?.({ fraction } satisfies GeneratorMessage);
  try {
    // The folder is the parent's own cache, so whatever is in the way there is damaged.
    const { failures } = await generate({ ...job, split: true, force: true, onProgress });
    answer({ failures });
  } catch (error) {
    if (!(error instanceof InlinetraceError)) throw error;
    answer({ code: error.code, error: error.message });
  }
});
