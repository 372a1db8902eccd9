// Writes an image's files, without destroying blobs of the same names that another tool wrote.

import { existsSync, readdirSync, rmSync } from 'node:fs';
import { extname, join } from 'node:path';
import { crc32, gzipSync } from 'node:zlib';
import { InlinetraceError } from '../src/base/error';
import { decompress } from '../src/host/compression';
import { makeDirectory, readBytes, writeAtomically } from '../src/host/files';
import { BUNDLE_FOLDER, bundlePath, encodeBundle, readBundle } from '../src/sites/bundle';
import { COMPANIONS } from '../src/sites/companion-names';
import { hasEnvelope } from '../src/sites/sites-file/envelope';
import { readSitesHeader, type SitesHeader } from '../src/sites/sites-file/header';
import type { ImageSummary } from './summary';

export interface OutputPlace {
  readonly directory: string;
  readonly force: boolean;
  /** Whether the folder is a store, which holds one bundle for each build ID. */
  readonly isStore: boolean;
}

/** The blobs that an earlier run wrote are those that its `.sites` vouches for. */
function earlierRun(sitesPath: string): SitesHeader | null {
  try {
    return readSitesHeader(readBytes(sitesPath), sitesPath);
  } catch {
    return null;
  }
}

/** Whether an earlier run left modules there whose BTF builds on the kernel's. */
export function holdsModules({ directory }: OutputPlace): boolean {
  try {
    return readdirSync(directory).some(
      (file) => file.endsWith('.sites') && earlierRun(join(directory, file))?.parent === 'kernel',
    );
  } catch {
    // Writing says what is wrong with the folder.
    return false;
  }
}

function wroteBlob(earlier: SitesHeader | null, path: string, bytes: Uint8Array): boolean {
  if (earlier === null) return false;
  const isPlainBase = earlier.info.kind === 'kernel' && !earlier.split && path.endsWith('.base');
  return isPlainBase || earlier.blobs.some(({ size, crc }) => size === bytes.length && crc === crc32(bytes));
}

function foreignFile(path: string): InlinetraceError {
  return new InlinetraceError(
    'io',
    `${path} exists, and btfgen did not write it. Choose another folder with -o, or replace it with --force.`,
  );
}

function writeLooseFiles(
  name: string,
  files: ReadonlyMap<string, Uint8Array>,
  { directory, force }: OutputPlace,
): void {
  const earlier = earlierRun(join(directory, `${name}.sites`));
  const writes = new Map([...files].map(([file, bytes]) => [join(directory, file), bytes]));
  const stale: string[] = [];
  for (const path of ['.BTF', '.BTF.inline', '.BTF.base']
    .map((suffix) => join(directory, name + suffix))
    .filter(existsSync)) {
    const present = readBytes(path);
    const wanted = writes.get(path);
    const isOurs = wroteBlob(earlier, path, present);
    if (wanted === undefined) {
      if (isOurs) stale.push(path);
    } else if (!isOurs && !force && !present.equals(wanted)) throw foreignFile(path);
  }
  for (const path of COMPANIONS.map((ending) => join(directory, `${name}.${ending}`)).filter(existsSync)) {
    if (hasEnvelope(readBytes(path), extname(path).slice(1))) {
      if (!writes.has(path)) stale.push(path);
    } else if (writes.has(path) && !force) throw foreignFile(path);
  }
  makeDirectory(directory);
  writeAtomically(writes);
  for (const path of stale) rmSync(path, { force: true });
}

/** Gives the summary back with what was written. */
export function writeImageFiles(
  summary: ImageSummary,
  files: ReadonlyMap<string, Uint8Array>,
  place: OutputPlace,
): ImageSummary {
  const { name, input, buildId } = summary;
  if (!place.isStore) {
    writeLooseFiles(name, files, place);
    return { ...summary, files: Object.fromEntries([...files].map(([file, bytes]) => [file, bytes.length])) };
  }
  if (buildId === null)
    throw new InlinetraceError(
      'unsupported',
      `${input} has no build ID, by which a store finds it. Link it with --build-id.`,
    );
  const packed = gzipSync(encodeBundle(name, files));
  makeDirectory(join(place.directory, BUNDLE_FOLDER));
  writeAtomically(new Map([[join(place.directory, bundlePath(buildId)), packed]]));
  return { ...summary, files: { [bundlePath(buildId)]: packed.length } };
}

/** The types that modules stand on, from what an earlier run wrote for their kernel. */
export function writtenKernelBase({ name, files }: ImageSummary, { directory, isStore }: OutputPlace): Uint8Array {
  if (!isStore) return readBytes(join(directory, `${name}.BTF.base` in files ? `${name}.BTF.base` : `${name}.BTF`));
  const path = join(directory, Object.keys(files)[0]);
  return readBundle(decompress('gzip', readBytes(path), path), path, name).get(`${name}.BTF`) ?? new Uint8Array(0);
}
