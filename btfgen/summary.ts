// What btfgen reports of its work. `btfgen --json` prints it as it is, so its fields are kept.

import type { Architecture, ImageKind } from '../src/sites/model';
import type { ArgumentCounts } from './scan/results';

export interface ImageSummary {
  readonly name: string;
  readonly kind: ImageKind;
  readonly input: string;
  readonly architecture: Architecture;
  readonly buildId: string | null;
  readonly release: string | null;
  readonly functions: number;
  /** Inline sites, each of which is a LOCSEC entry. */
  readonly inlineSites: number;
  readonly outlineSites: number;
  /** `inlineSites` is `instances`, less all `leftOut`, plus `extraEntries`. */
  readonly instances: number;
  readonly leftOut: Readonly<Record<string, number>>;
  readonly extraEntries: number;
  readonly bodiesLeftOut: Readonly<Record<string, number>>;
  /** The kernel's tables of patched code whose layout is not known. With any, every site has a caveat. */
  readonly unknownTables: readonly string[];
  readonly arguments: ArgumentCounts;
  /** Of the inline BTF. */
  readonly bytes: { readonly beforeDedup: number; readonly afterDedup: number };
  /** Sizes by file name. */
  readonly files: Readonly<Record<string, number>>;
  /** Present when an earlier run's files still held, and were left as they are. */
  readonly unchanged?: true;
}

export interface Summary {
  readonly schema: 1;
  readonly images: readonly ImageSummary[];
  /** Modules that could not be encoded. The others are. */
  readonly failures: readonly { readonly input: string; readonly error: string }[];
}
