// btfgen on a folder that an earlier run has written, or was killed in.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { appendFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { BTFGEN, runBtfgen, temporaryDirectory } from '../support/index.mjs';
import { toyKernel, toyModule } from '../support/toy-kernel.mjs';

function newTree() {
  const tree = temporaryDirectory('tree');
  for (const name of ['one', 'two', 'six']) toyModule(tree, name);
  return { tree, inputs: [toyKernel(tree), tree] };
}

/** The names of the images that were made again. */
function redone(...args) {
  const { stdout, stderr, status } = runBtfgen(['--json', '-j1', ...args]);
  assert.equal(status, 0, stderr);
  const { images } = JSON.parse(stdout);
  assert.equal(images.length, 4);
  return images.flatMap(({ name, unchanged }) => (unchanged ? [] : [name])).sort();
}

function contentsOf(folder) {
  const files = readdirSync(folder, { recursive: true }).filter((name) => name.includes('.'));
  return Object.fromEntries(files.map((name) => [name, readFileSync(join(folder, name), 'hex')]));
}

const ALL = ['one', 'six', 'two', 'vmlinux'];

test('only what changed is made again, and the result is that of a first run', () => {
  const { tree, inputs } = newTree();
  const [output, fresh] = [temporaryDirectory('output'), temporaryDirectory('fresh')];
  const again = (...flags) => redone('--split', '-o', output, ...flags, ...inputs);
  assert.deepEqual([again(), again()], [ALL, []]);
  toyModule(tree, 'one', 2);
  rmSync(join(output, 'two.ranges'));
  assert.deepEqual(again(), ['one', 'two']);
  toyKernel(tree, '-UBUILD', '-DBUILD=2');
  appendFileSync(join(output, 'six.ranges'), 'damage');
  assert.deepEqual(again(), ['six', 'vmlinux']);
  redone('--split', '-o', fresh, ...inputs);
  assert.deepEqual(contentsOf(output), contentsOf(fresh));
  toyKernel(tree, '-Dint=long');
  assert.deepEqual([again(), again('--no-ranges'), again('--no-ranges', '--force')], [ALL, ALL, ALL]);
});

test("a changed module stands on the unchanged kernel's types, in a store and without --split", () => {
  const { tree, inputs } = newTree();
  for (const [build, flag] of ['--store', '-o'].entries()) {
    const [output, fresh] = [temporaryDirectory('output'), temporaryDirectory('fresh')];
    redone(flag, output, ...inputs);
    toyModule(tree, 'one', build + 2);
    assert.deepEqual(redone(flag, output, ...inputs), ['one']);
    redone(flag, fresh, ...inputs);
    const updated = contentsOf(output);
    for (const [name, bytes] of Object.entries(contentsOf(fresh))) assert.equal(updated[name], bytes, name);
  }
});

test('the next run removes what a killed one left, and nothing else', () => {
  const vmlinux = toyKernel(temporaryDirectory('tree'));
  const output = temporaryDirectory('output');
  const killer = join(temporaryDirectory('killer'), 'killer.cjs');
  writeFileSync(killer, "require('node:fs').renameSync = () => process.kill(process.pid, 'SIGKILL');");
  assert.equal(spawnSync(process.execPath, ['-r', killer, BTFGEN, '-o', output, vmlinux]).signal, 'SIGKILL');
  assert.equal(readdirSync(output).filter((name) => name.startsWith('.')).length, 2);
  const others = ['.backup.2024.something', `.inlinetrace-${process.pid}-live.part`];
  for (const name of others) writeFileSync(join(output, name), '');
  assert.equal(runBtfgen(['-o', output, vmlinux]).status, 0);
  assert.deepEqual(readdirSync(output).sort(), [...others, 'vmlinux.BTF', 'vmlinux.sites']);
});

test('a folder that cannot be made is an error, and no endless loop', () => {
  const vmlinux = toyKernel(temporaryDirectory('tree'));
  const { stderr, status } = runBtfgen(['-o', '/proc/nope/deeper', vmlinux], { timeout: 60_000 });
  assert.match(stderr, /Cannot create the folder \/proc\/nope: /);
  assert.equal(status, 1);
});
