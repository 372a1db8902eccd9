// Global variables, and Rust's enums in them: from btfgen's metadata to the values in the program's file.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { generated, openMetadata, sitesNamed } from '../support/btfgen.mjs';
import { fixture, needPackages, runTool, temporaryDirectory } from '../support/index.mjs';
import { memoryOf, queryOf, shown, siteOf } from './setting.mjs';

function siteIn(program, name) {
  const { directory } = generated([program]);
  const [site] = sitesNamed(openMetadata(directory, basename(program)), name);
  const memory = memoryOf(program);
  const shownOf = (text) => shown(text, site, Array(16).fill(1n), { memory });
  const expectAll = (cases) =>
    assert.deepEqual(Object.fromEntries(Object.keys(cases).map((text) => [text, shownOf(text)])), cases);
  return { site, expectAll };
}

for (const [compiler, ...flags] of [['g++'], ['g++', '-flto'], ['clang++']]) {
  test(`a name means the variable that ${[compiler, ...flags].join(' ')} means by it`, () => {
    needPackages(['g++', 'clang']);
    const [second, program] = ['second.o', 'globals'].map((name) => join(temporaryDirectory('globals'), name));
    const words = ['-O2', '-g', '-fno-pie', fixture('values/globals.cpp'), ...flags];
    runTool(compiler, [...words, '-DSECOND', '-c', '-o', second]);
    // Exported, so that link-time optimisation keeps them.
    runTool(compiler, [...words, second, '-no-pie', '-Wl,--export-dynamic', '-o', program]);
    const { site, expectAll } = siteIn(program, 'work');
    expectAll({
      'settings.name': 'eth0',
      'synonym.port': '8081',
      'Settings::count': '-6',
      'store::inner::limits': '[10, 20, 30]',
      'inner::limits[turn]': '20',
      state: 'BUSY',
      'state == BUSY && IDLE != state': 'true',
      verbose: '1',
      hidden: '3',
      'other::twice': '5',
      turn: '1',
    });
    const notes = (text) => queryOf({ by: [text] }, [site]).notes.map((note) => note.text);
    assert.deepEqual(notes('verbose, settings.port'), []);
    assert.match(notes('hidden')[0], /^hidden means the global variable hidden of .*second\.cpp\.$/);
    assert.match(notes('count')[0], /^count means the global variable Settings::count of /);
    assert.throws(() => notes('twice'), /2 global variables have that name/);
    assert.throws(() => notes('setings'), /Did you mean settings\?/);
    for (const name of ['calls', 'own']) assert.throws(() => notes(name), /not a parameter, an enum name or a global/);
  });
}

test('metadata without variables says so', () => {
  assert.throws(() => queryOf({ by: ['jiffies'] }, [siteOf('visit')]), /This metadata has no global variables/);
});

test('an enum shows as Rust itself prints it', () => {
  if (spawnSync('rustc', ['--version']).status !== 0) needPackages(['rustc']);
  const program = join(temporaryDirectory('rust'), 'enums');
  runTool('rustc', ['-g', '-Crelocation-model=static', '-o', program, fixture('values/enums.rs')]);
  const printed = runTool(program, []).trim().split('\n');
  const { site, expectAll } = siteIn(program, 'enums::show');
  const inOurStyle = (text) => text.replace(/ \{ (.*) \}/, '{$1}').replaceAll(': ', '=');
  expectAll(Object.fromEntries(printed.map((line) => [line.split(' ')[0], inOurStyle(line.replace(/^\w+ /, ''))])));
  expectAll({
    'SOME == Some && NONE == None && NICHE != Option::None && Move == MOVE': 'true',
    'NICHE_NONE == Some': 'false',
    'SOME.Some.__0 + MOVE.Move.x': '4',
    'NONE.Some.__0': null,
    'NESTED.Some.__0 == None': 'true',
  });
  assert.throws(() => queryOf({ where: 'PAIR.Pear' }, [site]), /no variant Pear.*Its variants: Empty, Pair, Move/s);
});
