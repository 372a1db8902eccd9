// What all our protobuf files share: the format's name first, then its version, and a checksum last.

import { crc32 } from 'node:zlib';
import { Cursor } from '../../base/cursor';
import { InlinetraceError } from '../../base/error';
import { Message, MessageWriter } from './wire';

const enum EnvelopeField {
  format = 1,
  version,
  checksum = 15,
}

/** A one-byte tag and four bytes of CRC. */
const CHECKSUM_BYTES = 5;

function named(ending: string): MessageWriter {
  return new MessageWriter().bytes(EnvelopeField.format, `inlinetrace.${ending}`);
}

export function hasEnvelope(head: Uint8Array, ending: string): boolean {
  const magic = named(ending).view();
  return magic.equals(head.subarray(0, magic.length));
}

export function startEnvelope(ending: string, version: number): MessageWriter {
  return named(ending).uint(EnvelopeField.version, version);
}

export function sealEnvelope(file: MessageWriter): Buffer {
  return file.fixed32(EnvelopeField.checksum, crc32(file.view())).view();
}

export function storedChecksum({ buffer, byteOffset, length }: Uint8Array): number {
  return new DataView(buffer, byteOffset).getUint32(length - 4, true);
}

export function openEnvelope(bytes: Uint8Array, file: string, ending: string, newestVersion: number): Message {
  const cursor = new Cursor(bytes, { file, section: ending });
  if (!hasEnvelope(bytes, ending)) throw cursor.error(`this is not a .${ending} file`, 0);
  const versionAt = named(ending).view().length;
  cursor.seek(versionAt).u8();
  const version = cursor.uleb();
  if (version > newestVersion) {
    throw new InlinetraceError(
      'unsupported',
      `${file}: ${ending} at offset 0x${versionAt.toString(16)}: the format is version ${version}, and this release reads up to ${newestVersion}. ` +
        'Upgrade inlinetrace, or run its own btfgen again.',
    );
  }
  const end = bytes.length - CHECKSUM_BYTES;
  if (storedChecksum(bytes) !== crc32(bytes.subarray(0, end))) throw cursor.error('the checksum does not match', end);
  return new Message(cursor.seek(0));
}
