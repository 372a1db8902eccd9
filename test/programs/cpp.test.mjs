// What C++ compilers and linkers do to one source function must not multiply its count.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { countInstructions } from '../accuracy/ground-truth.mjs';
import { fixture, needPackages, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';

// valgrind 3.19 cannot read clang's DWARF 5.
for (const [compiler, ...flags] of [['g++'], ['g++', '-flto'], ['clang++', '-gdwarf-4']]) {
  test(`${[compiler, ...flags].join(' ')}: merged templates, destructors and lambdas count once a call`, () => {
    needPackages(['g++', 'clang', 'valgrind']);
    const folder = temporaryDirectory('shapes');
    const binary = join(folder, 'shapes');
    const sources = ['main.cpp', 'make.cpp'].map((name) => fixture(`programs/shapes/${name}`));
    runTool(compiler, ['-O2', '-g', ...flags, ...sources, '-o', binary]);
    const { executions } = countInstructions(binary, [], folder);
    const patterns = ['shapes::record', 'shapes::tick', 'shapes::*::~*', 'main::*::operator()'];
    const { functions } = JSON.parse(runInlinetrace(['list', '--json', '-x', binary, ...patterns]).stdout);
    const counted = functions.map(({ name, declared, sites }) => {
      const terms = sites.flatMap(({ probes }) => probes);
      const hits = terms.reduce((sum, { address, weight }) => sum + weight * (executions[Number(address)] ?? 0), 0);
      return [name.startsWith('main::') ? `lambda at ${declared.line}` : name, hits];
    });
    assert.deepEqual(Object.fromEntries(counted), {
      'shapes::record': 200,
      'shapes::tick': 200,
      'shapes::Shape::~Shape': 100,
      'shapes::Square::~Square': 25,
      'lambda at 6': 100,
      'lambda at 7': 10,
    });
  });
}
