// One GET. node:http and not `fetch`, which refuses a URL with a password and follows a redirect to plain HTTP.

import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { InlinetraceError, messageOf } from '../../base/error';
import { requireSafeScheme, shownUrl } from './urls';

const SILENCE_SECONDS = 20;
const MAX_REDIRECTS = 5;
/** Some thirty times a large kernel's bundle. */
const MAX_BYTES = 512 * 2 ** 20;

async function respond(url: URL): Promise<IncomingMessage> {
  const { get } = url.protocol === 'https:' ? await import('node:https') : await import('node:http');
  const request = get(url, { timeout: SILENCE_SECONDS * 1000, agent: false });
  let response: IncomingMessage | undefined;
  request.on('timeout', () => (response ?? request).destroy(new Error(`no answer for ${SILENCE_SECONDS} s`)));
  // Once there is a response, its reader hears of a failure.
  request.on('error', () => {});
  [response] = (await once(request, 'response')) as [IncomingMessage];
  return response;
}

async function bodyOf(response: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (Math.max(size, Number(response.headers['content-length'] ?? 0)) > MAX_BYTES)
      throw new Error('the file is beyond the limit of 512 MiB');
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Throws 'not-found' if the server lacks the file, and 'io' if it cannot be asked. */
export async function httpGet(first: URL, allowHttp?: boolean): Promise<Buffer> {
  try {
    for (let url = first, redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      requireSafeScheme(url, allowHttp);
      const response = await respond(url);
      const { statusCode = 0, headers } = response;
      if (statusCode === 200) return await bodyOf(response);
      response.destroy();
      // Object stores say 403 of a missing file, to a reader who may not list them.
      if (statusCode === 404 || statusCode === 403)
        throw new InlinetraceError('not-found', `${shownUrl(first)} is not there (HTTP status ${statusCode}).`);
      if (statusCode < 300 || statusCode >= 400 || headers.location === undefined)
        throw new Error(`HTTP status ${statusCode}`);
      url = new URL(headers.location, url);
    }
    throw new Error('too many redirects');
  } catch (error) {
    if (error instanceof InlinetraceError) throw error;
    // A name with several addresses fails with one error for each.
    const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error).replace(
      /^aborted$/,
      'the transfer was cut short',
    );
    throw new InlinetraceError('io', `Cannot fetch ${shownUrl(first)}: ${cause}.`);
  }
}
