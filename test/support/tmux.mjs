// Drives a program in a real terminal: a private tmux server with one shell, on the host or in a guest.

import { spawnSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { quote, temporaryDirectory } from './host.mjs';
import { needPackages } from './packages.mjs';

const PATIENCE_SECONDS = 120;
export const PROMPT = /^\$ ?\n*$(?![\s\S])/m;

function runOnHost([program, ...args]) {
  const { stdout, stderr, status } = spawnSync(program, args, { encoding: 'utf8' });
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} failed: ${stderr}`);
  return stdout;
}

/** Gives a terminal that shows the prompt `$`. `close` it when done. */
export async function openTerminal({ width = 80, height = 24, vm = null, cwd = '/' } = {}) {
  needPackages(['tmux']);
  const folder = vm === null ? temporaryDirectory('tmux') : (await vm.check(['mktemp', '-d'])).trim();
  const tmux = async (...args) => {
    const command = ['env', '-u', 'TMUX', 'tmux', '-u', '-f', '/dev/null', '-S', `${folder}/socket`, ...args];
    return vm === null ? runOnHost(command) : vm.check(command);
  };
  const shell = `env -u NO_COLOR -u LC_ALL -u LC_CTYPE -u COLORTERM LANG=C.UTF-8 TERM=tmux-256color HISTFILE=/dev/null PS1='$ ' bash --norc`;
  await tmux('new-session', '-d', '-x', String(width), '-y', String(height), '-c', cwd, shell);

  const terminal = {
    /** Key names as tmux spells them. */
    keys: (...keys) => tmux('send-keys', '--', ...keys),
    type: (text) => tmux('send-keys', '-l', '--', text),
    /** Shell text, or a list of words. */
    async run(command) {
      await terminal.type(`${Array.isArray(command) ? command.map(quote).join(' ') : command}\r`);
    },
    screen: (...flags) => tmux('capture-pane', '-p', ...flags),
    /** The screen and all that has scrolled off it, with wrapped lines joined. */
    history: () => terminal.screen('-J', '-S', '-'),
    /** A tmux format, such as `#{alternate_on}`. */
    state: async (format) => (await tmux('display-message', '-p', format)).trim(),
    resize: (columns, lines) => tmux('resize-window', '-x', String(columns), '-y', String(lines)),
    /** Gives the first screen that fits a pattern or passes a test. */
    async waitFor(wanted) {
      const deadline = Date.now() + PATIENCE_SECONDS * 1000;
      for (;;) {
        const screen = await terminal.screen();
        if (wanted instanceof RegExp ? wanted.test(screen) : wanted(screen)) return screen;
        if (Date.now() > deadline) throw new Error(`The screen never showed ${wanted}:\n${screen}`);
        await sleep(vm === null ? 25 : 300);
      }
    },
    close: () => tmux('kill-server'),
  };
  await terminal.waitFor(PROMPT);
  return terminal;
}
