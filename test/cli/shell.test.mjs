// Completion, driven through the real shells, and the man pages, read by a real formatter.

import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { btfgenCommand } from '../../dist/cli/btfgen/command.js';
import { inlinetraceCommand } from '../../dist/cli/commands/tree.js';
import {
  INLINETRACE,
  kernel,
  kernelMetadata,
  needPackages,
  PROJECT_ROOT,
  quote,
  runInlinetrace,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';

const home = temporaryDirectory();
const complete = (...words) => runInlinetrace(['__complete', '--', ...words]).stdout;

before(() => {
  needPackages(['zsh', 'fish', 'tmux', 'mandoc']);
  mkdirSync(join(home, 'bin'));
  const wrapper = `#!/bin/sh\nexec ${quote(process.execPath)} ${quote(INLINETRACE)} "$@"\n`;
  writeFileSync(join(home, 'bin/inlinetrace'), wrapper, { mode: 0o755 });
  writeFileSync(join(home, 'bin/btfgen'), '#!/bin/sh\n', { mode: 0o755 });
  writeFileSync(join(home, 'saved.json'), '');
  runTool('ln', ['-s', kernelMetadata(kernel()), join(home, 'meta')]);
});

test('the answer depends on the place in the command line', () => {
  assert.match(complete('inlinetrace', 'd'), /^words\ndiff\t.*\ndoctor\t.*\n$/);
  assert.equal(complete('inlinetrace', 'report', '-f', 'p'), 'words\npprof\n');
  assert.equal(complete('inlinetrace', 'attach', '--btf', ''), 'files\n');
  assert.equal(complete('inlinetrace', 'attach', 'f', '--', 'sl'), 'commands\n');
  assert.equal(complete('inlinetrace', 'attach', 'f', '--', 'sleep', ''), 'files\n');
  assert.equal(complete('inlinetrace', 'attach', '-d', ''), 'words\n');
  assert.equal(complete('btfgen', '--split', ''), 'files\n');
  assert.equal(complete('inlinetrace', 'list', '--btf', join(home, 'absent'), 'vfs_'), 'words\n');
});

test('completing a name never generates metadata', () => {
  assert.equal(complete('inlinetrace', 'list', '-k', kernel().vmlinux, 'vfs_fsync_r'), 'words\n');
});

const SHELLS = {
  bash: ['bash --norc', 'source <(inlinetrace completion bash)'],
  zsh: ['zsh -f', 'autoload compinit; compinit -u -D; source <(inlinetrace completion zsh)'],
  fish: ['fish --no-config', 'set fish_autosuggestion_enabled 0; inlinetrace completion fish | source'],
};

/** What is typed before Tab, and the line after it. */
const CASES = [
  ['inlinetrace att', 'inlinetrace attach'],
  ['inlinetrace list --btf ~/meta tcp_update_rtt_mi', 'inlinetrace list --btf ~/meta tcp_update_rtt_min'],
  ['inlinetrace list --btf=meta vmlinux:vfs_fsync_r', 'inlinetrace list --btf=meta vmlinux:vfs_fsync_range'],
  ['inlinetrace report --format=callg', 'inlinetrace report --format=callgrind'],
  ['inlinetrace report sav', 'inlinetrace report saved.json'],
  ['inlinetrace doctor --btf=sav', 'inlinetrace doctor --btf=saved.json'],
  ['btfgen --spl', 'btfgen --split'],
];

for (const [name, [shell, setup]] of Object.entries(SHELLS)) {
  test(`${name} completes commands, flags, files and function names`, async (context) => {
    const env = { HOME: home, PATH: `${join(home, 'bin')}:/usr/bin:/bin`, LC_ALL: 'C.UTF-8' };
    const tmux = (...args) => runTool('tmux', ['-S', join(home, `${name}.socket`), ...args], { env });
    async function waitFor(text) {
      for (let tries = 0; !tmux('capture-pane', '-p').includes(text); tries++) {
        assert.ok(tries < 600, `no "${text}" in:\n${tmux('capture-pane', '-p')}`);
        await sleep(50);
      }
    }
    tmux('-f', '/dev/null', 'new-session', '-d', '-x', '200', '-c', home, `env PATH=${quote(env.PATH)} ${shell}`);
    context.after(() => tmux('kill-server'));
    tmux('send-keys', `${setup}; echo loa''ded`, 'Enter');
    await waitFor('loaded');
    for (const [typed, completed] of CASES) {
      tmux('send-keys', 'C-u', typed, 'Tab');
      await waitFor(completed);
    }
  });
}

test('the man pages are well formed, and hold every flag and example of --help', () => {
  for (const program of [inlinetraceCommand(), btfgenCommand()]) {
    const path = join(PROJECT_ROOT, 'dist/man', `${program.name()}.1`);
    runTool('mandoc', ['-Tlint', '-Werror', path]);
    // Bold is a character, a backspace and the character again.
    const text = runTool('mandoc', ['-Tutf8', '-Owidth=200', path]).replace(/.[\b]/g, '');
    for (const command of [program, ...program.createHelp().visibleCommands(program)]) {
      let help = '';
      command.configureOutput({ writeOut: (part) => (help += part) }).outputHelp();
      const examples = help.match(/(?<=^ {2})(sudo )?(inlinetrace|btfgen) .*/gm) ?? [];
      for (const expected of [...command.options.map(({ flags }) => flags), ...examples]) {
        assert.ok(text.includes(expected), `${program.name()}.1 lacks: ${expected}`);
      }
    }
  }
});
