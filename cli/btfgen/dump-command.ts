import type { Command } from 'commander';
import type { DumpFlags } from './dump';

export function registerDump(program: Command): void {
  program
    .command('dump')
    .description("print BTF in bpftool's raw format, the location kinds included")
    .argument('<FILE>', 'raw BTF, or an ELF file with a .BTF section')
    .option(
      '-B, --base-btf <PARENT>',
      'the BTF that FILE is split on; repeat it for a chain, vmlinux first',
      (path: string, earlier?: string[]) => [...(earlier ?? []), path],
    )
    .option('--section <NAME>', 'the section to print if FILE is ELF, such as .BTF.inline (default: .BTF)')
    .option('--json', "print bpftool's JSON")
    .addHelpText(
      'after',
      `
Examples:
  btfgen dump vmlinux.BTF
  btfgen dump -B vmlinux.BTF vmlinux.BTF.inline | grep "func='vfs_fsync("
  btfgen dump -B vmlinux.BTF -B ext4.BTF --json ext4.BTF.inline`,
    )
    .action(async (file: string, _: DumpFlags, command: Command) => {
      const { runDump } = await import('./dump');
      // btfgen itself has a --json too, and takes it wherever it stands.
      await runDump(file, command.optsWithGlobals<DumpFlags>());
    });
}
