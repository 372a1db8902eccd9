// The cases of test/vm/programs.vm.mjs. They run in one process in the guest, since each start of Node costs seconds
// there: `node guest-cases.mjs PROGRAMS_JSON` prints what became of each.

import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { copyFileSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { tryReadText } from '../../dist/src/host/files.js';
import { Instructions } from '../../dist/src/trace/program/instructions.js';
import {
  begin,
  choose,
  copyOf,
  groupsOf,
  hitsOf,
  noteCodes,
  server,
  tidy,
  traceCommand,
  traceProcess,
  until,
} from './guest-tracing.mjs';

const outputOf = (program, ...args) => execFileSync(program, args, { encoding: 'utf8' });

function ownLinks(type) {
  const infos = readdirSync('/proc/self/fdinfo').map((name) => tryReadText(`/proc/self/fdinfo/${name}`) ?? '');
  return infos.filter((info) => info.includes(`link_type:\t${type}\n`)).length;
}

function replace(path, replacement) {
  copyFileSync(replacement, `${path}.new`);
  renameSync(`${path}.new`, path);
}

/** The selection of one function, with other probes for its first site. */
function withProbeAt({ selection, images }, address) {
  const [selected] = selection.functions;
  const [first, ...others] = selected.sites;
  const site = Object.create(first, { probes: { value: [{ ...first.probes[0], address: address(first) }] } });
  const functions = [{ ...selected, sites: [site, ...others] }, ...selection.functions.slice(1)];
  return { images, selection: { ...selection, functions } };
}

/** Those that read values, which not every kernel can. */
export const READING_CASES = {
  async 'arguments come from user memory, at a random address too'({ steps }) {
    const observe = { by: ['item->label', 'item->colour'], where: 'stride >= 10' };
    const { named } = await traceCommand(['step'], [steps, 'run', '101'], { binary: steps, observe });
    assert.deepEqual(groupsOf(named.step), { 'spare,BLUE': 101, 'even,RED': 51, 'odd,GREEN': 50 });
  },

  async "a C++ method's arguments and members are read"({ clangWorkers }) {
    const observe = { by: ['value', 'this->used'], where: 'this->used < 2' };
    const { named } = await traceCommand(['store::Ring::put'], [clangWorkers, '50'], { binary: clangWorkers, observe });
    assert.deepEqual(groupsOf(named['store::Ring::put']), { '0,0': 4, '1,1': 4, '-5,0': 4, '-5,1': 4 });
  },

  async 'a Rust program is counted by qualified name, with its arguments'({ ledger }) {
    const name = 'ledger::books::Account::post';
    const observe = { by: ['self->number', 'amount'] };
    const { named, output } = await traceCommand([name], [ledger, '101'], { binary: ledger, observe });
    assert.equal(named[name].hits, 202);
    assert.deepEqual(groupsOf(named[name]), { '42,0': 51, '42,1': 50, '42,-7': 51, '42,-8': 50 });
    assert.equal(output, outputOf(ledger, '101'));
  },
};

export const CASES = {
  ...READING_CASES,

  async 'a PIE and its library are counted in threads and children, and not in a bystander'({ steps, links }) {
    const bystander = await server([steps, 'serve']);
    const result = await traceCommand(['step', 'take_ticket', 'pad', 'libscale:clamp'], [steps, 'family', '101'], {
      binary: steps,
      async meanwhile() {
        assert.deepEqual([ownLinks('uprobe_multi'), ownLinks('perf')], links);
        await bystander.ask(7);
      },
    });
    assert.deepEqual(hitsOf(result), { step: 909, take_ticket: 303, pad: 303, clamp: 606 });
    assert.equal(result.named.step.accuracy, 'exact');
    assert.equal(result.output, outputOf(steps, 'family', '101'));
    assert.deepEqual(noteCodes(result), ['bystanders']);
    assert.equal(result.lostHits, 0);
    assert.ok(result.overhead.nanosecondsPerHit > 0);
  },

  async 'fixed-address and stripped static programs are counted'({ fixed, stripped }) {
    for (const binary of [fixed, stripped]) {
      const result = await traceCommand(['step', 'take_ticket'], [binary, 'run', '53'], { binary });
      assert.deepEqual(hitsOf(result), { step: 159, take_ticket: 53 });
      assert.equal(result.output, outputOf(binary, 'run', '53'));
    }
  },

  async 'a process is probed alone, through adding, removing and suspending'({ steps }) {
    const [traced, other] = [await server([steps, 'serve']), await server([steps, 'serve'])];
    const { selection, images } = await choose(['step', 'pad', 'take_ticket'], { binary: steps, pid: traced.pid });
    const [step, pad, ticket] = selection.functions;
    const chosen = { images, selection: { ...selection, functions: [step, pad] } };
    const { session } = await begin(chosen, { pid: traced.pid });
    const hits = (chosen) =>
      session.read({ ...selection, functions: [chosen] }).functions[0].sites.map((site) => site.hits);
    assert.equal(await traced.ask(10), await other.ask(10));
    await session.add(ticket.sites);
    await session.remove(pad.sites);
    await traced.ask(20);
    assert.deepEqual([hits(step), hits(ticket), hits(pad)], [[30, 30, 30], [20], [null]]);
    await session.suspend();
    await traced.ask(1000);
    await session.resume();
    await traced.ask(40);
    assert.deepEqual([hits(step), hits(ticket)], [[70, 70, 70], [60]]);
    // The kernel maps a page for stepping into each process that has hit a uprobe.
    const wasHit = ({ pid }) => readFileSync(`/proc/${pid}/maps`, 'utf8').includes('[uprobes]');
    assert.deepEqual([wasHit(traced), wasHit(other)], [true, false]);
    await session.suspend();
    await traced.quit();
    await session.resume();
    await session.ended;
    assert.deepEqual(noteCodes(await session.stop()), ['suspended', 'target-exited']);
  },

  async 'a process is traced in the file that it loaded, after that is replaced'({ steps, rebuilt }) {
    const binary = copyOf(steps);
    const traced = await server([binary, 'serve']);
    replace(binary, rebuilt);
    rmSync(join(dirname(binary), 'libscale.so.1'));
    const run = await traceProcess(['step', 'libscale:clamp'], { binary, pid: traced.pid });
    await traced.ask(31);
    const result = await run.stop();
    assert.deepEqual(hitsOf(result), { step: 93, clamp: 62 });
    assert.deepEqual(noteCodes(result), ['other-file']);
  },

  async 'a stripped program in another mount namespace is traced with the debug file that is there'({ contained }) {
    const folder = mkdtempSync('/tmp/container-');
    const script = 'mount -t tmpfs none "$0" && cp "$1"/* "$0" && exec "$0/steps" serve';
    const traced = await server(['unshare', '--mount', 'sh', '-c', script, folder, dirname(contained)]);
    assert.deepEqual(readdirSync(folder), []);
    const run = await traceProcess(['steps:step', 'libscale:clamp'], { pid: traced.pid });
    await traced.ask(37);
    assert.deepEqual(hitsOf(await run.stop()), { step: 111, clamp: 74 });
  },

  async 'a process whose first thread exits is cut short, and can be attached again'({ steps }) {
    const traced = await server([steps, 'orphan']);
    const before = await traceProcess(['step'], { binary: steps, pid: traced.pid });
    await traced.ask(5);
    process.kill(traced.pid, 'SIGUSR1');
    await until(() => /^State:\tZ/m.test(tryReadText(`/proc/${traced.pid}/status`)));
    const { hits, accuracy } = (await before.stop()).named.step;
    assert.deepEqual([hits, accuracy], [15, 'lower-bound']);
    const after = await traceProcess(['steps:step'], { pid: traced.pid });
    await traced.ask(11);
    assert.deepEqual(hitsOf(await after.stop()), { step: 33 });
  },

  async 'a file that is overwritten in place loses its probes first'({ steps, shifted }) {
    const binary = copyOf(steps);
    const run = await traceProcess(['step', 'pad'], { binary });
    outputOf(binary, 'run', '3');
    await promisify(execFile)('cp', [shifted, binary]);
    assert.equal(outputOf(binary, 'run', '50'), outputOf(shifted, 'run', '50'));
    const result = await run.stop();
    assert.deepEqual([result.named.step.hits, result.named.step.accuracy], [9, 'lower-bound']);
    assert.match(result.notes[0].text, /was opened for writing/);
  },

  async 'a file that is replaced or never loaded gives no confident 0'({ steps, rebuilt }) {
    const binary = copyOf(steps);
    const elsewhere = await traceCommand(['step'], ['env', steps, 'run', '5'], { binary });
    assert.deepEqual([elsewhere.named.step.accuracy, noteCodes(elsewhere)], ['lower-bound', ['never-loaded']]);
    const idle = await traceCommand(['step'], ['env', binary, 'wrong-mode'], { binary });
    assert.deepEqual([idle.named.step.hits, idle.named.step.accuracy, idle.status], [0, 'exact', 2]);
    const meanwhile = () => replace(binary, rebuilt);
    const replaced = await traceCommand(['step'], [binary, 'run', '5'], { binary, meanwhile });
    assert.deepEqual([replaced.named.step.accuracy, noteCodes(replaced)], ['lower-bound', ['replaced']]);
  },

  async 'a rebuild or an exit just before attaching gets a message'({ steps, rebuilt }) {
    const binary = copyOf(steps);
    const stale = await choose(['step'], { binary });
    replace(binary, rebuilt);
    await assert.rejects(begin(stale), { code: 'mismatch', message: /has been rebuilt or changed since its metadata/ });
    const traced = await server([steps, 'serve']);
    const chosen = await choose(['step'], { binary: steps, pid: traced.pid });
    await traced.quit();
    await assert.rejects(begin(chosen, { pid: traced.pid }), { message: /no process \d+.*may have exited/ });
  },

  async 'metadata that points inside an instruction is refused, and the program unharmed'({ steps }) {
    const chosen = withProbeAt(await choose(['step'], { binary: steps }), ({ address }) => address + 1n);
    const { named, output } = await traceCommand([], [steps, 'run', '17'], { chosen });
    assert.deepEqual(
      named.step.sites.map(({ hits, refused }) => hits ?? refused.code),
      ['not-an-instruction', 17, 17],
    );
    assert.equal(output, outputOf(steps, 'run', '17'));
  },

  async 'an instruction that only the kernel is known to refuse is no silent 0'({ steps }) {
    const binary = copyOf(steps);
    const chosen = withProbeAt(await choose(['take_ticket', 'step'], { binary }), ({ address }) => address);
    const { judge } = Instructions.prototype;
    Instructions.prototype.judge = function (address) {
      const verdict = judge.call(this, address);
      // This program's code lies at its own offsets.
      return verdict.offset === undefined ? { offset: Number(address), kind: 'plain', form: 'stepped' } : verdict;
    };
    try {
      const { named } = await traceCommand([], [binary, 'run', '19'], { chosen });
      assert.deepEqual([named.take_ticket.sites[0].refused.code, named.step.hits], ['instruction', 57]);
    } finally {
      Instructions.prototype.judge = judge;
    }
  },

  async "functions inlined in Debian's libc are counted"({ steps }) {
    const result = await traceCommand(['libc:tcache_put', 'libc:tcache_get'], [steps, 'heap', '499']);
    // The first block comes from the top of the heap, and each later one from the cache.
    assert.deepEqual(hitsOf(result), { tcache_put: 499, tcache_get: 498 });
    assert.ok(result.functions.every(({ sites }) => sites.every(({ kind }) => kind === 'inline')));
  },

  async 'a threaded C++ program is counted by qualified name, templates together'({ workers }) {
    const patterns = ['store::Ring::put', '*::Meter::bump'];
    const counted = await traceCommand(patterns, [workers, '503'], { binary: workers });
    assert.deepEqual(hitsOf(counted), { 'store::Ring::put': 4024, '(anonymous namespace)::Meter::bump': 2012 });
    assert.equal(counted.output, outputOf(workers, '503'));
  },
};

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const outcomes = {};
  // A session's own timers do not keep a process alive.
  const alive = setInterval(() => {}, 1000);
  for (const [name, check] of Object.entries(CASES)) {
    const began = Date.now();
    const failure = await check(JSON.parse(process.argv[2])).then(
      () => null,
      (error) => error.stack,
    );
    await tidy();
    outcomes[name] = failure;
    console.error(`${failure ?? 'ok'} ${name} (${Date.now() - began} ms)`);
  }
  clearInterval(alive);
  console.log(JSON.stringify(outcomes));
}
