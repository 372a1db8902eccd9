// Opens vmlinux's metadata from a folder, whichever of the known sets of files it holds.

import type { ImageMetadata } from '../../sites/model';
import type { MetadataFolder } from '../metadata-folder';
import { KERNEL, openGenerated, readBlob, SITES } from '../open-image';
import type { Machine } from '../options';
import { findKernelBase } from './images';
import { hasInlineSites, openUpstreamKernel, upstreamFiles } from './upstream';

/** The kernel in the first of `folders`, ours or upstream's; null if it has none. The others may lend it their base BTF. */
export function openKernelIn(
  folders: readonly MetadataFolder[],
  machine: Machine,
  live: boolean,
): ImageMetadata | null {
  const [folder] = folders;
  if (folder.files.has(KERNEL + SITES))
    return openGenerated(folder, KERNEL, (buildId) => findKernelBase(folders, machine, buildId));
  const { types, inline } = upstreamFiles(folder, KERNEL);
  if (inline === null) return folder.files.has(types) ? openCombined(folder, types, machine, live) : null;
  const base = folder.files.has(types) ? readBlob(folder, types, null) : findKernelBase(folders, machine, null);
  return openUpstreamKernel(readBlob(folder, inline, base), folder.place, machine, live);
}

/** One blob that holds types and locations, as pahole writes it. Null if it holds types only. */
export function openCombined(
  folder: MetadataFolder,
  file: string,
  machine: Machine,
  live: boolean,
): ImageMetadata | null {
  const blob = readBlob(folder, file, null);
  return hasInlineSites(blob) ? openUpstreamKernel(blob, folder.place, machine, live) : null;
}
