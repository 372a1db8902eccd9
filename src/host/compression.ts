// gzip through node:zlib; xz and zstd through their own programs, which verify checksums.

import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync, inflateSync } from 'node:zlib';
import { errnoOf, InlinetraceError, messageOf } from '../base/error';

export type Compression = 'xz' | 'zstd' | 'gzip' | 'zlib';

/** Above any real module, and below what would exhaust a build machine. */
export const MAX_DECOMPRESSED_BYTES = 0x7fff_ffff;

const PACKAGES = { xz: 'xz-utils (or xz)', zstd: 'zstd' } as const;
/** Where the tarball and the .deb have their own, relative to dist/src/host/. PATH is left as a traced command should get it. */
const CARRIED_PROGRAMS = join(__dirname, '../../../runtime/bin');

export function compressionOf(head: Uint8Array): Compression | null {
  const startsWith = (...magic: number[]): boolean => magic.every((byte, index) => head[index] === byte);
  if (startsWith(0xfd, 0x37, 0x7a, 0x58, 0x5a, 0)) return 'xz';
  if (startsWith(0x28, 0xb5, 0x2f, 0xfd)) return 'zstd';
  return startsWith(0x1f, 0x8b) ? 'gzip' : null;
}

function filter(program: 'xz' | 'zstd', flags: readonly string[], input: Uint8Array, maxBuffer: number): Buffer {
  const carried = join(CARRIED_PROGRAMS, program);
  const result = spawnSync(existsSync(carried) ? carried : program, ['--quiet', '--stdout', ...flags], {
    input,
    maxBuffer,
  });
  if (errnoOf(result.error) === 'ENOENT') {
    throw new InlinetraceError(
      'not-found',
      `The ${program} program is needed: install the package ${PACKAGES[program]}.`,
    );
  }
  if (errnoOf(result.error) === 'ENOBUFS') throw new Error(`it holds more than ${maxBuffer} bytes`);
  if (result.status !== 0) throw new Error(result.stderr?.toString().trim().split('\n')[0] || `${program} failed`);
  return result.stdout;
}

/** `what` names the data in an error: a file, or a file and section. */
export function decompress(
  format: Compression,
  input: Uint8Array,
  what: string,
  limit = MAX_DECOMPRESSED_BYTES,
): Buffer {
  const maxOutputLength = Math.max(1, limit);
  try {
    if (format === 'xz' || format === 'zstd') return filter(format, ['--decompress'], input, maxOutputLength);
    return (format === 'gzip' ? gunzipSync : inflateSync)(input, { maxOutputLength, chunkSize: 1 << 20 });
  } catch (error) {
    if (error instanceof InlinetraceError) throw error;
    throw new InlinetraceError(
      'malformed',
      `${what} at offset 0x0: the ${format} data does not unpack (${messageOf(error)}). ` +
        'The file is damaged or cut short: fetch or build it again.',
    );
  }
}

/** With the settings that the kernel's own module decompressor needs: CRC32 and a small dictionary for xz. */
export function compress(format: 'xz' | 'zstd' | 'gzip', input: Uint8Array): Buffer {
  if (format === 'gzip') return gzipSync(input, { level: 9 });
  const flags = format === 'xz' ? ['--check=crc32', '--lzma2=dict=1MiB', '--threads=1'] : ['-15'];
  try {
    return filter(format, flags, input, MAX_DECOMPRESSED_BYTES);
  } catch (error) {
    throw error instanceof InlinetraceError
      ? error
      : new InlinetraceError('io', `Cannot compress: ${messageOf(error)}.`);
  }
}
