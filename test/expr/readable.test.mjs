// Named columns, ?:, byte order and addresses. test/slow/recipes.slow.mjs has packets, paths and string classes.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { columnName } from '../../dist/src/expr/syntax.js';
import { valuesFromCompiler } from '../support/expressions.mjs';
import { wordOf } from '../support/terms.mjs';
import { FIRST, queryOf, shown, siteOf } from './setting.mjs';

const [visit, peer] = [siteOf('visit'), siteOf('peer')];
const AT_VISIT = [FIRST, 3n, 0n, FIRST, 0n];
const AT_PEER = [37151n, 16777343n, 0x0100000000000000n, 0n];

function expectAll(site, registers, cases) {
  assert.deepEqual(Object.fromEntries(Object.keys(cases).map((text) => [text, shown(text, site, registers)])), cases);
}

test('a column goes by its name', () => {
  assert.deepEqual(queryOf({ by: ['a=turn, turn == 1', 'b = turn', 'a=turn'] }, [visit]).by.map(columnName), [
    'a',
    'turn == 1',
    'b',
  ]);
  assert.throws(() => queryOf({ by: ['turn=1, turn'] }, [visit]), /Two columns are called turn/);
});

test('?: has the precedence and the conversions of C', () => {
  const expressions = [
    'sample->flag ? sample->word : sample->uword',
    '!sample->flag ? sample->ubig : sample->tiny',
    '0 || 0 ? 1 : 1 ? 2 + 3 : 4',
    '1 ? 0 ? 5 : 6 : 7',
    '(sample->next ? sample->next : sample)->word',
    '(1 ? sample->bits : sample->bits) - 2000000',
  ];
  assert.deepEqual(
    expressions.map((text) => shown(text, visit, AT_VISIT)),
    valuesFromCompiler(expressions),
  );
});

test('?: reads only the side that it chooses, and keeps strings and enums', () => {
  expectAll(visit, AT_VISIT, {
    'turn ? 1 : sample->next->next->word': '1',
    'sample->next->next->word ? 1 : 1': null,
    'turn < 0 ? "below" : turn ? "above" : "zero"': 'above',
    'turn ? sample->name : sample->inner.label': 'eighteen',
    'turn ? sample->colour : sample->next->colour': 'GREEN',
  });
  assert.throws(() => queryOf({ by: ['turn ? "a" : 1'] }, [visit]), /do not go together/);
});

test('a big-endian number is raw as in C, and decoded on request', () => {
  expectAll(peer, AT_PEER, {
    port: '37151',
    'port == 37151': 'true',
    'p=port': '8081',
    'c=cookie': '1',
    'ntohs(port)': '8081',
    'ntohl(address)': '2130706433',
    'ntop(address)': '127.0.0.1',
    'ntop(address) == "127.0.0.1"': 'true',
    'ntop(address) == "7f00:1::"': 'false',
  });
  const codes = (text) => queryOf(text, [peer]).notes.map(({ code }) => code);
  assert.deepEqual([{ by: ['port'] }, { where: 'port == 80' }].flatMap(codes), ['network-order', 'network-order']);
  assert.deepEqual(codes({ by: ['p=port'], where: 'port != 0 && ntohs(port) == 80' }), []);
  assert.throws(() => codes({ by: ['ntohs(address)'] }), /16 bits is needed/);
  assert.throws(() => codes({ where: 'ntop(address) == "localhost"' }), /not an IP address/);
});

test('people are shown its value, and a condition means the same for them', () => {
  const forPeople = (text) => shown(text, peer, AT_PEER, { forPeople: true });
  assert.deepEqual(['port', 'cookie', 'port == 37151'].map(forPeople), ['8081', '1', 'true']);
  const [port] = queryOf({ forPeople: true }, [peer]).argumentsAt(peer, peer.probes[0].locations);
  assert.equal(wordOf(port.fetch.words[0], { registers: AT_PEER }), 8081n);
  assert.deepEqual(queryOf({ hist: 'port' }, [peer]).notes[0].code, 'network-order');
});

test('the two byte orders never meet', () => {
  expectAll(peer, AT_PEER, {
    'web=port == 8081': 'true',
    'next=port + 1': '8082',
    'p=cookie ? port : 1': '8081',
    'p=ntohs(port)': '8081',
    'ntohs(port) == port': 'true',
    'port == ntohs(8081)': 'true',
    'ntohs(port) == ntohs(8081)': 'true',
    'ntop(ntohl(address) & 0xffffff00)': '127.0.0.0',
    'net=ntop(address & 0xffffff00)': '127.0.0.0',
    'a=ntop((u32)address)': '127.0.0.1',
    'ntop(address & 0x00ffffff)': '127.0.0.0',
  });
  assert.equal(shown('cookie ? port : 0', peer, AT_PEER, { forPeople: true }), '8081');
});

test('$func chooses what suits each function', () => {
  const text = '$func == "peer" ? "none" : sample->colour';
  assert.equal(shown(text, peer, AT_PEER, { others: [visit] }), 'none');
  assert.equal(shown(text, visit, AT_VISIT, { others: [peer] }), 'GREEN');
  assert.deepEqual(queryOf({ by: [text] }, [visit, peer]).notes, []);
  expectAll(peer, AT_PEER, { $func: 'peer', '"peer" != $func': 'false' });
  assert.throws(() => queryOf({ where: '$func == "pear"' }, [peer]), /No selected function.*Did you mean peer/s);
});

test('16 bytes are an IPv6 address', () => {
  const address = 'a00:0:ecff:ffff:1e00:0:d8ff:ffff';
  expectAll(visit, AT_VISIT, { 'ntop(sample->numbers)': address, [`ntop(&sample->numbers) == "${address}"`]: 'true' });
});

test('a socket address does not pass for an IPv6 address', () => {
  const by = (text) => queryOf({ by: [text] }, [peer]).by;
  for (const text of ['ntop((struct sockaddr_in *)sk)', 'ntop(*(struct sockaddr_in *)sk)'])
    assert.throws(() => by(text), /needs the address alone[\s\S]*sin_addr/);
  assert.equal(by('ntop(((struct sockaddr_in *)sk)->sin_addr)').length, 1);
});

test("a member behind one of the kernel's macros is suggested", () => {
  assert.throws(() => queryOf({ by: ['sk->sk_state'] }, [peer]), /Did you mean __sk_common\.skc_state\?$/);
});
