// Fetches a file by build ID from the debuginfod servers that $DEBUGINFOD_URLS names, and from nowhere else.

import { open, rm } from 'node:fs/promises';
import { InlinetraceError, messageOf } from '../../base/error';
import { elfFacts } from '../kernel/debug-files';

const DEFAULT_TIMEOUT_SECONDS = 90;
/** Several times the largest vmlinux, and short of filling a disk. */
const MAX_BYTES = 8 * 2 ** 30;

export function debuginfodServers(): string[] {
  return (process.env.DEBUGINFOD_URLS ?? '').split(/\s+/).filter((url) => /^https?:\/\//.test(url));
}

/** $DEBUGINFOD_TIMEOUT limits each silence, not the whole transfer, which may rightly take minutes. */
async function download(url: string, path: string, onProgress: (fraction: number) => void): Promise<void> {
  const seconds =
    Number(process.env.DEBUGINFOD_TIMEOUT) > 0 ? Number(process.env.DEBUGINFOD_TIMEOUT) : DEFAULT_TIMEOUT_SECONDS;
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(new Error(`no answer for ${seconds} s`)), seconds * 1000);
  const file = await open(path, 'wx', 0o600);
  try {
    const response = await fetch(url, { signal: controller.signal });
    if (!response.ok || response.body === null) throw new Error(`HTTP status ${response.status}`);
    const size = Number(response.headers.get('x-debuginfod-size') ?? response.headers.get('content-length'));
    let received = 0;
    for await (const chunk of response.body) {
      timer.refresh();
      received += chunk.length;
      if (received > MAX_BYTES) throw new Error('the file is larger than 8 GiB');
      await file.writeFile(chunk);
      if (received < size) onProgress(received / size);
    }
  } finally {
    clearTimeout(timer);
    controller.abort();
    await file.close();
  }
}

/** Writes the file to `path`, having checked its build ID. Leaves nothing there if no server has it. */
export async function fetchByBuildId(
  buildId: string,
  artifact: 'debuginfo' | 'executable',
  path: string,
  onProgress: (step: string, fraction: number) => void = () => {},
): Promise<void> {
  const failures: string[] = [];
  for (const server of debuginfodServers()) {
    // A URL may hold a password, which has no place in a message.
    const shown = server.replace(/\/\/[^/]*@/, '//');
    const step = `Fetching the ${artifact} file from ${shown}`;
    onProgress(step, 0);
    try {
      await download(`${server.replace(/\/+$/, '')}/buildid/${buildId}/${artifact}`, path, (done) =>
        onProgress(step, done),
      );
      if (elfFacts(path).buildId === buildId) return;
      failures.push(`${shown}: it sent a file with another build ID`);
    } catch (error) {
      const cause =
        error instanceof InlinetraceError ? 'it sent no valid ELF file' : messageOf((error as Error).cause ?? error);
      failures.push(`${shown}: ${cause.replaceAll(server, shown)}`);
    } finally {
      onProgress(step, 1);
    }
    await rm(path, { force: true });
  }
  throw new InlinetraceError(
    'not-found',
    `debuginfod has no ${artifact} file for ${buildId} (${failures.join('; ')}).`,
  );
}
