// Opens what btfgen wrote for one image: its `.sites`, on the chain of BTF blobs that the header describes.

import { InlinetraceError } from '../base/error';
import { Btf } from '../btf/btf';
import type { ImageMetadata } from '../sites/model';
import { readSitesHeader } from '../sites/sites-file/header';
import { openStoredImage } from '../sites/sites-file/image';
import type { MetadataFolder } from './metadata-folder';

export const KERNEL = 'vmlinux';
export const SITES = '.sites';

/** A folder gives the same bytes for a large file that is in use and has not changed, and its index is then shared too. */
const indexed = new WeakMap<Uint8Array, Btf>();

export function readBlob(folder: MetadataFolder, file: string, parent: Btf | null): Btf {
  if (folder.files.has(file)) {
    const [bytes, label] = [folder.read(file), folder.label(file)];
    const known = indexed.get(bytes);
    const blob = known?.parent === parent && known.file === label ? known : new Btf(bytes, label, parent);
    indexed.set(bytes, blob);
    return blob;
  }
  throw new InlinetraceError(
    'not-found',
    `${folder.place} lacks ${file}, which the files beside it build on. Copy all that btfgen wrote, or run it again.`,
  );
}

/** `kernelBase` gives vmlinux's BTF when the image stands on it and the folder does not have it as the image's own. */
export function openGenerated(
  folder: MetadataFolder,
  name: string,
  kernelBase: (buildId: string | null) => Btf,
): ImageMetadata {
  const file = folder.label(name + SITES);
  const bytes = folder.read(name + SITES);
  const { info, parent, split } = readSitesHeader(bytes, file);
  const chain = (): Btf => {
    const bottom =
      parent === 'distilled'
        ? readBlob(folder, `${name}.BTF.base`, null)
        : parent === 'kernel'
          ? kernelBase(null)
          : null;
    const isBorrowed = info.kind === 'kernel' && split && !folder.files.has(`${name}.BTF`);
    const own = isBorrowed ? kernelBase(info.buildId) : readBlob(folder, `${name}.BTF`, bottom);
    return split ? readBlob(folder, `${name}.BTF.inline`, own) : own;
  };
  return openStoredImage(bytes, file, chain, (ending) =>
    folder.files.has(name + ending) ? { bytes: folder.read(name + ending), file: folder.label(name + ending) } : null,
  );
}

/** Reads the image's BTF now, so that damage shows while there is still another place to look in. */
export function checked(image: ImageMetadata | null): ImageMetadata | null {
  void image?.types;
  return image;
}
