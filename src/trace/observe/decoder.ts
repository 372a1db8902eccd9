// Turns the records that recipes made into tallies and events.

import { hex } from '../../base/text';
import type { HitEvent, StackFrame, Tally } from '../../counts/observations';
import { formatText, type ValueStyle } from '../../expr/format';
import { bucketBounds } from '../../expr/reading';
import { bytesIn, type EventLayout, firstSeenOf, type StackCells, type TallyLayout, valueIn } from '../../expr/recipe';
import { EVENT_VALUES } from '../../expr/term';
import type { Site } from '../../sites/model';
import type { StackReader } from './stacks';
import type { SymbolPlace } from './symbols';

export interface Symbols {
  placeOf(address: bigint): SymbolPlace | null;
}

export class RecordDecoder {
  private readonly plain: ValueStyle;
  private readonly quoted: ValueStyle;

  constructor(
    symbols: Symbols,
    private readonly stacks: StackReader | null,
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
    const duration = bytesIn(key, layout.duration);
    const power = layout.hist && valueIn(key, layout.hist, this.plain);
    return {
      siteKey: site.key,
      values: layout.by.map((column) => valueIn(key, column, this.plain)),
      bucket: power === null ? null : bucketBounds(power),
      stack: this.stack(site, key, layout, firstSeenOf(key, process.hrtime.bigint())),
      ...(duration && { duration: { ...bucketBounds(String(duration.readBigUInt64LE(0))), nanoseconds: 0 } }),
    };
  }

  /** `began` is on the monotonic clock, in nanoseconds. */
  event(site: Site, layout: EventLayout, record: Buffer, began: bigint): HitEvent {
    const at = (value: (typeof EVENT_VALUES)[number]): number => layout.task + EVENT_VALUES.indexOf(value) * 8;
    const comm = bytesIn(record, layout.comm);
    const { outcome } = layout;
    const duration = outcome && bytesIn(record, outcome.duration.cell);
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
      ...(outcome && {
        duration: duration ? Number(duration.readBigUInt64LE(0)) : null,
        ...(site.returnType !== 'void' && { retval: valueIn(record, outcome.result, this.quoted) }),
      }),
      stack: this.stack(site, record, layout, Number(record.readBigUInt64LE(at('time')))),
    };
  }

  private stack(site: Site, record: Buffer, cells: StackCells, time: number): StackFrame[] | null {
    const bytes = bytesIn(record, cells.stack);
    if (this.stacks === null || (cells.stack !== null && bytes === null)) return null;
    return this.stacks.read(site, bytes, bytesIn(record, cells.userStack), time);
  }
}
