// The busy loops of test/fixtures/sample/busy.c for a guest that has no DWARF: stripped files, and their metadata.

import assert from 'node:assert/strict';
import { basename, join } from 'node:path';
import {
  buildModule,
  compileStatic,
  fixture,
  guestTool,
  kernelMetadata,
  runBtfgen,
  runTool,
  temporaryDirectory,
} from './index.mjs';

/** `metadata` is one folder for the kernel, the module and the program. */
export function busyFixtures(kernel) {
  const source = fixture('sample/busy.c');
  const folder = temporaryDirectory('busy');
  const metadata = join(folder, 'metadata');
  runTool('cp', ['-r', `${kernelMetadata(kernel)}/.`, metadata]);
  const stripped = (file, ...flags) => {
    const { status, stderr } = runBtfgen(['--split', '-q', ...flags, '-o', metadata, file]);
    assert.equal(status, 0, stderr);
    runTool(guestTool('objcopy'), ['--strip-debug', file, join(folder, basename(file))]);
    return join(folder, basename(file));
  };
  // The files of the two must not have one name.
  const program = join(temporaryDirectory('busy'), 'busy-program');
  runTool('cp', [compileStatic(source, { flags: ['-fno-omit-frame-pointer'] }), program]);
  return {
    module: stripped(buildModule(kernel, source, { flags: ['-std=gnu11'] }), '--base', join(metadata, 'vmlinux.BTF')),
    program: stripped(program),
    metadata,
  };
}
