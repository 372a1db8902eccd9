// Each rule of the planner, on the smallest C that needs it: the probes must add up to the calls that the source makes.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { fixture, needPackages, runTool, temporaryDirectory } from '../support/index.mjs';
import { countInstructions, KERNEL_FLAGS } from './ground-truth.mjs';
import { dwarfPlans, hitsOf, ourPlans } from './rules.mjs';

/** `isTrap`: one probe on each DWARF instance gets it wrong, which shows that the fixture still has its shape. */
const SHAPES = [
  { name: 'unrolled', calls: 120, isTrap: true },
  { name: 'threaded', calls: 30, isTrap: true },
  { name: 'loop_header', calls: 30, isTrap: true },
  { name: 'polled', calls: 90 },
  { name: 'starts_with_loop', calls: 30, isTrap: true },
  { name: 'marker_dropped', calls: 20 },
  { name: 'before_join', calls: 6, isTrap: true },
  { name: 'split', calls: 75 },
  { name: 'rejoined', calls: 30, isTrap: true },
  { name: 'wrapper_by_macro', calls: 30 },
  { name: 'body_by_macro', calls: 30 },
  { name: 'macro_made', calls: 90, isTrap: true },
  { name: 'before_case', calls: 6, isTrap: true },
  { name: 'locked', calls: 30 },
  { name: 'recursive', calls: 120 },
];

/** GCC gives these their shape only with some flags, so only the kernel's are tried. */
const KERNEL_SHAPES = [
  { name: 'after_loop', calls: 30, isTrap: true },
  { name: 'after_body', calls: 30, isTrap: true },
  { name: 'after_goto', calls: 15 },
  { name: 'hoisted', calls: 9, isTrap: true },
  { name: 'merged_load', calls: 30, isTrap: true },
  { name: 'tail_lender', calls: 30, isTrap: true },
  { name: 'tail_borrower', calls: 30 },
  { name: 'fragment', calls: 30, isTrap: true },
  { name: 'deleted', calls: 60, isTrap: true },
];

/** Those of guards.c, with the caveats that each must have. */
const GUARD_SHAPES = [
  { name: 'after_guard', calls: 10, isTrap: true, caveats: ['merged-condition'] },
  { name: 'in_condition', calls: 15, isTrap: true, caveats: ['merged-condition'] },
  { name: 'bypassed', calls: 30, isTrap: true, caveats: ['join'] },
  { name: 'before_label', calls: 15, caveats: [] },
  { name: 'in_other_arm', calls: 10, caveats: [] },
  { name: 'in_loop_condition', calls: 150, isTrap: true, caveats: ['branch-free', 'shared-code'] },
  { name: 'far_in', calls: 60, isTrap: true, caveats: ['no-effects', 'join'] },
  { name: 'as_argument', calls: 60, isTrap: true, caveats: ['no-effects', 'join'] },
];

function measure(compiler, flags, source = 'shapes.c') {
  needPackages([compiler, 'valgrind']);
  const folder = temporaryDirectory('shapes');
  const binary = join(folder, 'shapes');
  runTool(compiler, ['-w', ...flags, fixture(`accuracy/${source}`), '-o', binary]);
  const { executions } = countInstructions(binary, [], folder);
  const { plans, caveats, sites } = ourPlans(binary);
  const { upstream } = dwarfPlans(binary);
  return (name) => {
    const label = `${name}@${source}`;
    return {
      hits: hitsOf(plans.get(label), executions),
      naiveHits: hitsOf(upstream.get(label), executions),
      caveats: caveats.get(label),
      sites: sites.get(label),
      symbols: runTool('nm', [binary]),
    };
  };
}

const withKernelFlags = measure('gcc', KERNEL_FLAGS);

for (const { name, calls, isTrap } of [...SHAPES, ...KERNEL_SHAPES]) {
  test(`${name} is counted exactly`, () => {
    const { hits, naiveHits } = withKernelFlags(name);
    assert.equal(hits, calls);
    if (isTrap) assert.notEqual(naiveHits, calls);
  });
}

const guards = measure('gcc', KERNEL_FLAGS, 'guards.c');

for (const { name, calls, isTrap, caveats } of GUARD_SHAPES) {
  test(`${name} is counted exactly, with ${caveats.join(' and ') || 'no caveat'}`, () => {
    const counted = guards(name);
    assert.deepEqual([counted.hits, counted.caveats.toSorted()], [calls, caveats.toSorted()]);
    if (isTrap) assert.notEqual(counted.naiveHits, calls);
  });
}

test('no argument is given where the call is deleted, or counted inside the body', () => {
  const deleted = guards('far_in').sites.find(({ symbol }) => symbol === 'deleting_host');
  const [moved] = guards('reassigns').sites;
  assert.deepEqual(guards('reassigns').caveats, ['merged-condition']);
  assert.deepEqual(
    [...deleted.params, ...moved.params].map(({ location }) => location),
    [null, null, null],
  );
});

test('what looks like a volatile read, or like a single test, is miscounted and says so', () => {
  for (const [name, calls, caveat] of [
    ['in_macro', 60, 'no-effects'],
    ['casts_volatile', 60, 'no-effects'],
    ['in_range', 26, 'branch-free'],
  ]) {
    assert.notEqual(guards(name).hits, calls, name);
    assert.deepEqual(guards(name).caveats, [caveat], name);
  }
});

test('a call through a pointer is not taken for the deleted call of the function that another copy knew', () => {
  assert.equal(guards('by_pointer').hits, 30);
});

test('a call that a constant chooses is not given back to a copy that chose another', () => {
  assert.deepEqual([guards('if_constant').hits, guards('if_variable').hits], [30, 30]);
});

test('a function says that it may count the calls of a twin that was folded into it before inlining', () => {
  const { hits, caveats } = guards('survives');
  assert.deepEqual([hits, caveats], [60, ['inlined-twin']]);
});

for (const flags of [
  '-O2 -g',
  '-O2 -gdwarf-4 -fno-pie -no-pie -falign-loops=1 -falign-jumps=1',
  '-O3 -g -flto',
  '-Os -g',
]) {
  test(`every shape is counted exactly with ${flags}`, () => {
    const counted = measure('gcc', flags.split(' '));
    assert.deepEqual(
      SHAPES.map(({ name }) => [name, counted(name).hits]),
      SHAPES.map(({ name, calls }) => [name, calls]),
    );
  });
}

test('what is counted exactly through other probes carries no caveat, and needs no negative weight', () => {
  for (const name of ['unrolled', 'loop_header', 'polled', 'marker_dropped', 'split', 'macro_made', 'locked']) {
    const { caveats, sites } = withKernelFlags(name);
    assert.deepEqual(caveats, [], name);
    assert.ok(
      sites.every(({ probes }) => probes.every(({ weight }) => weight === 1)),
      name,
    );
  }
});

test('the out-of-line tail of a split function is no site', () => {
  const { sites, symbols } = withKernelFlags('split');
  assert.match(symbols, /split\.part\.0/);
  assert.deepEqual(
    sites.filter(({ symbol }) => symbol.includes('.part')),
    [],
  );
});

test('a probe goes round a LOCK prefix, which uprobes refuse', () => {
  const [{ address, probes, refused }] = withKernelFlags('locked').sites;
  assert.equal(refused, null);
  assert.notEqual(probes[0].address, address);
});

test('what cannot be counted says so', () => {
  for (const [name, calls, caveat] of [
    ['only_computes', 60, 'no-effects'],
    ['condition_merged', 15, 'merged-condition'],
    ['tail_recursive', 90, 'recursion'],
  ]) {
    const { hits, caveats } = withKernelFlags(name);
    assert.notEqual(hits, calls, name);
    assert.ok(caveats.includes(caveat), name);
  }
});

test("clang's instances are counted from their instructions, each with a caveat", () => {
  const counted = measure('clang', KERNEL_FLAGS);
  const traps = { unrolled: 120, stirred: 330 };
  for (const [name, calls] of Object.entries(traps)) assert.notEqual(counted(name).naiveHits, calls, name);
  for (const [name, calls] of Object.entries({ loop_header: 30, body_by_macro: 30, locked: 30, ...traps })) {
    assert.deepEqual([name, counted(name).hits, counted(name).caveats], [name, calls, ['no-entry-mark']]);
  }
});
