// `npm run vm`: one command, or a shell, in the VM.

import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { InlinetraceError, messageOf } from '../src/base/error';
import { guestOf } from './guest';
import {
  ALL_SERIES,
  DEFAULT_SERIES,
  debianKernel,
  forgetKernel,
  kernelHeaders,
  ownKernel,
  type Series,
} from './kernels';
import { VirtualMachine } from './machine';
import { PLATFORMS, type PlatformName } from './platforms';
import { runOnTerminal, runStreaming } from './terminal';
import { quote } from './tools';

/** Folders that the guest has its own of, so that the host's cannot be the working folder there. */
const REPLACED_FOLDERS = /^\/(tmp|root|run|var\/tmp)?$|^\/(proc|sys|dev)(\/|$)/;

interface Flags {
  readonly arch: PlatformName;
  readonly kernel: string;
  readonly modules?: string;
  readonly append?: string;
  readonly share: string[];
  readonly timeout?: number;
  readonly debugFiles?: boolean;
  readonly kvm?: boolean;
  readonly paths?: boolean;
  readonly refresh?: boolean;
}

async function main(words: string[], flags: Flags): Promise<number> {
  // npm runs scripts in the checkout, and says here where the user was.
  const here = process.env.INIT_CWD ?? process.cwd();
  const debian = ALL_SERIES.includes(flags.kernel as Series) ? (flags.kernel as Series) : null;
  if (debian !== null && flags.refresh) forgetKernel(debian, flags.arch);
  if (flags.paths) {
    const kernel = debianKernel(flags.kernel as Series, flags.arch);
    process.stdout.write(`${JSON.stringify({ ...kernel, headers: kernelHeaders(kernel) }, null, 2)}\n`);
    return 0;
  }
  const onTerminal = process.stdin.isTTY && process.stdout.isTTY && flags.timeout === undefined;
  if (words.length === 0 && !onTerminal) {
    throw new InlinetraceError('usage', 'A shell needs a terminal. Name a command to run.');
  }
  if (debian === null && flags.arch !== 'x86-64') {
    throw new InlinetraceError('usage', `--arch ${flags.arch} boots only Debian's kernels: ${ALL_SERIES.join(', ')}.`);
  }
  const cwd = REPLACED_FOLDERS.test(here) ? '/' : here;
  const modules = flags.modules === undefined ? null : resolve(here, flags.modules);
  const machine = await VirtualMachine.start({
    kernel: debian ?? ownKernel(resolve(here, flags.kernel), modules),
    platform: flags.arch,
    append: flags.append,
    debugFiles: flags.debugFiles,
    kvm: flags.kvm,
    hostFolders: [...(cwd === '/' ? [] : [cwd]), ...flags.share.map((folder) => resolve(here, folder))],
  });
  const guest = guestOf(machine);
  const command = words.length === 1 ? words[0] : words.map(quote).join(' ') || 'bash';
  try {
    if (onTerminal) return await runOnTerminal(machine, guest, command, cwd);
    return await runStreaming(guest, command, cwd, flags.timeout ?? Number.POSITIVE_INFINITY);
  } finally {
    await guest.close();
  }
}

function parseSeconds(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('It must be a number of seconds.');
  return Number(text);
}

const program = new Command('npm run vm --')
  .description("Runs a command as root in a throwaway VM that sees this machine's files, and exits with its status.")
  .argument('[command...]', 'a program and its arguments, or one word of shell text (default: a shell)')
  .addOption(new Option('--arch <arch>', 'the kind of machine').choices(Object.keys(PLATFORMS)).default('x86-64'))
  .option('--kernel <kernel>', `${ALL_SERIES.join(', ')} for Debian's, or the path of a bzImage`, DEFAULT_SERIES)
  .option('--modules <dir>', "that bzImage's lib/modules/RELEASE folder")
  .option('--append <arguments>', 'more kernel arguments')
  .option('--share <dir>', 'show a folder under /tmp or /root too', (dir, dirs: string[]) => [...dirs, dir], [])
  .option('--timeout <seconds>', 'fail if the command takes longer', parseSeconds)
  .option('--debug-files', "let the guest read the cached kernel's debug files")
  .option('--kvm', 'use KVM instead of emulation')
  .option('--paths', "fetch Debian's kernel, print where its files are, and do not boot")
  .option('--refresh', "fetch Debian's current point release anew")
  .passThroughOptions()
  .parse();

main(program.args, program.opts<Flags>()).then(
  (status) => {
    process.exitCode = status;
  },
  (error: unknown) => {
    process.stderr.write(`vm: ${messageOf(error)}\n`);
    process.exitCode = 1;
  },
);
