// The flags of `attach` that look at each hit: groups, histograms, conditions, events and stacks.

import { type Command, InvalidArgumentError } from 'commander';
import { DEFAULT_MAX_GROUPS } from '../../../src/run/request';

export const EXPRESSION_HELP = `
Expressions are C, over the function's parameters and pid, tid, cpu, comm and uid:
  --by datasync,comm
  --by 'file->f_path.dentry->d_name.name'
  --by 'file=path(file)'
  --by 'to=ntop(ip_hdr(skb)->daddr), port=tcp_hdr(skb)->dest'
  --hist 'skb->len'
  --where 'reason != SKB_CONSUMED && comm == "nginx"'
With $retval or $duration, each call is followed to its exit:
  --where '$retval < 0' -K
  --where '$duration > 5ms' --events
Quote them, or the shell takes the > of -> for a redirection.`;

function parseCount(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) === 0) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

/** Commander would keep the last one and say nothing, and the count would answer another question. */
function onlyOnce(remedy: string): (text: string, earlier?: string) => string {
  return (text, earlier) => {
    if (earlier !== undefined) throw new InvalidArgumentError(`It can be given only once. ${remedy}`);
    return text;
  };
}

export function addObserveFlags(command: Command): Command {
  return command
    .option('--by <EXPR,...>', 'group the hits by these values; NAME=EXPR names one', (text, earlier?: string[]) => [
      ...(earlier ?? []),
      text,
    ])
    .option('--hist <EXPR>', 'a log2 histogram of this value', onlyOnce('For one histogram a group, add --by.'))
    .option('--where <EXPR>', 'count only the hits for which this is true', onlyOnce('Join conditions with &&.'))
    .option('--latency', 'time each call, from its entry to its exit')
    .option('--events', 'print each hit, with its task and arguments')
    .option('--max-events <N>', 'end the run after N events (implies --events)', parseCount)
    .option('-K, --stacks', 'kernel stacks, with the inline frames of each site')
    .option('-U, --user-stacks', "programs' stacks, by their frame pointers")
    .option('--max-groups <N>', `room for groups, buckets and stacks (default: ${DEFAULT_MAX_GROUPS})`, parseCount);
}
