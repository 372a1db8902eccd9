// The field numbers and small records of the `.sites` format, which docs/sites.proto defines.

import { crc32 } from 'node:zlib';
import { IntList } from '../../base/int-list';
import { SequenceInterner } from '../../base/interners';
import type { Btf } from '../../btf/btf';

export const FORMAT_NAME = 'inlinetrace.sites';
export const FORMAT_VERSION = 1;

export const enum SitesField {
  format = 1,
  version,
  name,
  kind,
  architecture,
  buildId,
  release,
  linkBase,
  parent,
  split,
  blobs,
  sections,
  statuses,
  nameFilter,
  checksum,
  strings,
  declarations,
  hosts,
  entries,
  scopes,
  aliases,
  variables,
  safeList = 30,
}

export interface Column {
  readonly field: number;
  readonly delta: boolean;
}

const plain = (field: number): Column => ({ field, delta: false });
const delta = (field: number): Column => ({ field, delta: true });

export const DECLARATION = { func: plain(1), file: delta(2), line: delta(3) } as const;
export const ALIAS = { name: delta(1), declaration: delta(2) } as const;
export const HOST = { start: delta(1), body: delta(2), name: plain(3) } as const;
export const SCOPE = {
  variant: plain(1),
  declaration: delta(1),
  parent: plain(2),
  callFile: plain(3),
  callLine: plain(4),
  callColumn: plain(5),
  status: plain(6),
  address: delta(7),
  details: plain(8),
} as const;

export const NO_SYMBOL = 1;

export const enum Role {
  inline,
  outline,
  frame,
}

export interface Status {
  readonly role: Role;
  readonly caveats: readonly string[];
  readonly refusal: string | null;
  readonly unreachable: boolean;
  readonly hasDetails: boolean;
  /** With the caveat `shared-code`: the functions whose calls run the site's code too, if they are known. */
  readonly sharedWith?: readonly string[];
}

const NO_NAMES: readonly string[] = [];

/** Numbers the few distinct statuses that an image's sites have. */
export class StatusTable {
  readonly statuses: Status[] = [];
  /** They are few, and the same strings each time, whose hashes V8 remembers. */
  private readonly codes = new Map<string, number>();
  private readonly keys = new SequenceInterner();
  private readonly key = new IntList();

  intern({ role, caveats, refusal, unreachable, hasDetails, sharedWith }: Status): number {
    return this.numberOf(role, caveats, refusal, unreachable, hasDetails, sharedWith);
  }

  numberOf(
    role: Role,
    caveats: readonly string[],
    refusal: string | null,
    unreachable: boolean,
    hasDetails: boolean,
    sharedWith: readonly string[] = NO_NAMES,
  ): number {
    const { key } = this;
    key.length = 0;
    key.push(
      ((refusal === null ? 0 : this.codeOf(refusal)) << 4) | (role << 2) | (unreachable ? 2 : 0) | (hasDetails ? 1 : 0),
    );
    for (let index = 0; index < caveats.length; index++) key.push(this.codeOf(caveats[index]));
    for (let index = 0; index < sharedWith.length; index++) key.push(~this.codeOf(sharedWith[index]));
    const number = this.keys.intern(key.data, 0, key.length);
    if (number === this.statuses.length)
      this.statuses.push({ role, caveats: [...caveats], refusal, unreachable, hasDetails, sharedWith });
    return number;
  }

  private codeOf(text: string): number {
    let code = this.codes.get(text);
    if (code === undefined) {
      code = this.codes.size + 1;
      this.codes.set(text, code);
    }
    return code;
  }
}

export interface StoredSection {
  readonly name: string;
  readonly start: number;
  readonly size: number;
  readonly executable: boolean;
  /** How many entries its LOCSEC has. */
  readonly entries: number;
}

/** What NAME.BTF is split on: nothing, the kernel's BTF, or NAME.BTF.base. */
export const BTF_PARENTS = ['none', 'kernel', 'distilled'] as const;
export type BtfParent = (typeof BTF_PARENTS)[number];

export interface BlobDigest {
  readonly size: number;
  readonly crc: number;
}

const digests = new WeakMap<Btf, BlobDigest>();

/** It guards against mixed-up and damaged files, not forgery, and CRC-32 does that in a fraction of a hash's time. */
export function digestOf(blob: Btf): BlobDigest {
  const digest = digests.get(blob) ?? { size: blob.bytes.length, crc: crc32(blob.bytes) };
  digests.set(blob, digest);
  return digest;
}
