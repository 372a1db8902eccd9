// The symbols that `.ranges` holds: all that a stack trace may name, so also the labels of assembly code.

import { isUtf8 } from 'node:buffer';
import { ByteList } from '../../src/base/byte-list';
import { IntList } from '../../src/base/int-list';
import { reordered, stableOrder } from '../../src/base/order';
import { SHN_UNDEF, STT_FUNC, type SymbolTable } from '../../src/elf/symbols';
import { CODE_SYMBOL, PADDING_PREFIX, RangesField } from '../../src/sites/ranges-file/schema';
import { encodeTable } from '../../src/sites/sites-file/table';
import type { MessageWriter } from '../../src/sites/sites-file/wire';
import { rankOf } from '../image/function-symbols';
import type { MappedImage } from '../image/mapped-image';

const STT_GNU_IFUNC = 10;
const [DOT, DOLLAR, CODE_MARK, DATA_MARK] = Buffer.from('.$xd');

interface EncodedSymbols {
  readonly names: Uint8Array;
  readonly table: Uint8Array;
}

/** False for the assembler's own labels, and for arm64's marks of code and data: `$x`, `$d.1`. */
function hasName(symbols: SymbolTable, index: number): boolean {
  const { bytes, position: at } = symbols.nameCursor(index);
  if (bytes[at] !== DOLLAR) return bytes[at] !== 0 && !symbols.beginsWith(index, '.L');
  const isMark = bytes[at + 1] === CODE_MARK || bytes[at + 1] === DATA_MARK;
  return !(isMark && (bytes[at + 2] === 0 || bytes[at + 2] === DOT));
}

function isPaddingOf(symbols: SymbolTable, padding: number, next: number): boolean {
  if (!symbols.beginsWith(padding, PADDING_PREFIX) || symbols.beginsWith(next, PADDING_PREFIX)) return false;
  let at = symbols.nameCursor(padding).position + PADDING_PREFIX.length;
  const { bytes, position } = symbols.nameCursor(next);
  for (let other = position; bytes[at] === bytes[other++]; at++) if (!bytes[at]) return true;
  return false;
}

/** The names are copied as bytes: a kernel has 100,000, and to make strings of them takes five times as long. */
function joinNames(symbols: SymbolTable, indexes: Int32Array): Uint8Array {
  const names = new ByteList();
  names.push(0);
  for (let row = 0; row < indexes.length; row++) {
    if (row + 1 === indexes.length || !isPaddingOf(symbols, indexes[row], indexes[row + 1])) {
      const cursor = symbols.nameCursor(indexes[row]);
      for (let at = cursor.skipString(); at < cursor.position - 1; at++) names.push(cursor.bytes[at]);
    }
    names.push(0);
  }
  const bytes = names.view();
  return isUtf8(bytes) ? bytes : Buffer.from(Buffer.from(bytes).toString());
}

function encodeSymbols(image: MappedImage): EncodedSymbols {
  const { symbols } = image;
  const [indexes, offsets, sizes, ranks] = Array.from({ length: 4 }, () => new IntList(symbols.count));
  for (let index = 1; index < symbols.count; index++) {
    const type = symbols.type(index);
    if ((type > STT_FUNC && type !== STT_GNU_IFUNC) || symbols.sectionIndex(index) <= SHN_UNDEF) continue;
    const offset = image.offsetOf(index);
    const section = image.sectionAt(offset);
    if (!section?.executable || !hasName(symbols, index)) continue;
    indexes.push(index);
    offsets.push(offset);
    sizes.push(Math.min(symbols.size(index), section.start + section.size - offset));
    ranks.push(rankOf(symbols, index));
  }
  const order = stableOrder(ranks.view(), offsets.view());
  return {
    names: joinNames(symbols, reordered(indexes.data, order)),
    table: encodeTable(order.length, [
      [CODE_SYMBOL.start, reordered(offsets.data, order)],
      [CODE_SYMBOL.size, reordered(sizes.data, order)],
    ]),
  };
}

const encoded = new WeakMap<MappedImage, EncodedSymbols>();

/** They need no scan, so they can be made beside it. */
export function prepareCodeSymbols(image: MappedImage): EncodedSymbols {
  const symbols = encoded.get(image) ?? encodeSymbols(image);
  encoded.set(image, symbols);
  return symbols;
}

export function writeCodeSymbols(image: MappedImage, file: MessageWriter): void {
  const { names, table } = prepareCodeSymbols(image);
  file.bytes(RangesField.symbolNames, names).bytes(RangesField.symbols, table);
}
