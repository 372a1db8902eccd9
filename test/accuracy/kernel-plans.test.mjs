// What the planner makes of the real kernels, as far as that can be told without running them.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { caveatNote, refusalNote } from '../../dist/src/sites/notes.js';
import { ALL_SERIES, kernel, kernelMetadata, runInlinetrace } from '../support/index.mjs';

function list(series, ...patterns) {
  const { stdout, stderr, status } = runInlinetrace([
    'list',
    '--btf',
    kernelMetadata(kernel(series)),
    '--json',
    ...patterns,
  ]);
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout).functions;
}

test('tcp_update_rtt_min shows both of its entries', () => {
  const [{ sites }] = list('6.12', 'tcp_update_rtt_min');
  assert.equal(new Set(sites.map(({ address }) => address)).size, 2);
  for (const { frames, refused, params } of sites) {
    assert.equal(frames[0].name, 'tcp_ack_update_rtt');
    assert.equal(refused, null);
    assert.ok(params.some(({ location }) => location !== null));
  }
});

for (const series of ALL_SERIES) {
  test(`${series}: a system call has one entry in each of its wrappers, though one macro makes them all`, () => {
    const functions = list(series, '__do_sys_*');
    const repeated = functions.filter(({ sites }) => new Set(sites.map(({ symbol }) => symbol)).size < sites.length);
    assert.ok(functions.length > 300);
    assert.deepEqual(
      repeated.map(({ name }) => name),
      [],
    );
  });

  test(`${series}: a tracepoint is not entered from another whose end was merged with its own`, () => {
    const [{ sites }] = list(series, 'trace_kfree_skb');
    assert.ok(sites.length >= 2);
    assert.equal(new Set(sites.map(({ symbol }) => symbol)).size, sites.length);
  });

  test(`${series}: refusals and freed code are predicted`, () => {
    const functions = list(series, 'xa_load', 'do_int3', 'irqentry_enter', 'start_kernel', 'vfs_read');
    const states = functions.map(({ name, sites }) => {
      const { refused, unreachable } = sites.find(({ kind }) => kind === 'outline');
      return [name, unreachable ? 'unreachable' : (refused?.code ?? null)];
    });
    assert.deepEqual(Object.fromEntries(states), {
      do_int3: 'blacklist',
      // It has no ftrace call either, and the blacklist has to win.
      irqentry_enter: 'blacklist',
      start_kernel: 'unreachable',
      vfs_read: null,
      xa_load: 'notrace',
    });
  });

  test(`${series}: nearly every jump label is planned around`, () => {
    const [{ sites }] = list(series, 'arch_static_branch');
    const open = sites.filter(
      ({ unreachable, refused }) => !unreachable && !['notrace', 'blacklist'].includes(refused?.code),
    );
    assert.ok(open.length > 1000);
    assert.ok(open.filter(({ refused }) => refused !== null).length < open.length / 10);
  });
}

test('a code from a newer file still gets a text, and stays text', () => {
  for (const noteOf of [caveatNote, refusalNote]) {
    assert.equal(noteOf('constructor').code, 'constructor');
    assert.match(noteOf('new\x1b[2J').text, /newer btfgen \(new\\x1b\[2J\)/);
  }
});
