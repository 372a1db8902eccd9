// Reads the running kernel's memory, through a BPF program that is never attached.

import type { BpfObject } from '../addon';
import { PEEK_BYTES } from '../layout';
import type { Slots } from '../slots';

export class KernelMemory {
  /** By address, during `atOneMoment`. */
  private held: Map<bigint, Buffer | null> | null = null;

  constructor(
    private readonly object: BpfObject,
    private readonly slots: Slots,
  ) {}

  /** It gives fewer bytes where the mapping ends. Blocks are aligned, so each is mapped whole or not at all. */
  readonly read = (address: bigint, size: number): Buffer => {
    const skipped = Number(address % BigInt(PEEK_BYTES));
    const blocks: Buffer[] = [];
    for (let done = 0; done < skipped + size; done += PEEK_BYTES) {
      const block = this.block(BigInt.asUintN(64, address + BigInt(done - skipped)));
      if (block === null) break;
      blocks.push(block);
    }
    return (blocks.length === 1 ? blocks[0] : Buffer.concat(blocks)).subarray(skipped, skipped + size);
  };

  /** During `look`, each block is read only once. */
  atOneMoment<Result>(look: () => Result): Result {
    this.held = new Map();
    try {
      return look();
    } finally {
      this.held = null;
    }
  }

  private block(address: bigint): Buffer | null {
    let block = this.held?.get(address);
    if (block === undefined) {
      block = this.object.run('it_peek', address) === 0 ? null : this.slots.peeked();
      this.held?.set(address, block);
    }
    return block;
  }
}
