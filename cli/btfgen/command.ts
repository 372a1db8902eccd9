// The flags and help of `btfgen`.

import { Command, InvalidArgumentError, Option } from 'commander';
import { VERSION } from '../../src/host/version';
import { registerDump } from './dump-command';
import type { BtfgenFlags } from './run';

const MAX_JOBS = 256;

function parseJobs(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) < 1 || Number(text) > MAX_JOBS) {
    throw new InvalidArgumentError(`Give a whole number from 1 to ${MAX_JOBS}.`);
  }
  return Number(text);
}

export function btfgenCommand(): Command {
  const program = new Command('btfgen')
    .description('Turn DWARF into BTF that says where each function was inlined, and where its arguments are there.')
    .version(VERSION)
    .argument('<ELF>', 'a vmlinux, module or program with debug info, or a folder of modules')
    .argument('[MODULE...]', "that kernel's modules (.ko, .ko.xz, .ko.zst, .ko.gz), or folders of them")
    .option('--split', 'write the locations to NAME.BTF.inline, as Linux 7.4 does, instead of into NAME.BTF')
    .option('-o, --output <DIR>', 'where to write', '.')
    .addOption(
      new Option(
        '--store <DIR>',
        'write one compressed file for each build ID, for a web server; implies --split',
      ).conflicts(['output', 'module']),
    )
    .option('-j, --jobs <N>', 'threads (default: one for each CPU, 8 at most)', parseJobs)
    .option('--base <FILE>', "base BTF for an ELF that has none of its own; for modules alone, their kernel's")
    .option('--debug-file <FILE>', 'the separate debug file of ELF, if it is not in a usual place')
    .option('--no-ranges', 'with --split, leave out NAME.ranges, which gives every address its inline chain and line')
    .option('--no-flow', 'with --split, leave out NAME.flow, which --lines, --calls and --latency need')
    .option('--force', 'replace files that another tool wrote, and redo what has not changed')
    .option('--module', "also build inlinetrace_vmlinux.ko, which carries vmlinux's metadata")
    .addOption(
      new Option('--compress <FORMAT>', 'how to compress that module (default: xz)').choices([
        'xz',
        'zstd',
        'gzip',
        'none',
      ]),
    )
    .option('--kdir <DIR>', 'the kernel headers to build that module with (default: /lib/modules/RELEASE/build)')
    .option('--json', 'print the summary as JSON')
    .option('-q, --quiet', 'print no summary')
    .addHelpText(
      'after',
      `
Examples:
  btfgen --split /usr/lib/debug/boot/vmlinux-$(uname -r)
  btfgen --split -o /lib/modules/$(uname -r)/inlinetrace vmlinux /usr/lib/debug/lib/modules/$(uname -r)
  btfgen --split --base /sys/kernel/btf/vmlinux my_driver.ko
  btfgen --store /srv/inlinetrace vmlinux /usr/lib/debug/lib/modules/$(uname -r)
  btfgen --split --module --compress zstd vmlinux`,
    )
    .action(async (first: string, modules: string[], flags: BtfgenFlags) => {
      const { runBtfgen } = await import('./run');
      await runBtfgen([first, ...modules], flags);
    });
  registerDump(program);
  return program;
}
