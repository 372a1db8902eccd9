// The order in which a function's sites are shown: the kernel's first, then by image and address.

import { compareText } from '../base/text';
import type { ImageMetadata, Site } from '../sites/model';

export function byImage(left: ImageMetadata, right: ImageMetadata): number {
  if (left === right) return 0;
  const [one, other] = [left.info, right.info];
  return Number(other.kind === 'kernel') - Number(one.kind === 'kernel') || compareText(one.name, other.name);
}

export function byPlace(left: Site, right: Site): number {
  return (
    byImage(left.image, right.image) ||
    (left.image.info.kind === 'module' ? compareText(left.section, right.section) : 0) ||
    Number(left.address - right.address)
  );
}
