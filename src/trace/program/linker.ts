// The two ways to link the BPF program to uprobes: all of a file's in one uprobe-multi link, or a perf event for each.

import { closeSync } from 'node:fs';
import { errnoOf, InlinetraceError } from '../../base/error';
import { onlineCpus } from '../../host/cpus';
import { tryReadText } from '../../host/files';
import { addon } from '../addon';
import { type EntryProgram, openLinkedEvent } from '../links';
import type { TargetContext } from '../target';
import { uprobeAddon } from './addon';

export type Mechanism = 'multi' | 'single';

export const PROGRAM_NAMES: Readonly<Record<Mechanism, string>> = { multi: 'it_uprobe_multi', single: 'it_uprobe' };
export const BPF_TRACE_UPROBE_MULTI = 48;

const PMU_TYPE_PATH = '/sys/bus/event_source/devices/uprobe/type';
/** What the kernel answers about an instruction, as against the file or the process. Node 20 calls ENOEXEC E8. */
const REFUSALS = /^(ENOTSUP|ENOEXEC|E8)$/;

/** One uprobe. */
export interface Spot {
  readonly slot: number;
  /** In the file. */
  readonly offset: number;
}

export interface Link {
  readonly descriptor: number;
  readonly generation: number;
  readonly spots: readonly Spot[];
}

/** Where `link` puts what it achieves, so that the caller has it even after a failure. */
export interface Linked {
  readonly links: Link[];
  /** With the errno's name. */
  readonly refused: Map<Spot, string>;
}

export class Linker {
  private readonly program: EntryProgram;
  private generation = 0;

  constructor(
    private readonly context: TargetContext,
    readonly mechanism: Mechanism,
  ) {
    this.program = { object: context.object, name: PROGRAM_NAMES[mechanism] };
  }

  /**
   * Sets the probes in the process `pid`, or with null in all. They count once they are given to `direct`.
   * False if the process has exited.
   */
  async link(path: string, spots: readonly Spot[], pid: number | null, into: Linked): Promise<boolean> {
    // The last comes first. A refused group is halved, since the kernel does not say which of its probes it means.
    const groups = this.mechanism === 'multi' ? [spots] : spots.map((spot) => [spot]).reverse();
    let done = 0;
    for (let group = groups.pop(); group !== undefined && group.length > 0; group = groups.pop()) {
      await this.context.progress('Attaching uprobes', done, spots.length);
      try {
        into.links.push(this.linkGroup(path, group, pid));
        done += group.length;
      } catch (error) {
        const errno = errnoOf(error) ?? '';
        if (errno === 'ESRCH') return false;
        if (!REFUSALS.test(errno)) throw error;
        if (group.length === 1) into.refused.set(group[0], errno);
        else groups.push(group.slice(group.length >> 1), group.slice(0, group.length >> 1));
      }
    }
    return true;
  }

  /** Makes these the only links whose hits reach their slots. */
  direct(links: readonly Link[]): void {
    for (const { spots, generation } of links) this.route(spots, generation);
  }

  /** Lets no link's hits reach the slots, however long the kernel takes to remove it. */
  mute(spots: readonly Spot[]): void {
    this.route(spots, 0);
  }

  private route(spots: readonly Spot[], generation: number): void {
    for (const { slot } of spots) this.context.slots.setGeneration(slot, generation);
  }

  private linkGroup(path: string, spots: readonly Spot[], pid: number | null): Link {
    const generation = ++this.generation;
    const cookies = BigUint64Array.from(spots, ({ slot }) => (BigInt(generation) << 32n) | BigInt(slot));
    const offsets = BigUint64Array.from(spots, ({ offset }) => BigInt(offset));
    if (this.mechanism === 'multi') {
      const program = this.program.object.programDescriptor(this.program.name);
      return { descriptor: uprobeAddon().linkUprobes(program, path, offsets, cookies, pid ?? 0), generation, spots };
    }
    // The program runs on every CPU, whichever one the event is for.
    const scope = pid === null ? { pid: -1, cpu: onlineCpus()[0] } : { pid, cpu: -1 };
    const request = { type: pmuType(), config1: path, config2: offsets[0], ...scope };
    const { event, link } = openLinkedEvent(request, this.program, Number(cookies[0]));
    try {
      addon().enablePerfEvent(event, true);
    } catch (error) {
      closeSync(link);
      throw error;
    } finally {
      // The link keeps the event alive.
      closeSync(event);
    }
    return { descriptor: link, generation, spots };
  }
}

function pmuType(): number {
  const type = Number(tryReadText(PMU_TYPE_PATH) ?? Number.NaN);
  if (Number.isInteger(type)) return type;
  throw new InlinetraceError(
    'kernel',
    `There is no ${PMU_TYPE_PATH}. The kernel needs CONFIG_UPROBE_EVENTS, and /sys mounted.`,
  );
}
