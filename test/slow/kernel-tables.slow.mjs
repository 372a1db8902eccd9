// The tables of real kernels, as their own types lay them out. Each record has to point at an instruction of its kind.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { openImage } from '../../dist/btfgen/image/open-image.js';
import { readPatches } from '../../dist/btfgen/plan/kernel-patches.js';
import { Scanner } from '../../dist/btfgen/scan/scanner.js';
import { ALL_SERIES, kernel } from '../support/index.mjs';

/** `PatchKind`, which the compiler leaves no trace of. */
const KINDS = ['JumpLabel', 'StaticCall', 'Retpoline', 'Warning', 'Bug', 'Fixup', 'Alternative'];
/** How the bytes of each kind begin, from the kernel's macros. */
const OPCODES = {
  JumpLabel: /^(6690|0f1f440000|6666666690|e9|eb)/,
  StaticCall: /^(e8|e9)/,
  Retpoline: /^(2e)?(e8|e9|0f8)/,
  Bug: /^0f0b/,
  Warning: /^0f0b/,
};
/** A WARN with a format, from Linux 6.19: the record's address comes just after the `lea` that loads the record. */
const LOADS_RECORD = /^4[8c]8d[0-3][5d]/;

function examine(path) {
  const opened = openImage(path, { shared: false });
  try {
    const { image, layouts } = new Scanner(opened.data);
    assert.deepEqual(layouts.unknown, []);
    const hexAt = (address, size) => Buffer.from(image.read(address, size) ?? []).toString('hex');
    const tally = {};
    for (const { address, kind, target } of readPatches(image, layouts)) {
      let name = KINDS[kind];
      const place = `${name} in ${image.functionAt(address)?.name} at +${address}`;
      assert.ok(image.sectionAt(address)?.executable, place);
      if (['JumpLabel', 'Fixup'].includes(name)) assert.ok(image.sectionAt(target)?.executable, place);
      const bytes = hexAt(address, 5) || hexAt(address, 2);
      if (name === 'Warning' && !OPCODES.Warning.test(bytes) && LOADS_RECORD.test(hexAt(address - 7, 3)))
        name = 'WarningByCall';
      else if (name in OPCODES) assert.match(bytes, OPCODES[name], `${place}: ${bytes}`);
      tally[name] = (tally[name] ?? 0) + 1;
    }
    return tally;
  } finally {
    opened.close();
  }
}

for (const series of ALL_SERIES) {
  test(`${series}: every table of vmlinux and of a module is read, and points at the right instructions`, (context) => {
    const { vmlinux, debugModules } = kernel(series);
    const tally = examine(vmlinux);
    context.diagnostic(JSON.stringify(tally));
    for (const name of [...Object.keys(OPCODES), 'Fixup', 'Alternative']) assert.ok(tally[name] > 100, name);
    assert.equal('WarningByCall' in tally, series === '7.x');
    const inModule = examine(join(debugModules, 'kernel/drivers/block/loop.ko'));
    assert.ok(inModule.Warning > 0 && inModule.Retpoline > 0, JSON.stringify(inModule));
  });
}
