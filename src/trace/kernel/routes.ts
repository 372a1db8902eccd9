// The table by which the BPF program turns a kprobe's (batch, address) into a slot: open addressing, in shared memory.

import { InlinetraceError } from '../../base/error';
import { ROUTE, ROUTE_MULTIPLIER, ROUTE_WINDOW } from '../layout';
import type { Point } from '../target';

const NO_BATCH = 0;
const WORDS = ROUTE.size / 4;
/** So sparse that nearly every address is found at the first place tried, whatever the number of probes. */
const PLACES_PER_SLOT = 8;

type Routed = Pick<Point, 'address' | 'slot'>;

export function routeTableShape(slotCapacity: number): { shift: number; places: number } {
  const bits = Math.ceil(Math.log2(slotCapacity * PLACES_PER_SLOT));
  return { shift: 32 - bits, places: 2 ** bits + ROUTE_WINDOW };
}

export class Routes {
  private readonly addresses: BigUint64Array;
  private readonly words: Uint32Array;
  private readonly placeOfSlot = new Map<number, number>();
  private readonly taken = new Set<number>();
  private lastBatch = NO_BATCH;

  constructor(
    memory: ArrayBuffer,
    private readonly shift: number,
  ) {
    this.addresses = new BigUint64Array(memory);
    this.words = new Uint32Array(memory);
  }

  /** A cookie that no link has had, so that one which is still being closed counts nothing. */
  newBatch(): number {
    return ++this.lastBatch;
  }

  /** From now on the point's hits count if they come through this batch, and through no other. */
  direct(point: Routed, batch: number): void {
    this.words[this.placeFor(point) * WORDS + ROUTE.batch / 4] = batch;
  }

  /** Its hits count through no batch, and are not strays either. */
  mute(point: Routed): void {
    this.direct(point, NO_BATCH);
  }

  /** The address stays until its place is needed, since the probe may fire for a while yet. */
  release(point: Routed): void {
    const place = this.placeOfSlot.get(point.slot);
    if (place === undefined) return;
    this.mute(point);
    this.placeOfSlot.delete(point.slot);
    this.taken.delete(place);
  }

  private placeFor({ address, slot }: Routed): number {
    const known = this.placeOfSlot.get(slot);
    if (known !== undefined) return known;
    const home = Math.imul(Number(BigInt.asUintN(32, address)), ROUTE_MULTIPLIER) >>> this.shift;
    for (let place = home; place < home + ROUTE_WINDOW; place++) {
      if (this.taken.has(place)) continue;
      this.taken.add(place);
      this.placeOfSlot.set(slot, place);
      this.words[place * WORDS + ROUTE.slot / 4] = slot;
      this.addresses[(place * ROUTE.size + ROUTE.address) / 8] = address;
      return place;
    }
    throw new InlinetraceError('limit', 'Too many probes are at one address. Detach some before attaching more.');
  }
}
