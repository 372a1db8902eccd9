// The busy loops of test/fixtures/sample/busy.c for a guest that has no DWARF: stripped files, and their metadata.

import assert from 'node:assert/strict';
import { basename, join } from 'node:path';
import {
  buildModule,
  compileStatic,
  fixture,
  kernelMetadata,
  runBtfgen,
  runTool,
  temporaryDirectory,
} from './index.mjs';

const PARAMETERS = '/sys/module/busy/parameters';

export function busyFixtures(kernel) {
  const source = fixture('sample/busy.c');
  const folder = temporaryDirectory('busy');
  const [kernelFolder, programFolder] = [join(folder, 'kernel'), join(folder, 'program')];
  const withDwarf = {
    module: buildModule(kernel, source),
    program: compileStatic(source, { flags: ['-fno-omit-frame-pointer'] }),
  };
  runTool('cp', ['-r', `${kernelMetadata(kernel)}/.`, kernelFolder]);
  for (const args of [
    ['--base', join(kernelFolder, 'vmlinux.BTF'), '-o', kernelFolder, withDwarf.module],
    ['-o', programFolder, withDwarf.program],
  ]) {
    const { status, stderr } = runBtfgen(['--split', '-q', ...args]);
    assert.equal(status, 0, stderr);
  }
  const [module, program] = Object.values(withDwarf).map((file) => {
    runTool('objcopy', ['--strip-debug', file, join(folder, basename(file))]);
    return join(folder, basename(file));
  });
  // Each command prints its own nanoseconds for a call on stderr.
  const targets = {
    module: {
      flags: ['--btf', kernelFolder],
      command: (work, milliseconds) => [
        'sh',
        '-c',
        `echo ${work} ${milliseconds} > ${PARAMETERS}/run; cat ${PARAMETERS}/nanoseconds >&2`,
      ],
    },
    program: {
      flags: ['--btf', programFolder, '-x', program],
      command: (work, milliseconds) => [program, work, String(milliseconds)],
    },
  };
  return { module, program, kernelFolder, programFolder, withDwarf, targets };
}
