// Opens the metadata that the flags ask for.

import { InlinetraceError } from '../base/error';
import type { ImageSet } from '../sites/selection';

export interface CatalogOptions {
  readonly btf?: string;
  readonly kernel?: string;
  readonly binary?: string;
}

export async function openCatalog(options: CatalogOptions): Promise<ImageSet> {
  throw new InlinetraceError('unsupported', `Cannot open ${options.btf ?? 'metadata'}: this build has no reader.`);
}
