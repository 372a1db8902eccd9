// The symbols that `.ranges` holds: all that a stack trace may name, so also the labels of assembly code.

import { IntList } from '../../src/base/int-list';
import { stableOrder } from '../../src/base/order';
import { SHN_UNDEF, STT_FUNC } from '../../src/elf/symbols';
import { CODE_SYMBOL, PADDING_PREFIX, RangesField } from '../../src/sites/ranges-file/schema';
import { encodeTable } from '../../src/sites/sites-file/table';
import type { MessageWriter } from '../../src/sites/sites-file/wire';
import type { MappedImage } from '../image/mapped-image';

const STT_GNU_IFUNC = 10;
/** The assembler's own labels, and arm64's marks of code and data. */
const NO_NAME = /^(?:$|\.L|\$[xd](?:$|\.))/;

interface EncodedSymbols {
  readonly names: Uint8Array;
  readonly table: Uint8Array;
}

function encodeSymbols(image: MappedImage): EncodedSymbols {
  const { symbols } = image;
  const [offsets, sizes, ranks] = [new IntList(), new IntList(), new IntList()];
  const found: string[] = [];
  for (let index = 1; index < symbols.count; index++) {
    const type = symbols.type(index);
    if ((type > STT_FUNC && type !== STT_GNU_IFUNC) || symbols.sectionIndex(index) <= SHN_UNDEF) continue;
    const offset = image.offsetOf(index);
    const section = image.sectionAt(offset);
    if (!section?.executable) continue;
    const name = symbols.name(index);
    if (NO_NAME.test(name)) continue;
    found.push(name);
    offsets.push(offset);
    sizes.push(Math.min(symbols.size(index), section.start + section.size - offset));
    ranks.push(image.rank(index));
  }
  const order = stableOrder(ranks.view(), offsets.view());
  const names = Array.from(order, (at, row) => {
    const next = row + 1 < order.length ? found[order[row + 1]] : PADDING_PREFIX;
    return found[at].startsWith(PADDING_PREFIX) &&
      !next.startsWith(PADDING_PREFIX) &&
      found[at] === PADDING_PREFIX + next
      ? ''
      : found[at];
  });
  return {
    names: Buffer.from(['', ...names, ''].join('\0')),
    table: encodeTable(order.length, [
      [CODE_SYMBOL.start, order.map((at) => offsets.data[at])],
      [CODE_SYMBOL.size, order.map((at) => sizes.data[at])],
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
