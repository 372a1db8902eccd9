// Metadata from the stores that `btfgen --store` lays out. A bundle is opened and checked in memory, and only then cached.

import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { InlinetraceError } from '../../base/error';
import type { Btf } from '../../btf/btf';
import { decompress } from '../../host/compression';
import { readBytes, writeAtomically } from '../../host/files';
import { requireTrusted } from '../../host/trust';
import { bundlePath, readBundle } from '../../sites/bundle';
import { COMPANIONS } from '../../sites/companion-names';
import type { ImageKind, Note } from '../../sites/model';
import { Cache } from '../cache/cache';
import { MAX_BUILD_ID_DIGITS, shortHash } from '../cache/keys';
import { type MetadataFolder, memoryFolder } from '../metadata-folder';
import { checked, openGenerated, SITES } from '../open-image';
import type { CatalogOptions, Machine } from '../options';
import { shownUrl, storeUrls } from './urls';

const MAX_UNPACKED_BYTES = 2 ** 30;

export interface WantedImage {
  readonly name: string;
  readonly kind: ImageKind;
  readonly buildId: string;
  /** For a module. */
  readonly kernelBase?: () => Btf;
}

export class Stores {
  /** An entry for these stores alone: what one of them sent never serves a run that does not name it. */
  readonly cache: Cache;
  /** For messages. */
  readonly place: string;
  /** A store that could not be reached is not waited for again, for each of a hundred modules. */
  private readonly down = new Map<URL, InlinetraceError>();

  /** `buildId` is a program's, or the kernel's for it and its modules. Null if no store is named. */
  static of(buildId: string, options: CatalogOptions, machine: Machine, notes: Note[]): Stores | null {
    const urls = storeUrls(options);
    return urls.length === 0 ? null : new Stores(urls, options, buildId, machine, notes);
  }

  private constructor(
    private readonly urls: readonly URL[],
    private readonly options: CatalogOptions,
    buildId: string,
    machine: Machine,
    notes: Note[],
  ) {
    this.place = urls.map(shownUrl).join(', ');
    const key = `${buildId.slice(0, MAX_BUILD_ID_DIGITS)}-from-${shortHash(this.place)}`;
    this.cache = new Cache([key], options, machine, notes);
  }

  /** Fetches the image into the cache from the first store that has it whole. The error tells of each that did not. */
  async fetch(wanted: WantedImage): Promise<MetadataFolder> {
    const folder = await this.reporting(wanted.name, () => this.download(wanted));
    await this.keep([folder]);
    // The files on disk are read only when needed, while these would stay in memory for the whole run.
    return this.cache.folders().at(0) ?? folder;
  }

  async reporting<Result>(what: string, work: () => Promise<Result>): Promise<Result> {
    if (this.options.readyOnly) throw new InlinetraceError('not-found', 'The metadata has not been fetched yet.');
    const step = `Asking ${this.place} for the metadata of ${what}`;
    this.options.onProgress?.(step, 0);
    return work().finally(() => this.options.onProgress?.(step, 1));
  }

  async download(wanted: WantedImage): Promise<MetadataFolder> {
    const failures: InlinetraceError[] = [];
    for (const store of this.urls) {
      try {
        return await this.downloadFrom(store, wanted);
      } catch (error) {
        if (!(error instanceof InlinetraceError)) throw error;
        if (error.code === 'io') this.down.set(store, error);
        failures.push(error);
      }
    }
    const code = failures.find((failure) => failure.code !== 'not-found')?.code ?? 'not-found';
    const causes = failures.map(({ message }) => message).join(' ');
    if (code !== 'not-found') throw new InlinetraceError(code, causes);
    throw new InlinetraceError(code, `${causes} Add this build of ${wanted.name} with btfgen --store.`);
  }

  async keep(images: readonly MetadataFolder[]): Promise<void> {
    if (images.length === 0) return;
    await this.cache.write(async (entry) => {
      for (const { files, read } of images) {
        // The `.sites` makes the others count, so it comes last. An earlier build's optional files must not stay.
        const [sites] = [...files].filter((file) => file.endsWith(SITES));
        for (const ending of ['sites', ...COMPANIONS])
          rmSync(join(entry, `${sites.slice(0, -SITES.length)}.${ending}`), { force: true });
        const order = [...[...files].filter((file) => file !== sites), sites];
        writeAtomically(new Map(order.map((file) => [join(entry, file), read(file)])));
      }
    });
  }

  private async read(url: URL): Promise<Buffer> {
    if (url.protocol !== 'file:') return (await import('./http')).httpGet(url, this.options.allowHttp);
    if (this.options.btf === undefined) requireTrusted(fileURLToPath(url));
    return readBytes(fileURLToPath(url));
  }

  private async downloadFrom(store: URL, { name, kind, buildId, kernelBase }: WantedImage): Promise<MetadataFolder> {
    if (this.down.has(store)) throw this.down.get(store);
    const url = new URL(store);
    url.pathname = `${url.pathname.replace(/\/+$/, '')}/${bundlePath(buildId)}`;
    const place = shownUrl(url);
    const bundle = decompress('gzip', await this.read(url), place, MAX_UNPACKED_BYTES);
    const folder = memoryFolder(place, readBundle(bundle, place, name));
    const lacksBase = (): never => {
      throw new InlinetraceError('malformed', `${place} lacks its base BTF. Run btfgen --store again.`);
    };
    const image = openGenerated(folder, name, kernelBase ?? lacksBase);
    const { info } = image;
    if (info.buildId !== buildId || info.kind !== kind) {
      throw new InlinetraceError(
        'mismatch',
        `${place} is for another build: it describes the ${info.kind} ${info.name} with build ID ${info.buildId}. ` +
          'Run btfgen --store again.',
      );
    }
    checked(image);
    return folder;
  }
}
