// The default text report: what it shows, and that it owns up to the rest.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { textReport } from '../../dist/src/report/text.js';
import {
  HASH,
  LOOKUP,
  makeProfile,
  NESTED_SPECS,
  note,
  observations,
  PUT,
  RECEIVE,
  sourceFunction,
  tally,
} from './made-run.mjs';

const summary = (specs, fields) => textReport(makeProfile(specs, fields), 'summary');
const paragraph = (text, index) => text.split('\n\n')[index].split('\n');

test('a tree has the answer first, and a row for each calling line in the order of the source', () => {
  const early = [HASH, [[RECEIVE, 105]], { hits: 10, caveats: [note('merged')] }];
  const through = [
    PUT,
    [
      [sourceFunction('step', 'net/step.h'), 3],
      [RECEIVE, 125],
    ],
    { hits: 1 },
  ];
  const text = summary([...NESTED_SPECS.slice(0, -1), early, through], { named: [RECEIVE] });
  assert.match(text, /^receive {2}net\/input\.c:100\n {2}1,000 hits in total \(exact\), 100 a second\./);
  assert.deepEqual(paragraph(text, 1), [
    '   HITS  SHARE  FUNCTION  CALLED AT',
    '  1,000         receive',
    '    ~10   1.0%    hash    input.c:105  [merged]',
    '    900  90.0%    lookup  input.c:110',
    ' ~1,800     2x      hash  table.h:22   [merged]',
    '    700  70.0%    put     input.c:120',
    '      1   0.1%    put     input.c:125  via step',
    '     50   5.0%    put     input.c:130',
    'refused           put     input.c:140  [jump-label]',
    'refused           early   input.c:160  [notrace]',
  ]);
  assert.equal(text.match(/The reason called merged/g).length, 1);
  assert.match(text, /Not listed: 1 row with no hits; each site's count\. -v lists all\./);
});

test('a remark that does not fit goes below its row', () => {
  const step = sourceFunction('step_'.repeat(12), 'net/step.h');
  const through = [
    PUT,
    [
      [step, 3],
      [RECEIVE, 125],
    ],
    { hits: 1, caveats: [note('merged')] },
  ];
  const lines = paragraph(summary([NESTED_SPECS[0], through], { named: [RECEIVE] }), 1);
  assert.match(lines.at(-2), /put +input\.c:125$/);
  assert.equal(lines.at(-1), `[merged] via ${step.name}`.padStart(100));
});

test('a column that is the same in every row becomes a sentence', () => {
  const specs = [
    [PUT, [[RECEIVE, 1]], { hits: 20 }],
    [HASH, [[RECEIVE, 2]], { hits: 30 }],
  ];
  const text = summary(specs);
  assert.deepEqual(paragraph(text, 0), ['HITS  RATE/s  FUNCTION', '  30       3  hash', '  20       2  put']);
  assert.match(text, /A plain kprobe would have missed 100% of each function's hits/);
  assert.match(summary([...specs, [PUT, [], { hits: 20 }]]), /SITES {2}KPROBE WOULD MISS.*\n +40 +4 +2 +50\.0% {2}put/);
});

test('accessors make way for the work when the screen is full', () => {
  const tiny = (line) => [
    sourceFunction(`tiny_${line}`),
    [[RECEIVE, line]],
    { hits: 99, caveats: [note('no-effects')] },
  ];
  const crowd = Array.from({ length: 50 }, (_, index) => tiny(index + 1));
  const text = summary([NESTED_SPECS[0], ...crowd, [LOOKUP, [[RECEIVE, 110]], { hits: 1 }]], { named: [RECEIVE] });
  assert.match(text, / receive\n +1 +0\.1% +lookup [\s\S]*Not listed: 50 accessors such as tiny_1;/);
});

test('any tree fits the screen, keeps each row under its parent, and accounts for every row', () => {
  const call = fc.record({ parent: fc.nat(), hits: fc.oneof(fc.constant(0), fc.nat(5000)), doubt: fc.nat(9) });
  const property = fc.property(fc.array(call, { minLength: 1, maxLength: 150, size: 'max' }), (calls) => {
    const specs = [NESTED_SPECS[0]];
    for (const [index, { parent, hits, doubt }] of calls.entries()) {
      const [owner, chain] = specs[parent % specs.length];
      const fields =
        doubt === 0 ? { refused: note('notrace') } : { hits, caveats: doubt < 3 ? [note(`c${doubt}`)] : [] };
      specs.push([sourceFunction(`f${index}`), [[owner, index + 1], ...chain], fields]);
    }
    const text = summary(specs, { named: [RECEIVE] });
    const lines = text.trimEnd().split('\n');
    assert.ok(lines.length <= 45 && lines.every((line) => line.length <= 100), text);
    const shown = new Set([...text.matchAll(/ (f\d+) +\w+\.c:/g)].map(([, name]) => name));
    for (const [{ name }, [[parent] = []]] of specs)
      if (shown.has(name)) assert.ok(parent === RECEIVE || shown.has(parent.name), text);
    const omitted = [...text.replaceAll('\n  ', ' ').matchAll(/(\d+) (?:more )?rows? /g)];
    assert.equal(
      omitted.reduce((sum, [, count]) => sum + Number(count), shown.size),
      calls.length,
      text,
    );
    for (const [, code] of text.matchAll(/ {2}\[(\w+)\]/g)) assert.equal(text.split(`called ${code}.`).length, 2);
  });
  fc.assert(property, { seed: 18, numRuns: 100 });
});

test('groups are a table with one heading, and each has its own stacks', () => {
  const frame = (name, offset = 4) => ({ name, module: null, offset, file: 'net/input.c', line: 7 });
  const long = 'sk->__sk_common.skc_net.net->ns.inum + 1';
  const tallies = [
    tally(0, 5, { values: ['1', 'NO_SOCKET'], stack: [frame('put'), frame('tcp'), frame('hook', null), frame('ip')] }),
    tally(0, 2, { values: ['1', 'FILTER'], stack: [frame('put'), frame('udp')] }),
    tally(0, 1, { values: ['1', 'FILTER'], stack: null }),
  ];
  const observed = observations({ by: [long, 'reason'], stacks: true, tallies });
  const profile = makeProfile([[PUT, [], { hits: 8 }]], { observations: observed });
  assert.deepEqual(paragraph(textReport(profile, 'summary'), 0).slice(2), [
    '  HITS  SHARE  #1  reason',
    '     5  62.5%  1   NO_SOCKET',
    '        5 hits: put < tcp (net/input.c:7) < ip',
    '     3  37.5%  1   FILTER',
    '        2 hits: put < udp (net/input.c:7)',
    '        1 hit: (stack unavailable)',
    `  #1 is ${long}`,
  ]);
  assert.match(textReport(profile, 'all'), /NO_SOCKET\n +5 hits\n(.*\n){2} +hook \(inlined\).*\n.*\n.*FILTER\n/);
});

test("several functions' groups share one table", () => {
  const tallies = [tally(0, 2, { values: ['80'] }), tally(1, 7, { values: ['443'] }), tally(0, 9, { values: [''] })];
  const specs = [
    [PUT, [], { hits: 11 }],
    [HASH, [], { hits: 7 }],
  ];
  const text = summary(specs, { observations: observations({ by: ['port'], tallies }) });
  assert.deepEqual(paragraph(text, 0), [
    'HITS  port  FUNCTION',
    '   9  ""    put',
    '   7  443   hash',
    '   2  80    put',
  ]);
  assert.equal(text.match(/443/g).length, 1);
});
