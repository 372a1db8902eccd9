// `inlinetrace serve`: its flags and help.

import { type Command, Option } from 'commander';
import type { ServeFlags } from './run';

const EXAMPLES = `
CONFIG is YAML. A probe takes the library's options by the same names:
  probes:
    - name: fsyncs
      patterns: [vfs_fsync]
      by: [datasync]
      latency: true

It serves /metrics and /debug/pprof/profile?seconds=N. SIGHUP reads CONFIG again.

Examples:
  inlinetrace serve --check serve.yaml                 is the file well formed?
  sudo inlinetrace serve serve.yaml                    on loopback
  sudo inlinetrace serve serve.yaml --listen [::]:9763 on every interface`;

export function registerServe(program: Command): void {
  program
    .command('serve')
    .description('count for as long as it runs, and export the counts to Prometheus (needs root)')
    .argument('<CONFIG>', 'the file that says what to count')
    .option('--listen <HOST:PORT>', "the address to serve on (default: CONFIG's, or 127.0.0.1:9763)")
    .option('--btf <PATH|URL>', "the metadata's folder or store, in place of CONFIG's")
    .option('--allow-http', 'let a store be read over plain HTTP')
    .option('--check', 'only check CONFIG, which needs neither root nor metadata')
    .addOption(
      new Option('--dry-run', 'also look its functions and expressions up, and attach nothing').conflicts('check'),
    )
    .addHelpText('after', EXAMPLES)
    .action(async (file: string, flags: ServeFlags) => (await import('./run')).runServe(file, flags));
}
