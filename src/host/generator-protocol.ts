// What btfgen's child process tells the process that started it.

import type { ErrorCode } from '../base/error';

export type GeneratorMessage =
  | { readonly fraction: number }
  | { readonly failures: readonly { readonly error: string }[] }
  | { readonly code: ErrorCode; readonly error: string };
