// A section as plain data that can be sent to worker threads: in shared memory, or still on disk.

import { type ByteSource, memorySource } from '../../src/base/byte-source';
import { descriptorSource } from '../../src/host/elf-source';
import type { ImageSection } from './code-image';

export type StoredBytes = Uint8Array | { readonly descriptor: number; readonly offset: number; readonly size: number };

export interface SectionData extends ImageSection {
  /** Null when the file has no contents for it. */
  readonly contents: StoredBytes | null;
}

/** The made-up addresses of undefined symbols are this far apart. */
export const IMPORT_SPACING = 16;

export function sourceOf(name: string, stored: StoredBytes): ByteSource {
  if (stored instanceof Uint8Array) return memorySource(name, stored);
  const file = descriptorSource(name, stored.descriptor, stored.offset + stored.size);
  return { ...file, size: stored.size, readInto: (target, offset) => file.readInto(target, stored.offset + offset) };
}

export function loadStored(name: string, stored: StoredBytes): Uint8Array {
  if (stored instanceof Uint8Array) return stored;
  const bytes = Buffer.allocUnsafeSlow(stored.size);
  sourceOf(name, stored).readInto(bytes, 0);
  return bytes;
}
