// Which stores a run may ask: the one that `--btf` names, or else those of $INLINETRACE_URLS.

import { isAbsolute, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { InlinetraceError } from '../../base/error';
import { statusOf } from '../../host/files';
import { BUNDLE_FOLDER } from '../../sites/bundle';
import type { CatalogOptions } from '../options';

const hasScheme = (text: string): boolean => /^[a-z]+:\/\//i.test(text);

/** Whether `--btf` names a store, by its URL or its folder, and not one image's files. */
export function namesStore(btf: string): boolean {
  return hasScheme(btf) || statusOf(join(btf, BUNDLE_FOLDER))?.isDirectory() === true;
}

/** Without the password and the query, which can hold a token. */
export function shownUrl({ protocol, host, pathname }: URL): string {
  return `${protocol}//${host}${pathname}`;
}

export function requireSafeScheme(url: URL, allowHttp = false): void {
  if (url.protocol === 'https:' || (url.protocol === 'http:' && allowHttp)) return;
  throw new InlinetraceError(
    'usage',
    url.protocol === 'http:'
      ? `${shownUrl(url)} is plain HTTP, so anyone on the way could choose where the probes go. Use HTTPS, or give --allow-http.`
      : `A store is read over HTTPS or HTTP, or from a folder, and not over ${url.protocol.slice(0, -1)}.`,
  );
}

export function storeUrls({ btf, allowHttp }: CatalogOptions): URL[] {
  const listed = (process.env.INLINETRACE_URLS ?? '').split(/,?\s+|,(?=[a-z]+:\/\/)/i).filter(Boolean);
  return (btf === undefined ? listed : [btf]).map((text) => {
    if (!hasScheme(text) && (btf !== undefined || isAbsolute(text))) return pathToFileURL(text);
    if (!hasScheme(text) || !URL.canParse(text)) {
      const where = btf === undefined ? 'An entry of INLINETRACE_URLS' : 'The value of --btf';
      throw new InlinetraceError('usage', `${where} is not a valid URL. Write it as https://HOST/PATH.`);
    }
    const url = new URL(text);
    if (url.protocol !== 'file:' || url.host !== '') requireSafeScheme(url, allowHttp);
    return url;
  });
}
