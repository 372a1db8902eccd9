// How a kprobe's address is told to the kernel: as a symbol and an unsigned 32-bit distance from it. The kernel takes two
// raw addresses in one event for duplicates.
//
// `_text` serves wherever it can, since it is immune to duplicate names. On arm64, modules may lie below it. Those go by
// the nearest symbol whose name is unique, without the module's, with which the kernel would arm the probe again on any
// later build of that module.

import { KernelSymbols } from '../observe/symbols';

const MAX_DISTANCE = 0xffff_ffffn;

export interface AnchoredAddress {
  readonly symbol: string;
  readonly offset: bigint;
}

export class Anchors {
  private readonly symbols = new KernelSymbols();
  /** A point is removed by the name that it was added by, even after its module has gone. */
  private readonly belowText = new Map<bigint, AnchoredAddress>();

  constructor(private readonly text: bigint) {}

  /** Whether the address can be named. It must be asked before `of`. */
  reach(address: bigint): boolean {
    if (address >= this.text) return address - this.text <= MAX_DISTANCE;
    const place = this.symbols.uniquePlaceOf(address);
    if (place !== null) this.belowText.set(address, { symbol: place.name, offset: BigInt(place.offset) });
    return place !== null;
  }

  of(address: bigint): AnchoredAddress {
    return this.belowText.get(address) ?? { symbol: '_text', offset: address - this.text };
  }
}
