// Every inlinetrace and btfgen command of the README and the guide, as it is written there. Only its length is changed,
// and the process and the files that it leaves to the reader are supplied.

import assert from 'node:assert/strict';
import { copyFileSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { PROJECT_ROOT } from '../../dist/vm/cache.js';
import { built } from '../support/counted.mjs';
import {
  BTFGEN,
  compileStatic,
  fixture,
  guest,
  INLINETRACE,
  kernel,
  kernelMetadata,
  needPackages,
  runInlinetrace,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';

/** From fenced and from indented blocks, without `sudo` and comments. */
function commandsOf(page) {
  const lines = readFileSync(join(PROJECT_ROOT, page), 'utf8')
    .replace(/\\\n */g, '')
    .split('\n');
  return lines
    .map((line) => line.trim().replace(/^sudo | +# .*/g, ''))
    .filter((line) => /^(\w+ \| )?(inlinetrace [a-z]+\b|btfgen -)/.test(line) && !line.endsWith('.'));
}

const COMMANDS = [...new Set(['README.md', 'docs/guide.md'].flatMap(commandsOf))];

/** By a part of the command: what it has to find, and the situation that it is run in. */
const FINDINGS = [
  ['doctor', /ready/i],
  ['locate', /\(inlined\)/],
  ['-- sync', /^vfs_fsync .*\n {2}1 hit in total \(exact\)/],
  ['parse_header', /^parse_header .*\n {2}100 hits in total/],
  ['tcache_get', /^tcache_get .*\n.* [1-9][\d,]* hits /],
  ['tcp_v4_rcv --lines', /HITS +INSTRUCTIONS +INLINED +LINE/],
  ['handle_mm_fault', / __handle_mm_fault\(\) /, 'syncs'],
  ['--max-events', /^\d\d:\d\d:\d\d\.\d{6} .* vfs_fsync\(/m, 'syncs'],
  ['--by comm,flag', /HITS +SHARE +comm +flag\n +\d/],
  [
    'path(file)',
    /comm +path\n +5 .* first +\/tmp\/recipes\/db1\/wal\n +3 .* second +\/tmp\/recipes\/db2\/wal\n/,
    'syncs',
  ],
  [
    'sk_skb_reason_drop',
    /reason +to +port\b[\s\S]*\n +5 +\w+NO_SOCKET +127\.0\.0\.2 +8081\b.*\n +5 hits: [^:]* < tcp_v4_rcv/,
    'drops',
  ],
  ['tcp_listendrop', /port\n +6 +100% +8083\n/, 'drops'],
];

function shortened(command, situation) {
  if (situation !== undefined) return `${command} -- ${compileStatic(fixture('values/situations.c'))} ${situation}`;
  if (/ -d \d+| -- |--dry-run/.test(command)) return command.replace(/ -d \d+/, ' -d 1');
  return command.replace(/^inlinetrace (attach|top)\b/, '$& -d 1');
}

test('btfgen, on a build host', () => {
  const { vmlinux, debugModules } = kernel();
  const cwd = temporaryDirectory('build-host');
  symlinkSync(vmlinux, join(cwd, 'vmlinux'));
  const commands = COMMANDS.filter((command) => command.startsWith('btfgen'));
  assert.ok(commands.length > 0);
  for (const command of commands) {
    const words = command.replace('MODULE_DIR', join(debugModules, 'kernel/fs/overlayfs')).split(' ');
    runTool(process.execPath, [BTFGEN, ...words.slice(1)], { cwd });
  }
  for (const file of ['vmlinux.sites', 'overlay.sites']) assert.ok(existsSync(join(cwd, 'out', file)), file);
});

test('inlinetrace, on the traced machine', async (suite) => {
  needPackages(['libc6-dbg']);
  const cwd = temporaryDirectory('manual');
  const env = { XDG_CACHE_HOME: join(cwd, 'cache') };
  copyFileSync(built('gcc', ['-O2', '-g', fixture('manual/server.c')]), join(cwd, 'server'));
  // The programs' metadata is made here, where that is quick.
  assert.equal(runInlinetrace(['list', '-x', 'server', 'main', 'libc:tcache_get'], { cwd, env }).status, 0);
  const metadata = kernelMetadata(kernel(), ['overlay']);
  const traffic = compileStatic(join(PROJECT_ROOT, 'vm/guest/traffic.c'));
  const vm = await guest({ fresh: true });
  suite.after(() => vm.close());
  await vm.check(['cp', '-r', metadata, `/lib/modules/${vm.kernel.release}/inlinetrace`]);
  await vm.check('echo l > /proc/sysrq-trigger');
  await vm.start([traffic]);
  const server = await vm.start([join(cwd, 'server'), '--stay']);

  // Removing thousands of probes would hold up the runs after it.
  const isWide = (command) => Number(command.includes('spin_lock'));
  const commands = COMMANDS.filter((command) => !command.startsWith('btfgen')).sort(
    (left, right) => isWide(left) - isWide(right),
  );
  for (const [part] of FINDINGS)
    assert.ok(
      commands.some((command) => command.includes(part)),
      part,
    );
  for (const command of commands) {
    await suite.test(command, async () => {
      const [, expected = /\S/, situation] = FINDINGS.find(([part]) => command.includes(part)) ?? [];
      const script = shortened(command, situation).replace('-p 1234', `-p ${server.pid}`);
      if (command.includes('after.json')) copyFileSync(join(cwd, 'before.json'), join(cwd, 'after.json'));
      // A saved result needs neither root nor its kernel.
      const printed = /^inlinetrace (report|diff) /.test(script)
        ? runTool(process.execPath, [INLINETRACE, ...script.split(' ').slice(1)], { cwd })
        : await vm.check(script, { cwd, env, timeoutSeconds: 300 });
      const file = / -o (\S+)/.exec(command)?.[1];
      const output = file === undefined ? printed : readFileSync(join(cwd, file), 'latin1');
      assert.match(output, expected);
    });
  }
});
