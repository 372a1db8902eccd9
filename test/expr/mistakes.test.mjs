// Every mistake is found before anything is attached, pointed at, and explained.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { InlinetraceError } from '../../dist/src/base/error.js';
import { Observer } from '../../dist/src/trace/observe/observer.js';
import { siteOf } from './setting.mjs';

const [visit, other, byValue] = ['visit', 'other', 'by_value'].map((name) => siteOf(name));

function complaint(request, sites = [visit, byValue]) {
  try {
    new Observer(request, { functions: [{ sites }] });
    return null;
  } catch (error) {
    if (!(error instanceof InlinetraceError) || error.code !== 'usage') throw error;
    return error.message;
  }
}

function markedIn(message) {
  const [, line, marks] = message.split('\n');
  return line.slice(marks.indexOf('^'), marks.length);
}

test('a wrong name is pointed at, with the near and the valid ones', () => {
  assert.equal(
    complaint({ where: 'turn > 0 && sample->inner.cuont' }),
    [
      'struct inner has no member cuont.',
      "  --where 'turn > 0 && sample->inner.cuont'",
      '                                     ^~~~~',
      'Did you mean count?',
      'Its members: count, label.',
    ].join('\n'),
  );
});

const MISTAKES = [
  [
    'trun',
    'trun',
    /Did you mean turn\?\nThe parameters: sample \(struct sample \*\), turn \(int\).*pid, tid, cpu, comm/,
  ],
  ['sample->colour == GREN', 'GREN', /Did you mean GREEN.*\nThe names of enum colour: RED, GREEN, BLUE/],
  ['turn & O_CREAT', 'O_CREAT', /no macros/],
  ['sample->nope', 'nope', /colour, whole, low, high, inner/],
  ['sample.word', 'sample', /Write ->word/],
  ['sample->inner->count', 'sample->inner', /Write \.count/],
  ['turn->word', 'turn', /A pointer is needed here, and this is of type int/],
  ['data->word', 'data', /points to void.*cast/],
  ['hidden->word', 'hidden', /struct declared_only.*lacks its members/],
  ['sample->inner', 'sample->inner', /Pick one of its members/],
  ['sample->numbers[4]', '4', /elements 0 to 3/],
  ['turn = 1', '=', /Write ==/],
  ['turn & 3 == 1', '3 == 1', /Add parentheses/],
  ['0 < turn < 9', '0 < turn', /&&/],
  ['turn and 1', 'and', /&& and \|\|/],
  ['turn >', "'", /the expression ends/],
  ['', "'", /the expression ends/],
  ['(turn', "'", /Expected "\)"/],
  ['turn, 1', '1', /takes one expression/],
  ['turn > 1.5', '1.5', /not an integer/],
  ['turn > 09', '09', /not an integer/],
  ['turn > 0x10000000000000000', '0x10000000000000000', /64 bits/],
  ['turn / 0', '0', /by zero/],
  ['1 << 40', '40', /1UL/],
  ['comm == "open', '"', /never closed/],
  ["comm == 'bash'", "'bash'", /double quotes/],
  ['comm == "\\q"', '\\q', /not an escape/],
  ['comm == "sixteen-letters!"', '"sixteen-letters!"', /no more than 15/],
  ['comm == 3', 'comm == 3', /double quotes/],
  ['comm < "a"', 'comm < "a"', /== and != only/],
  ['comm', 'comm', /compared with a quoted one/],
  ['sample->colour == "GREEN"', 'sample->colour', /Leave out the quotes/],
  ['strlen(path)', 'strlen', /functions are str/],
  ['str(turn) == ""', 'turn', /needs a pointer/],
  ['((sample *)data)->word', 'sample *', /Write struct sample/],
  ['wide + 1', 'wide', /cast it to \(u64\)/],
  ['ratio > 1', 'ratio', /of type double/],
  ['turn # 1', '#', /no meaning/],
];

for (const [where, marked, explanation] of MISTAKES) {
  test(`--where '${where}'`, () => {
    const message = complaint({ where });
    assert.match(message, explanation);
    assert.equal(markedIn(message), marked);
  });
}

test('each flag has its own demands', () => {
  assert.match(complaint({ hist: 'path' }), /needs an integer/);
  assert.match(complaint({ by: ['huge'] }), /more than 128 bytes/);
  assert.match(complaint({ by: ['"text"'] }), /only be compared/);
  assert.match(complaint({ by: ['turn,'] }), /the expression ends/);
  assert.match(complaint({ events: true, maxEvents: 0 }), /--max-events must be/);
  assert.equal(
    complaint({ by: ['turn, str(data, 4)', 'comm'], hist: 'sample->bits', events: true, stacks: true }),
    null,
  );
});

test('a mistake is not hidden by a function that lacks the parameter', () => {
  assert.equal(markedIn(complaint({ where: 'cpu == 1 || hidden->word' }, [other, visit])), 'hidden');
  assert.match(complaint({ by: ['sample->wrod'] }, [visit, other]), /Did you mean word/);
  assert.match(complaint({ by: ['sample->wrod'] }, [other, visit]), /Did you mean word/);
});

test('size and depth have limits', () => {
  assert.match(complaint({ where: `${'('.repeat(400)}1${')'.repeat(400)}` }), /nested 32 deep/);
  assert.match(complaint({ where: Array(600).fill('turn').join('+') }), /1000 tokens/);
  assert.equal(complaint({ where: Array.from({ length: 200 }, (_, n) => `turn==${n}`).join('||') }), null);
  // Each level uses the one inside it twice.
  assert.match(complaint({ where: `${'turn<<('.repeat(30)}turn${')'.repeat(30)}` }), /too complex/);
});

test('any string of tokens is accepted or refused with a usage error', () => {
  const words =
    'sample turn path wide inner huge comm pid word next numbers GREEN str struct int 0 7 "a" ( ) [ ] -> . , * & - ! == < << && || / \x1b';
  const text = fc.array(fc.constantFrom(...words.split(' ')), { maxLength: 7 }).map((tokens) => tokens.join(' '));
  fc.assert(
    fc.property(text, fc.constantFrom('by', 'hist', 'where'), (expression, flag) => {
      const message = complaint({ [flag]: flag === 'by' ? [expression] : expression });
      assert.ok(!message?.includes('\x1b'));
    }),
    { numRuns: 5000, seed: 6 },
  );
});

test('a parameter is suggested once, without its type', () => {
  assert.match(complaint({ by: ['sampl'] }), /Did you mean sample\?/);
});
