import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { jsonDocument } from '../../dist/src/report/json.js';
import { JsonWriter } from '../../dist/src/report/json-writer.js';

test('the pieces of a document are the bytes that JSON.stringify gives, with the same escapes', () => {
  const text = fc.oneof(
    fc.string(),
    fc.string({ unit: 'binary' }),
    fc.constantFrom('\u202e\u009b\x7f', '\ud800', `${'long'.repeat(100_000)}é`),
  );
  const value = fc.oneof(fc.jsonValue({ stringUnit: 'binary' }), text, fc.double(), fc.constant(undefined));
  const members = fc.dictionary(
    fc.string().map((name) => `_${name}`),
    value,
    { maxKeys: 3 },
  );
  const parts = fc.array(fc.record({ members, items: fc.array(value, { maxLength: 3 }) }), { maxLength: 3 });
  const property = fc.property(members, parts, (heading, inner) => {
    const json = new JsonWriter();
    const pieces = [];
    const take = () => {
      for (const piece of json.take()) pieces.push(Buffer.from(piece));
    };
    json.begin(heading, 'parts');
    for (const part of inner) {
      json.begin(part.members, 'items');
      for (const item of part.items) json.item(item);
      take();
      json.end();
    }
    json.end();
    take();
    const whole = { ...heading, parts: inner.map((part) => ({ ...part.members, items: part.items })) };
    assert.equal(Buffer.concat(pieces).toString(), jsonDocument(whole));
  });
  fc.assert(property, { numRuns: 150, seed: 17 });
});
