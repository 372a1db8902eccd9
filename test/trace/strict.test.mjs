import assert from 'node:assert/strict';
import { test } from 'node:test';
import { requireComplete } from '../../dist/cli/commands/attach/strict.js';

const judge = (outcome) => () => requireComplete({ functions: [] }, { sites: new Map(), lostHits: 0, ...outcome });

test('--strict fails on whatever is missing from a result', () => {
  const refused = new Map([['site', { refused: { code: 'notrace', text: '' } }]]);
  assert.throws(judge({ sites: refused, lostHits: 2 }), { code: 'incomplete', message: /1 site refused, 2 hits lost/ });
  assert.throws(judge({ observations: { events: { lost: 3 }, untallied: new Map() } }), /3 events lost/);
  assert.throws(judge({ observations: { events: null, untallied: new Map([['site', 4]]) } }), /4 hits in no group/);
  assert.doesNotThrow(judge({ observations: { events: { lost: 0, skipped: 9 }, untallied: new Map() } }));
});
