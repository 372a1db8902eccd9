// The exporter's configuration, as the command reads it.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import * as consumers from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseListenAddress, readServeConfig } from '../../dist/src/serve/config.js';
import { INLINETRACE, PROJECT_ROOT, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';

const folder = temporaryDirectory('serve');
const file = join(folder, 'serve.yaml');
const PROBE = 'probes:\n  - name: a\n    patterns: [f]\n';

function read(text, flags) {
  writeFileSync(file, text);
  return readServeConfig(file, flags);
}

test('the packaged sample passes --check, and a mistake ends with status 2', () => {
  const good = runInlinetrace(['serve', '--check', join(PROJECT_ROOT, 'packaging/serve.yaml')]);
  assert.deepEqual([good.status, good.stdout], [0, 'The configuration is valid: 1 probe.\n']);
  writeFileSync(file, `${PROBE}    cpus: 0-3\n`);
  const bad = runInlinetrace(['serve', '--check', file]);
  assert.deepEqual([bad.status, bad.stderr], [2, `inlinetrace: ${file}:4: cpus must be a list of whole numbers.\n`]);
});

test('a SIGHUP before the file is read does not end it, and a pipe is read to its end', async () => {
  const pipe = join(folder, 'pipe.yaml');
  runTool('mkfifo', [pipe]);
  const child = spawn(process.execPath, [INLINETRACE, 'serve', pipe]);
  const ending = Promise.all([consumers.text(child.stderr), once(child, 'exit')]);
  // This returns when the command opens the other end.
  const writer = await open(pipe, 'w');
  child.kill('SIGHUP');
  // Neither part is a configuration that could attach.
  await writer.write('probes:\n  - name: a\n');
  await sleep(50);
  await writer.write('    patterns: [f]\n    cpus: 0-3\n');
  await writer.close();
  assert.deepEqual(await ending, [`inlinetrace: ${pipe}:4: cpus must be a list of whole numbers.\n`, [2, null]]);
});

test('every mistake is reported with its line', () => {
  for (const [text, line, cause] of [
    ['', 1, /must be a mapping/],
    ['listen: 9000\n', 1, /no `probes:` list/],
    [`${PROBE}\tby: [x]\n`, 4, /Tabs/],
    [`${PROBE}    patterns: [g]\n`, 4, /unique/],
    [`${PROBE}    pids: 3\n`, 4, /no option 'pids'/],
    [`${PROBE}    events: true\n`, 4, /no option 'events'/],
    [`${PROBE}    where:\n`, 4, /where must be a string/],
    [`${PROBE}    where: !done\n`, 4, /Quote a value that begins with !/],
    [`${PROBE}    where: ! done\n`, 4, /Quote a value that begins with !/],
    [`${PROBE}    where: a ==\n`, 4, /where: 'a =='/],
    [`${PROBE}    within: [*_rcv]\n`, 4, /Quote a value that begins with \*/],
    [`${PROBE}    within:\n      - g\n      - 'loop:'\n`, 6, /names no function/],
    [`${PROBE}    by:\n      - comm\n      - probe\n`, 6, /label probe is taken/],
    [`${PROBE}    by: [a->b, a.b]\n`, 4, /label a_b is taken/],
    [`${PROBE}    by: {a-b: x}\n`, 4, /'a-b' cannot be a label/],
    [`${PROBE}  - name: a\n    patterns: g\n`, 4, /earlier probe is named a/],
    [`${PROBE}  - name: b\n`, 4, /patterns/],
    [`${PROBE}listen: here\n`, 4, /not HOST:PORT/],
    [`${PROBE}---\n${PROBE}`, 4, /second document/],
  ]) {
    assert.throws(
      () => read(text),
      { code: 'usage', message: new RegExp(`^${file}:${line}: [^]*${cause.source}`) },
      text,
    );
  }
  assert.throws(() => read(Buffer.from(`\ufeff${PROBE}`, 'utf16le')), /not UTF-8/);
  assert.throws(() => read(PROBE + '#'.repeat(200_000)), /larger than/);
});

test("a probe is the library's request, however the file was saved", () => {
  const text = `btf: meta\n${PROBE}    inside: true\n    by: ['skb->len, $pid']\n  - {name: b, patterns: g, btf: 'https://x/y', by: {task: comm}}\n`;
  const config = read(text);
  const [first, second] = config.probes;
  assert.deepEqual([first.request.btf, first.request.inside], [join(folder, 'meta'), Infinity]);
  assert.deepEqual(Object.fromEntries(first.labels), { pid: '$pid', skb_len: 'skb->len' });
  assert.deepEqual([second.request.btf, second.request.patterns, second.request.by], ['https://x/y', ['g'], ['comm']]);
  assert.deepEqual(read(`\ufeff${text.replaceAll('\n', '  \r\n')}`), config);
  assert.equal(read(text, { btf: '/other' }).probes[0].request.btf, '/other');
});

test('it listens on loopback unless an address says otherwise', () => {
  const hosts = ['80', ':80', '0.0.0.0:80', '[::]:80'].map((text) => parseListenAddress(text).host);
  assert.deepEqual([read(PROBE).listen.host, ...hosts], ['127.0.0.1', '127.0.0.1', '127.0.0.1', '0.0.0.0', '::']);
});
