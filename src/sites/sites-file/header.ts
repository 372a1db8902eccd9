// The outer message of a `.sites` file: what image it describes, and on which BTF it rests.

import type { ImageInfo } from '../model';
import { hasEnvelope, openEnvelope, sealEnvelope, startEnvelope } from './envelope';
import {
  type BlobDigest,
  BTF_PARENTS,
  type BtfParent,
  FORMAT_VERSION,
  Role,
  SitesField,
  type Status,
  type StoredSection,
} from './schema';
import { type Message, MessageWriter } from './wire';

export interface SitesHeader {
  readonly info: ImageInfo;
  readonly parent: BtfParent;
  /** False when NAME.BTF holds the locations too, and there is no NAME.BTF.inline. */
  readonly split: boolean;
  /** The revision of the list of safe instructions that the plans keep to; 0 if they are older than the list. */
  readonly safeList: number;
  readonly blobs: readonly BlobDigest[];
  readonly sections: readonly StoredSection[];
  readonly statuses: readonly Status[];
}

const parsed = new WeakMap<Uint8Array, SitesHeader & { readonly message: Message }>();

export function isSitesFile(head: Uint8Array): boolean {
  return hasEnvelope(head, 'sites');
}

/** `parts` are the fields that follow the header: the strings and the tables. */
export function encodeSitesFile(
  header: Omit<SitesHeader, 'info'> & { readonly info: Omit<ImageInfo, 'sections'> },
  parts: ReadonlyMap<SitesField, Uint8Array>,
  nameFilter: Uint8Array | null,
): Buffer {
  const { info } = header;
  const file = startEnvelope('sites', FORMAT_VERSION);
  if (nameFilter !== null) file.bytes(SitesField.nameFilter, nameFilter);
  file
    .bytes(SitesField.name, info.name)
    .bytes(SitesField.kind, info.kind)
    .bytes(SitesField.architecture, info.architecture)
    .bytes(SitesField.buildId, info.buildId ?? '')
    .bytes(SitesField.release, info.release ?? '')
    .fixed64(SitesField.linkBase, info.linkBase)
    .bytes(SitesField.parent, header.parent)
    .uint(SitesField.split, header.split)
    .uint(SitesField.safeList, header.safeList);
  for (const { size, crc } of header.blobs)
    file.bytes(SitesField.blobs, new MessageWriter().uint(1, size).fixed32(2, crc).view());
  for (const { name, start, size, executable, entries } of header.sections) {
    file.bytes(
      SitesField.sections,
      new MessageWriter().bytes(1, name).uint(2, start).uint(3, size).uint(4, executable).uint(5, entries).view(),
    );
  }
  for (const { role, caveats, refusal, unreachable, hasDetails, sharedWith = [] } of header.statuses) {
    const status = new MessageWriter().uint(1, role);
    for (const caveat of caveats) status.bytes(2, caveat);
    for (const name of sharedWith) status.bytes(6, name);
    file.bytes(
      SitesField.statuses,
      status
        .bytes(3, refusal ?? '')
        .uint(4, unreachable)
        .uint(5, hasDetails)
        .view(),
    );
  }
  for (const [field, bytes] of parts) file.bytes(field, bytes);
  return sealEnvelope(file);
}

function oneOf<Value extends string>(message: Message, field: SitesField, values: readonly Value[]): Value {
  const value = values.find((candidate) => candidate === message.string(field));
  if (value === undefined) throw message.payload(field).error(`this is none of ${values.join(', ')}`);
  return value;
}

/** Checks the whole file's checksum, once for each `bytes`. */
export function readSitesHeader(bytes: Uint8Array, file: string): SitesHeader & { readonly message: Message } {
  const known = parsed.get(bytes);
  if (known !== undefined) return known;
  const message = openEnvelope(bytes, file, 'sites', FORMAT_VERSION);
  const kind = oneOf(message, SitesField.kind, ['kernel', 'module', 'program']);
  const linkBase = message.payload(SitesField.linkBase).u64();
  const sections = message.messages(SitesField.sections).map((section) => ({
    name: section.string(1),
    start: section.uint(2),
    size: section.uint(3),
    executable: section.uint(4) !== 0,
    entries: section.uint(5),
  }));
  const header = {
    message,
    sections,
    info: {
      name: message.string(SitesField.name),
      kind,
      architecture: oneOf(message, SitesField.architecture, ['x86-64', 'arm64']),
      buildId: message.string(SitesField.buildId) || null,
      release: message.string(SitesField.release) || null,
      linkBase,
      sections: sections
        .filter((section) => section.executable)
        .map(({ name, start, size }) => ({ name, address: kind === 'module' ? 0n : linkBase + BigInt(start), size })),
    },
    parent: oneOf(message, SitesField.parent, BTF_PARENTS),
    split: message.uint(SitesField.split) !== 0,
    safeList: message.uint(SitesField.safeList),
    blobs: message.messages(SitesField.blobs).map((blob) => ({ size: blob.uint(1), crc: blob.payload(2).u32() })),
    statuses: message.messages(SitesField.statuses).map((status) => ({
      role: Math.min(status.uint(1), Role.frame),
      caveats: status.all(2).map((caveat) => caveat.bytes.toString()),
      refusal: status.string(3) || null,
      unreachable: status.uint(4) !== 0,
      hasDetails: status.uint(5) !== 0,
      sharedWith: status.all(6).map((name) => name.bytes.toString()),
    })),
  };
  parsed.set(bytes, header);
  return header;
}
