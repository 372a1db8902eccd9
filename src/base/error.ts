// The one error type. Anything else that escapes to the user is a bug.

export type ErrorCode =
  | 'usage'
  | 'malformed'
  | 'unsupported'
  | 'not-found'
  | 'mismatch'
  | 'permission'
  | 'io'
  | 'kernel'
  | 'limit'
  | 'incomplete';

/** A failure that the user can act on. The message is one or two sentences: the cause, then the remedy. */
export class InlinetraceError extends Error {
  override readonly name = 'InlinetraceError';

  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

/** Where some bytes came from, for error messages. */
export interface ByteOrigin {
  readonly file: string;
  readonly section: string;
}

export function malformed(origin: ByteOrigin, offset: number, problem: string): InlinetraceError {
  return new InlinetraceError(
    'malformed',
    `${origin.file}: ${origin.section} at offset 0x${Math.max(0, offset).toString(16)}: ${problem}. ` +
      'The file is damaged or cut short: fetch or build it again.',
  );
}

/** The errno name (`ENOENT`) of a failed system call, or null for any other error. */
export function errnoOf(error: unknown): string | null {
  if (error instanceof InlinetraceError || !(error instanceof Error) || !('code' in error)) return null;
  return typeof error.code === 'string' && /^E[A-Z0-9]+$/.test(error.code) ? error.code : null;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Turns a failed file operation into a sentence; `doing` reads like "read /boot/vmlinux". */
export function fileError(doing: string, error: unknown): InlinetraceError {
  if (error instanceof InlinetraceError) return error;
  const errno = errnoOf(error);
  const cause = /^[A-Z0-9]+: ([^,]+)/.exec(messageOf(error))?.[1] ?? messageOf(error);
  if (errno === 'ENOENT') return new InlinetraceError('not-found', `Cannot ${doing}: ${cause}. Check the path.`);
  if (errno === 'EACCES' || errno === 'EPERM') {
    return new InlinetraceError('permission', `Cannot ${doing}: ${cause}. Check its owner and mode.`);
  }
  return new InlinetraceError('io', `Cannot ${doing}: ${cause}.`);
}
