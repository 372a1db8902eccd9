// The text report of a real run.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { PROJECT_ROOT } from '../../dist/vm/cache.js';
import { attachCommand } from '../support/attach.mjs';
import { compileStatic, guest } from '../support/index.mjs';

test("the demo's report fits one screen, and reads as the path of a packet", async (context) => {
  const vm = await guest();
  const traffic = compileStatic(join(PROJECT_ROOT, 'vm/guest/traffic.c'));
  const text = await vm.check(attachCommand(vm, ['tcp_v4_rcv', '-a', '--', 'sh', '-c', `timeout 4 ${traffic}; true`]));
  const lines = text.trimEnd().split('\n');
  context.diagnostic(`${lines.length} lines of up to ${Math.max(...lines.map(({ length }) => length))} columns`);
  assert.ok(lines.length <= 45 && lines.every(({ length }) => length <= 100), text);
  assert.match(text, /^tcp_v4_rcv {2}net\/ipv4\/tcp_ipv4\.c:\d+\n {2}[\d,]+ hits in total \(exact\)/);
  assert.match(
    text,
    / 100% +__inet_lookup_skb [\s\S]* tcp_filter [\s\S]* tcp_v4_do_rcv\(\) [\s\S]*^Not listed: [\s\S]* rows with no\s+hits/m,
  );
  const called = [...text.matchAll(/[%x] {4}\S+ +tcp_ipv4\.c:(\d+)/g)].map(([, line]) => Number(line));
  assert.ok(called.length > 5, text);
  assert.deepEqual(
    called,
    called.toSorted((left, right) => left - right),
  );
});
