// The symbols of a `.ranges` file: in address order, and of several for one address the best first.

import { partition } from '../../base/collections';
import { lastAtOrBelow, SEARCHES_BEFORE_INDEX } from '../../base/search';
import { sourceNameOf } from '../names';
import type { CodeHost } from '../ranges';
import type { StoredImage } from '../sites-file/image';
import { Table } from '../sites-file/table';
import type { Message } from '../sites-file/wire';
import { CODE_SYMBOL, PADDING_PREFIX, RangesField } from './schema';

export class CodeSymbols {
  private readonly table: Table;
  private readonly starts: Int32Array;
  /** Each name has a NUL on either side. */
  private readonly names: Buffer;
  private readonly nameStarts: Int32Array;
  private byName: ReadonlyMap<string, readonly number[]> | undefined;
  private searches = 0;
  private readonly hosts = new Map<number, CodeHost>();

  constructor(
    message: Message,
    private readonly image: StoredImage,
  ) {
    this.table = new Table(message.payload(RangesField.symbols));
    this.starts = this.table.column(CODE_SYMBOL.start);
    const names = message.payload(RangesField.symbolNames).bytes;
    const nameStarts = new Int32Array(this.starts.length + 1);
    let count = 0;
    for (let at = 0; at < names.length; at++) if (names[at] === 0) nameStarts[count++] = at + 1;
    if (count !== nameStarts.length) throw this.table.error('the symbols do not match their names');
    this.names = names;
    this.nameStarts = nameStarts;
  }

  /** Of aliases, one that is named after the function there is preferred. */
  at(offset: number, functionName: string | null): CodeHost | null {
    const { starts } = this;
    let row = this.lastRowAt(offset);
    if (row < 0) return null;
    while (row > 0 && starts[row - 1] === starts[row]) row--;
    const best = row;
    while (starts[row] === starts[row + 1] && sourceNameOf(this.storedName(row)) !== functionName) row++;
    const host = this.host(row > best && sourceNameOf(this.storedName(row)) === functionName ? row : best);
    return offset < starts[row] + host.size ? host : null;
  }

  named(symbol: string): CodeHost[] {
    const padded = symbol.startsWith(PADDING_PREFIX) ? this.rowsNamed(symbol.slice(PADDING_PREFIX.length)) : [];
    const paddings = padded.map((row) => row - 1).filter((row) => row >= 0 && this.storedName(row) === '');
    return [...this.rowsNamed(symbol), ...paddings].map((row) => this.host(row));
  }

  private rowsNamed(symbol: string): readonly number[] {
    if (symbol === '' || symbol.includes('\0')) return [];
    if (++this.searches > SEARCHES_BEFORE_INDEX) {
      this.byName ??= partition(this.starts.keys(), (row) => this.storedName(row));
      return this.byName.get(symbol) ?? [];
    }
    const { names, nameStarts } = this;
    const wanted = Buffer.from(`${symbol}\0`);
    const rows: number[] = [];
    for (let at = names.indexOf(wanted); at >= 0; at = names.indexOf(wanted, at + 1))
      if (names[at - 1] === 0) rows.push(lastAtOrBelow(nameStarts.length, (row) => nameStarts[row], at));
    return rows;
  }

  private lastRowAt(offset: number): number {
    return lastAtOrBelow(this.starts.length, (row) => this.starts[row], offset);
  }

  private storedName(row: number): string {
    return row < this.starts.length
      ? this.names.toString('utf8', this.nameStarts[row], this.nameStarts[row + 1] - 1)
      : '';
  }

  private host(row: number): CodeHost {
    let host = this.hosts.get(row);
    if (host === undefined) {
      const start = this.starts[row];
      const section = this.image.codeSectionAt(start);
      const room = section.start + section.size - start;
      const distance = (this.starts[this.lastRowAt(start) + 1] ?? Number.POSITIVE_INFINITY) - start;
      const extent = distance < room ? distance : null;
      const size = Math.min(this.table.cell(CODE_SYMBOL.size, row), room) || (extent ?? room);
      const symbol = this.storedName(row) || PADDING_PREFIX + this.storedName(row + 1);
      host = { symbol, ...this.image.place(start), size, extent };
      this.hosts.set(row, host);
    }
    return host;
  }
}
