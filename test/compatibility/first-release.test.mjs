// What the first release (commit 2842097) made, and scripts written for it, keep working. Everything under
// fixtures/released/ comes from that commit, from catalog/scale.c and released/kernel.c, and is never made anew.

import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fixture, PROJECT_ROOT, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';

const cwd = temporaryDirectory('dependent');
cpSync(fixture('released'), cwd, { recursive: true });
mkdirSync(join(cwd, 'node_modules'));
symlinkSync(PROJECT_ROOT, join(cwd, 'node_modules/inlinetrace'));

/** `value` with only the fields that `model` has. Fields may be added, and sentences for people reworded. */
function shapedLike(value, model) {
  if (typeof model !== 'object' || model === null || typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item, index) => shapedLike(item, model[index]));
  const field = (key) => (key === 'text' && 'code' in model ? model.text : shapedLike(value[key], model[key]));
  return Object.fromEntries(Object.keys(model).map((key) => [key, field(key)]));
}

function assertKeeps(text, path) {
  const released = JSON.parse(readFileSync(fixture(path), 'utf8'));
  const withoutAdvice = (key, value) => (key === 'notes' ? value.filter(({ code }) => code !== 'old-metadata') : value);
  assert.deepEqual(shapedLike(JSON.parse(text, withoutAdvice), released), released);
}

function output(...args) {
  const { stdout, stderr, status } = runInlinetrace([...args, '--json'], { cwd });
  assert.equal(status, 0, stderr);
  return stdout;
}

test("a program's metadata lists as it did, and still serves its stripped program", () => {
  assertKeeps(output('list', '--btf', 'program', '*'), 'released/program.json');
  const planned = output('attach', '--dry-run', '--btf', 'program', '-x', 'program/scale', 'scale');
  assert.match(planned, /"via": "uprobe"/);
});

test('a dry run refuses a probe of its metadata that is on an unsafe instruction, as the run would', () => {
  const siteIn = (binary) => {
    const { functions } = JSON.parse(output('attach', '--dry-run', '--btf', 'program', '-x', binary, 'scale'));
    return functions[0].sites[0];
  };
  const code = readFileSync(join(cwd, 'program/scale'));
  const linkBase = 0x400000;
  code.write('0f1f440000', Number(siteIn('program/scale').probes[0].address) - linkBase, 'hex');
  writeFileSync(join(cwd, 'padded'), code);
  const { refused, probes } = siteIn('padded');
  assert.deepEqual([refused?.code, probes], ['unsafe', []]);
});

test('its metadata comes with the advice to make it again', () => {
  const { notes } = JSON.parse(output('list', '--btf', 'program', 'scale'));
  assert.deepEqual(
    notes.map(({ code }) => code),
    ['old-metadata'],
  );
});

test('a carrier module lists as it did', () => {
  assertKeeps(output('list', '--btf', 'carrier/inlinetrace_vmlinux.ko.xz', '*'), 'released/carrier.json');
});

test('a saved result keeps every field', () => {
  for (const path of ['report/schema-1-linux-6.1.json', 'report/schema-1-linux-6.12.json'])
    assertKeeps(output('report', fixture(path)), path);
});

test('a library script prints what it did', () => {
  assertKeeps(runTool(process.execPath, ['script.mjs', 'program'], { cwd }), 'released/script.json');
});

test('code that was typed against the library compiles', () => {
  const flags = ['--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2023'];
  assert.equal(runTool(join(PROJECT_ROOT, 'node_modules/.bin/tsc'), [...flags, 'typed.mts'], { cwd }), '');
});
