// Runs btfgen for the library in a process of its own, so that its seconds of work and hundreds of megabytes
// neither stall nor stay in the program that uses the library.

import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { InlinetraceError } from '../base/error';
import type { GenerateJob, Generator } from '../catalog/options';

// Relative to dist/src/index/, where this file runs.
const PACKAGE_ROOT = join(__dirname, '../../..');

function run({ inputs, outputDirectory, debugFile, base }: GenerateJob): Promise<undefined> {
  const words = [
    join(PACKAGE_ROOT, 'dist/cli/btfgen.js'),
    ...['--split', '--force', '-o', outputDirectory],
    ...(debugFile === undefined ? [] : ['--debug-file', debugFile]),
    ...(base === undefined ? [] : ['--base', base]),
    ...['--', ...inputs],
  ];
  return new Promise((resolve, reject) => {
    execFile(process.execPath, words, (error, _, stderr) => {
      if (error === null) resolve(undefined);
      else reject(new InlinetraceError('io', stderr.trim().replace(/^btfgen: /, '') || error.message));
    });
  });
}

export const btfgenProcess: Generator = { version: require(join(PACKAGE_ROOT, 'package.json')).version, run };
