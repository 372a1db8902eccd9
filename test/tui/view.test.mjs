// The view model, without a terminal.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { printable } from '../../dist/src/base/text.js';
import { textWidth } from '../../dist/src/report/columns.js';
import { ASCII_GLYPHS, UNICODE_GLYPHS } from '../../dist/src/tui/canvas.js';
import { handleInput } from '../../dist/src/tui/controls.js';
import { Feed } from '../../dist/src/tui/feed.js';
import { decodeInput } from '../../dist/src/tui/input.js';
import { lastViewText } from '../../dist/src/tui/last-view.js';
import { View } from '../../dist/src/tui/view.js';
import {
  buildProfile,
  HASH,
  hostileProfile,
  LOOKUP,
  makeCounts,
  makeProfile,
  makeSelection,
  makeSites,
  manySites,
  NESTED_SPECS,
  nestedProfile,
  OTHER,
  observations,
  PUT,
  RECEIVE,
  sourceFunction,
  steppedRun,
  tally,
} from '../report/made-run.mjs';

const viewOf = (profile, isLive = false) => new View(profile, isLive, UNICODE_GLYPHS, () => null);
const linesOf = (view) => view.frame().map((line) => line.map((part) => part.text).join(''));
const screenOf = (view) => linesOf(view).join('\n');
const measuredRows = ({ outline }) => outline.rows().map((row) => outline.measure(row));
const outlineOf = (view) => view.outline.rows().map((row) => `${' '.repeat(row.depth)}${row.node.label}`);

function press(view, keys) {
  for (const input of decodeInput(keys, true).inputs) handleInput(view, input);
}

test('whatever the keys and the size, a frame fills the screen exactly and holds only printable text', () => {
  const wide = makeProfile([[sourceFunction('関数e\u0301'.repeat(20)), [], { hits: 1 }]]);
  const keys = fc.array(fc.constantFrom(...'jkhlgG\r /?nsSbtzdJKe+-px関\x1b\x7f', '\x1b[<0;5;5M', '\x1b[<65;5;20M'));
  const size = fc.record({ width: fc.integer({ min: 1, max: 220 }), height: fc.integer({ min: 1, max: 60 }) });
  const profiles = fc.constantFrom(nestedProfile(), hostileProfile(), wide, makeProfile([]));
  const glyphSets = fc.constantFrom(UNICODE_GLYPHS, ASCII_GLYPHS);
  const property = fc.property(
    profiles,
    glyphSets,
    fc.boolean(),
    size,
    keys,
    (profile, glyphs, isLive, screen, typed) => {
      const view = Object.assign(new View(profile, isLive, glyphs, () => null), { size: screen });
      for (const key of typed) {
        press(view, key);
        const lines = linesOf(view);
        assert.deepEqual(lines.map(textWidth), Array(screen.height).fill(screen.width));
        assert.deepEqual(lines.map(printable), lines);
      }
    },
  );
  fc.assert(property, { seed: 5, numRuns: 300 });
});

test('the tree follows the inline chains, also through a function that is not counted', () => {
  assert.deepEqual(outlineOf(viewOf(nestedProfile())), [
    'receive',
    ' lookup',
    '  hash',
    ' put',
    ' early',
    ' drop',
    'gone',
  ]);
  const specs = [NESTED_SPECS[0], NESTED_SPECS[2], [HASH, [[RECEIVE, 1]], { hits: 2 }], [PUT, [], { frames: null }]];
  const view = viewOf(makeProfile(specs, { named: [RECEIVE] }));
  assert.deepEqual(outlineOf(view), ['receive', ' lookup', '  hash', ' hash', 'put']);
  assert.deepEqual(
    measuredRows(view).map((row) => row.figures.hits),
    [1000, 0, 1800, 2, 0],
  );
});

// biome-ignore format: one site a line
const SPREAD = [
  [PUT, [[LOOKUP, 25], [RECEIVE, 110]], { hits: 4 }],
  [PUT, [[LOOKUP, 25], [OTHER, 210]], { hits: 3 }],
  [PUT, [[RECEIVE, 120]], { hits: 2 }],
  [PUT, [[RECEIVE, 130]], {}],
];

test('sites group by host, call line and inline chain', () => {
  const view = viewOf(makeProfile(SPREAD));
  assert.deepEqual(outlineOf(view), ['put', ' in receive', ' other+0x10']);
  press(view, 'b');
  assert.deepEqual(outlineOf(view), ['put', ' net/table.h:25', ' net/input.c:120', ' net/input.c:130']);
  press(view, 'b');
  assert.deepEqual(outlineOf(view), ['put', ' lookup < receive', ' lookup < other', ' receive']);
});

test('the filter picks functions, or else sites, and z hides only what is surely idle', () => {
  const view = viewOf(nestedProfile());
  press(view, '/HAS');
  assert.deepEqual(outlineOf(view), ['receive', ' lookup', '  hash']);
  press(view, '\x15input.c:130');
  assert.deepEqual(outlineOf(view), ['receive', ' put', '  receive+0x40']);
  press(view, '\x1bz');
  assert.deepEqual(outlineOf(view), ['receive', ' lookup', '  hash', ' put', ' early']);
});

test('groups are rows, and the pane has the histogram of the selected one', () => {
  const tallies = [
    tally(0, 3, { values: ['1'], bucket: { low: '4', high: '7' } }),
    tally(0, 1, { values: [null], bucket: { low: '64', high: '127' } }),
  ];
  const view = viewOf(
    makeProfile([SPREAD[0]], { observations: observations({ by: ['flags'], hist: 'len', tallies }) }),
  );
  assert.match(screenOf(view), / flags *\n +3 .* 75\.0% +1 *\n +1 .* 25\.0% +\(unavailable\)/);
  press(view, 'j');
  assert.match(screenOf(view), /Histogram of len: *\n +4\.\.7 {2}3 {2}■+ *\nArguments/);
});

test('the rate is that of the last sample, and the cursor stays with its row when the order changes', () => {
  const profileAt = (duration, put, hash) =>
    makeProfile(
      [
        [PUT, [], { hits: put }],
        [HASH, [], { hits: hash }],
      ],
      { duration },
    );
  const view = viewOf(profileAt(1, 100, 10), true);
  press(view, 'j');
  view.outline.update(profileAt(3, 100, 610));
  assert.deepEqual(
    measuredRows(view).map(({ node, figures }) => [node.label, figures.rate]),
    [
      ['hash', 300],
      ['put', 0],
    ],
  );
  assert.equal(view.selectedRow().node.label, 'hash');
  assert.match(screenOf(view), /610 +300 +▁▇ /);
});

test('a row attaches only the calls in its own copies, with their own time base, and detaches all below it', async () => {
  const elsewhere = [
    [LOOKUP, [[OTHER, 205]], {}],
    [
      HASH,
      [
        [LOOKUP, 22],
        [OTHER, 205],
      ],
      { hits: 9 },
    ],
  ];
  const run = steppedRun(makeSelection(makeSites([...NESTED_SPECS, ...elsewhere]).slice(0, 1)));
  const feed = new Feed(run);
  const hashOf = () => feed.profile().functions.find((entry) => entry.name === 'hash');
  assert.deepEqual(await feed.attach('receive', ['vmlinux:0'], () => {}), { found: 6, added: 6 });
  run.advance();
  assert.deepEqual(await feed.attach('receive\n>lookup', ['vmlinux:1'], () => {}), { found: 1, added: 1 });
  run.advance();
  assert.deepEqual([hashOf().scope, hashOf().hits, hashOf().sites[0].startedAt], [{ selected: 1, total: 2 }, 1800, 2]);
  feed.reset();
  run.advance();
  run.advance();
  assert.deepEqual([feed.profile().duration, hashOf().hits, hashOf().sites[0].startedAt], [2, 3600, 0]);
  assert.equal(await feed.detach('receive'), 7);
  assert.deepEqual(
    [...run.attached.keys()].map(({ key }) => key),
    ['vmlinux:0'],
  );
});

test('input decodes alike wherever a read ends', () => {
  const bytes = 'j\x1b[A\x1bOB\x1b[1;5C\x1b[6~\x1b[<65;300;2M\x1b[<0;1;1m\x1b[M`!!\x1b[[Aé\x1b[?1;2c\x03\x1b';
  const expected = [
    'j',
    'up',
    'down',
    'right',
    'pagedown',
    'wheel-down 299',
    'wheel-up 0',
    'f1',
    'é',
    'ctrl-c',
    'escape',
  ];
  for (let cut = 0; cut <= bytes.length; cut++) {
    const first = decodeInput(bytes.slice(0, cut), false);
    const inputs = [...first.inputs, ...decodeInput(first.rest + bytes.slice(cut), true).inputs];
    assert.deepEqual(
      inputs.map((input) => input.key ?? `${input.kind} ${input.x}`),
      expected,
    );
  }
});

test('calls attached from the keyboard share the gaps of the function around them', async () => {
  const selection = makeSelection(makeSites(NESTED_SPECS).slice(0, 1));
  selection.functions[0].gaps.push({ code: 'no-module-metadata', text: 'Any copies in ext4 are not counted.' });
  const feed = new Feed(steppedRun(selection));
  await feed.attach('receive', ['vmlinux:0'], () => {});
  assert.equal(feed.profile().functions.find((entry) => entry.name === 'lookup').accuracy, 'lower-bound');
});

test("a row's share is of its parent's calls, and own work comes before accessors", () => {
  const tiny = [sourceFunction('tiny'), [[RECEIVE, 101]], { hits: 5000, caveats: [{ code: 'no-effects', text: '' }] }];
  const view = viewOf(makeProfile([tiny, ...NESTED_SPECS.slice(0, 4)], { named: [RECEIVE] }));
  const rows = [' 100% .* receive', ' 90.0% .* lookup', ' 2x .* hash', ' 70.0% .* put', ' 5x .* tiny'];
  assert.match(screenOf(view), new RegExp(rows.join('.*\n.*')));
});

test('values stand in columns under one heading, which the cursor passes, and the filter finds them', () => {
  const tallies = [tally(0, 3, { values: ['postgres', '/db1/wal'] }), tally(0, 1, { values: ['cp', '/db2/wal'] })];
  const view = viewOf(
    makeProfile([SPREAD[0], [HASH, [], {}]], { observations: observations({ by: ['comm', 'path'], tallies }) }),
  );
  assert.deepEqual(outlineOf(view).slice(0, 4), [
    'put',
    ' comm      path',
    ' postgres  /db1/wal',
    ' cp        /db2/wal',
  ]);
  const selectedAfter = (key) => {
    press(view, key);
    return view.selectedRow().node.label;
  };
  assert.deepEqual([...'jk'].map(selectedAfter), ['postgres  /db1/wal', 'put']);
  press(view, '/DB2');
  assert.deepEqual(outlineOf(view).slice(0, 3), ['put', ' comm  path', ' cp    /db2/wal']);
  assert.doesNotMatch(outlineOf(view).join(), /hash|postgres/);
});

test('the last view has the rows as they were arranged, loses no hit, and says what it leaves out', () => {
  const filtered = viewOf(nestedProfile());
  press(filtered, 't/hash\r');
  const text = lastViewText(filtered);
  assert.match(text, /FUNCTION.*\n +~1,800 .* hash .*\n\nhash\n[\s\S]*Caveat \[merged\][\s\S]*does not fit "hash"/);
  assert.doesNotMatch(text, /lookup/);

  const sites = manySites(300, 300);
  const long = lastViewText(viewOf(buildProfile(makeSelection(sites), makeCounts(sites))));
  assert.equal(long.match(/▸ function_/g).length, 99);
  assert.match(long, /Not listed: 201 more rows with no hits/);
});
