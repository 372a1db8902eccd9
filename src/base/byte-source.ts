// Bytes that are read by position, so that a 350 MB vmlinux is never held whole.

export interface ByteSource {
  /** For messages. */
  readonly name: string;
  readonly size: number;
  /** Fills `target`. The caller has checked that the range lies within `size`. */
  readInto(target: Uint8Array, offset: number): void;
  close(): void;
}

export function memorySource(name: string, bytes: Uint8Array): ByteSource {
  return {
    name,
    size: bytes.length,
    readInto: (target, offset) => target.set(bytes.subarray(offset, offset + target.length)),
    close: () => {},
  };
}
