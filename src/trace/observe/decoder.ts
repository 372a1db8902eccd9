// Turns the records that recipes made into tallies and events.

import { hex } from '../../base/text';
import type { HitEvent, StackFrame, Tally } from '../../counts/observations';
import type { Cell } from '../../expr/assembler';
import { formatText, type ValueStyle } from '../../expr/format';
import { bucketBounds } from '../../expr/reading';
import { bytesIn, type EventLayout, type TallyLayout, valueIn } from '../../expr/recipe';
import { TASK_VALUES } from '../../expr/term';
import type { Site } from '../../sites/model';
import type { SymbolPlace } from './symbols';

export interface Symbols {
  placeOf(address: bigint): SymbolPlace | null;
}

const UNKNOWN_FRAME: StackFrame = { name: '[unknown]', module: null, offset: null, file: null, line: null };

/** From the site's own function out to its host. */
function inlineChain(site: Site): StackFrame[] {
  const module = site.image.info.kind === 'kernel' ? null : site.image.info.name;
  const { name, declared } = site.function;
  const chain: StackFrame[] = [
    { name, module, offset: null, file: declared?.file ?? null, line: declared?.line ?? null },
  ];
  for (const frame of site.frames ?? []) {
    chain.push({ name: frame.function.name, module, offset: null, file: frame.file, line: frame.line });
  }
  if (site.host === null) return chain;
  const known = site.frames === null && site.kind === 'inline' ? undefined : chain.pop();
  // A program's symbols may be mangled.
  const symbol = site.image.info.kind === 'program' && known !== undefined ? known.name : site.host.symbol;
  return [...chain, { ...UNKNOWN_FRAME, ...known, name: symbol, module, offset: site.host.offset }];
}

export class RecordDecoder {
  private readonly plain: ValueStyle;
  private readonly quoted: ValueStyle;

  constructor(
    private readonly symbols: Symbols,
    private readonly stacks: boolean,
  ) {
    const nameAddress = (address: bigint): string | null => {
      const place = symbols.placeOf(address);
      if (place === null) return null;
      const { name, module, offset } = place;
      return `${module === null ? '' : `${module}:`}${name}${offset === 0 ? '' : `+${hex(offset)}`}`;
    };
    this.plain = { quoted: false, nameAddress };
    this.quoted = { quoted: true, nameAddress };
  }

  tally(site: Site, layout: TallyLayout, key: Buffer): Omit<Tally, 'hits'> {
    const power = layout.hist && valueIn(key, layout.hist, this.plain);
    return {
      siteKey: site.key,
      values: layout.by.map((column) => valueIn(key, column, this.plain)),
      bucket: power === null ? null : bucketBounds(power),
      stack: this.stack(site, key, layout.stack),
    };
  }

  /** `began` is on the monotonic clock, in nanoseconds. */
  event(site: Site, layout: EventLayout, record: Buffer, began: bigint): HitEvent {
    const at = (value: (typeof TASK_VALUES)[number]): number => layout.task + TASK_VALUES.indexOf(value) * 8;
    const comm = bytesIn(record, layout.comm);
    return {
      time: Number(record.readBigUInt64LE(at('time')) - began) / 1e9,
      cpu: record.readUInt32LE(at('cpu')),
      pid: record.readUInt32LE(at('pid')),
      tid: record.readUInt32LE(at('tid')),
      comm: comm === null ? '' : formatText(comm, false),
      siteKey: site.key,
      args: layout.args.map((column) => ({
        name: column.name,
        type: column.reading.type,
        value: valueIn(record, column, this.quoted),
      })),
      stack: this.stack(site, record, layout.stack),
    };
  }

  private stack(site: Site, record: Buffer, cell: Cell | null): StackFrame[] | null {
    if (!this.stacks) return null;
    if (cell === null) return inlineChain(site);
    const bytes = bytesIn(record, cell);
    if (bytes === null) return null;
    const frames = inlineChain(site);
    // The first address is the probe's own, of which the metadata knows more.
    for (let at = 8; at < bytes.length; at += 8) {
      const returnAddress = bytes.readBigUInt64LE(at);
      if (returnAddress === 0n) break;
      // A call that never returns may be its function's last instruction.
      const place = this.symbols.placeOf(returnAddress - 1n);
      frames.push(place === null ? UNKNOWN_FRAME : { ...UNKNOWN_FRAME, ...place, offset: place.offset + 1 });
    }
    return frames;
  }
}
