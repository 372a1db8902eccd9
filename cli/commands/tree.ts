// The `inlinetrace` command tree. A command's file holds only its flags and imports its work when it runs,
// so that each command loads no more than it uses.

import { Command } from 'commander';
import { VERSION } from '../../src/host/version';
import { registerAttach } from './attach/command';
import { registerCompletion } from './completion/command';
import { registerDiff } from './diff';
import { registerDoctor } from './doctor/command';
import { registerList } from './list/command';
import { registerLocate } from './locate/command';
import { registerReport } from './report';
import { registerServe } from './serve/command';
import { registerTop } from './top';

const EXAMPLES = `
Examples:
  sudo inlinetrace doctor                          can this machine trace?
  sudo inlinetrace top                             where does the CPU time go?
  sudo inlinetrace attach tcp_v4_rcv               watch it, and the calls inlined into it
  sudo inlinetrace attach vfs_fsync -- sync FILE   count one command's calls
  inlinetrace list -v vfs_fsync                    where its copies are
  inlinetrace attach --help                        a command's flags and more examples`;

export function inlinetraceCommand(): Command {
  const program = new Command('inlinetrace')
    .description('Count every copy of a function, inlined ones included, in the kernel or in a program.')
    .version(VERSION)
    .addHelpText('after', EXAMPLES);
  registerTop(program);
  registerList(program);
  registerAttach(program);
  registerLocate(program);
  registerServe(program);
  registerReport(program);
  registerDiff(program);
  registerDoctor(program);
  registerCompletion(program);
  return program;
}
