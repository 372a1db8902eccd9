// The kind of machine that this process runs on.

import { InlinetraceError } from '../base/error';

const NAMES: Readonly<Record<string, 'x86-64' | 'arm64'>> = { x64: 'x86-64', arm64: 'arm64' };

/** Null on a machine that takes no probes of ours. */
export const HOST_ARCHITECTURE: 'x86-64' | 'arm64' | null = NAMES[process.arch] ?? null;

/** `what` is built for `architecture`, and is about to be traced here. */
export function requireHostArchitecture(what: string, architecture: string): void {
  if (architecture === HOST_ARCHITECTURE) return;
  throw new InlinetraceError(
    'unsupported',
    `${what} is for ${architecture}, and this machine is ${HOST_ARCHITECTURE ?? process.arch}. ` +
      '`inlinetrace list` shows its sites anywhere.',
  );
}
