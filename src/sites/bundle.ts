// All the files of one image as one, which is how a store holds them. A reader so never gets half of two runs.

import { openEnvelope, sealEnvelope, startEnvelope } from './sites-file/envelope';
import { MessageWriter } from './sites-file/wire';

const FORMAT = 'bundle';
const VERSION = 1;
const FILES_FIELD = 16;
const enum FileField {
  ending = 1,
  contents,
}

/** Below the store's folder or URL. The file is the bundle under gzip. */
export const BUNDLE_FOLDER = 'buildid';

export function bundlePath(buildId: string): string {
  return `${BUNDLE_FOLDER}/${buildId}.bundle.gz`;
}

/** Each of `files` is called `name` and an ending. */
export function encodeBundle(name: string, files: ReadonlyMap<string, Uint8Array>): Buffer {
  const bundle = startEnvelope(FORMAT, VERSION);
  for (const [file, bytes] of files) {
    const entry = new MessageWriter().bytes(FileField.ending, file.slice(name.length)).bytes(FileField.contents, bytes);
    bundle.bytes(FILES_FIELD, entry.view());
  }
  return sealEnvelope(bundle);
}

/** The files, under the name that the reader chooses: they may be written to disk, so the bundle names no path. */
export function readBundle(bytes: Uint8Array, origin: string, name: string): Map<string, Uint8Array> {
  const entries = openEnvelope(bytes, origin, FORMAT, VERSION).messages(FILES_FIELD);
  return new Map(
    entries.map((entry) => {
      const ending = entry.string(FileField.ending);
      if (!/^\.(BTF(\.[a-z]+)?|[a-z]+)$/.test(ending))
        throw entry.cursor.error('this is no ending of a metadata file', 0);
      // A copy, since BTF is read as aligned words.
      return [name + ending, new Uint8Array(entry.payload(FileField.contents).bytes)];
    }),
  );
}
