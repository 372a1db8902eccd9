// A Bloom filter of a module's function names, at the very start of its `.sites`. With it, asking a thousand modules
// for one name costs a short read each, where opening them all takes a second.

import { crc32 } from 'node:zlib';
import { Cursor } from '../base/cursor';
import { InlinetraceError } from '../base/error';
import { isSitesFile } from './sites-file/header';
import { FORMAT_NAME, FORMAT_VERSION } from './sites-file/schema';

/** Enough of a file to hold the filter of some 10,000 names. A module with more is always opened. */
export const FILTER_HEAD_BYTES = 16384;
/** Field 14, length-delimited. */
const FILTER_TAG = (14 << 3) | 2;
const CHECKSUM_BYTES = 4;
/** Together these let about one absent name in 300 through. */
const BITS_PER_NAME = 12;
const HASHES = 7;

/** The number of the bit that a name's hash selects in round `round`. */
function bitOf(hash: number, round: number, bits: Uint8Array): number {
  return ((hash + round * ((hash >>> 17) | (hash << 15))) >>> 0) % (bits.length * 8);
}

/** A CRC-32 of the bits, then the bits. It has its own checksum because it is read without the rest of the file. */
export function encodeNameFilter(names: Iterable<string>): Buffer {
  const hashes = new Set(Array.from(names, nameHash));
  const filter = Buffer.alloc(CHECKSUM_BYTES + 8 + Math.ceil((hashes.size * BITS_PER_NAME) / 8));
  const bits = filter.subarray(CHECKSUM_BYTES);
  for (const hash of hashes) {
    for (let round = 0; round < HASHES; round++) {
      const bit = bitOf(hash, round, bits);
      bits[bit >>> 3] |= 1 << (bit & 7);
    }
  }
  filter.writeUInt32LE(crc32(bits));
  return filter;
}

export function nameHash(name: string): number {
  return crc32(name);
}

/** False if no function with that `nameHash` has a site in the image. */
export type NameFilter = (hash: number) => boolean;

/** Null if `head` shows no whole and sound filter: the file then has to be opened, which reports any damage. */
export function nameFilterIn(head: Uint8Array): NameFilter | null {
  if (!isSitesFile(head)) return null;
  const cursor = new Cursor(head, { file: '', section: 'sites' });
  let bits: Uint8Array;
  try {
    // Past the first field, and the tag of the version.
    cursor.seek(FORMAT_NAME.length + 3);
    if (cursor.uleb() !== FORMAT_VERSION || cursor.u8() !== FILTER_TAG) return null;
    const length = cursor.uleb();
    const checksum = cursor.u32();
    bits = new Uint8Array(cursor.take(length - CHECKSUM_BYTES));
    if (bits.length === 0 || crc32(bits) !== checksum) return null;
  } catch (error) {
    if (error instanceof InlinetraceError) return null;
    throw error;
  }
  return (hash) => {
    for (let round = 0; round < HASHES; round++) {
      const bit = bitOf(hash, round, bits);
      if ((bits[bit >>> 3] & (1 << (bit & 7))) === 0) return false;
    }
    return true;
  };
}
