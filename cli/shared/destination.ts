// Where a result goes and in which format. Both are settled before any work, so that a mistake costs no run.

import { once } from 'node:events';
import { accessSync, closeSync, constants, fstatSync, openSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { isatty } from 'node:tty';
import { fileError, InlinetraceError } from '../../src/base/error';
import { writeFileAtomically } from '../../src/host/files';
import { formatOfName } from '../../src/report/formats';
import type { Format, OutputFlags } from './output-flags';
import { tell } from './program';

const LONGEST_BACKLOG = 4 << 20;

function whyNoTui(): string | null {
  if (!isatty(0) || !isatty(1)) return 'The TUI needs a terminal as its input and its output';
  const terminal = process.env.TERM ?? '';
  return ['', 'dumb', 'unknown'].includes(terminal) ? `The TUI cannot draw with TERM=${terminal}` : null;
}

function chooseFormat(flags: OutputFlags, path: string | null, preferTui: boolean): Format {
  if (flags.json && flags.format !== undefined && flags.format !== 'json') {
    throw new InlinetraceError('usage', `--json and -f ${flags.format} ask for different formats. Give one of them.`);
  }
  const format = flags.json ? 'json' : flags.format;
  if (format === undefined) return preferTui && flags.output === undefined && whyNoTui() === null ? 'tui' : 'text';
  if (format === 'tui' && path !== null) {
    throw new InlinetraceError('usage', 'The TUI cannot be written to a file. Drop -o and press w in it to save.');
  }
  if (format === 'tui' && whyNoTui() !== null) throw new InlinetraceError('usage', `${whyNoTui()}. Use -f text.`);
  if (format === 'pprof' && path === null && isatty(1)) {
    throw new InlinetraceError('usage', 'A pprof file is binary, and the output is a terminal. Add -o FILE.pb.gz.');
  }
  return format;
}

function checkWritable(path: string): void {
  if (path === '') throw new InlinetraceError('usage', 'The name after -o is empty. Give a file name.');
  try {
    const existing = statSync(path, { throwIfNoEntry: false });
    if (existing?.isDirectory()) {
      throw new InlinetraceError('io', `Cannot write ${path}: it is a folder. Give -o a file name.`);
    }
    // A file is replaced by a rename, which its folder has to allow.
    accessSync(existing === undefined || existing.isFile() ? dirname(path) : path, constants.W_OK);
  } catch (error) {
    throw fileError(`write ${path}`, error);
  }
}

function fileIdentity(file: string | number): string | null {
  try {
    const status = typeof file === 'number' ? fstatSync(file, { bigint: true }) : statSync(file, { bigint: true });
    return status.isFile() ? `${status.dev}:${status.ino}` : null;
  } catch {
    return null;
  }
}

/** With stdout sent to a file, `/dev/stdout` looks like a file too, and a rename must not replace it. */
function isStandardOutput(path: string): boolean {
  const identity = fileIdentity(path);
  return path === '-' || (identity !== null && identity === fileIdentity(1));
}

export class Destination {
  readonly format: Format;
  /** Null for stdout. */
  readonly path: string | null;
  private descriptor: number | null = null;

  /** `inputs` are saved results, which a conversion must not replace: only JSON can be read back. */
  constructor(flags: OutputFlags, preferTui: boolean, inputs: readonly string[] = []) {
    this.path = flags.output === undefined || isStandardOutput(flags.output) ? null : flags.output;
    this.format = chooseFormat(flags, this.path, preferTui);
    if (this.path === null) return;
    checkWritable(this.path);
    const identity = fileIdentity(this.path);
    if (identity !== null && inputs.some((input) => fileIdentity(input) === identity)) {
      throw new InlinetraceError('usage', `${this.path} is also the input, which would be lost. Give -o another name.`);
    }
    const suggested = formatOfName(this.path) ?? 'text';
    if (flags.format === undefined && !flags.json && suggested !== 'text') {
      tell('inlinetrace', `${this.path} will hold text. Add -f ${suggested} if you meant that format.`);
    }
  }

  /** Writes a complete result, so that a file has either all of it or what it had before. */
  writeWhole(contents: string | Uint8Array): void {
    if (this.path === null) process.stdout.write(contents);
    else writeFileAtomically(this.path, contents);
  }

  /** Adds to a stream of intervals or events, which others may be reading as it grows. */
  append(text: string): void {
    if (this.path === null) {
      process.stdout.write(text);
      return;
    }
    try {
      this.descriptor ??= openSync(this.path, 'w');
      writeFileSync(this.descriptor, text);
    } catch (error) {
      throw fileError(`write ${this.path}`, error);
    }
  }

  /** Node queues in memory, without limit, whatever a pipe's reader has not yet taken. */
  get isBackedUp(): boolean {
    return this.path === null && process.stdout.writableLength > LONGEST_BACKLOG;
  }

  async caughtUp(): Promise<void> {
    if (this.isBackedUp) await once(process.stdout, 'drain');
  }

  close(): void {
    if (this.descriptor !== null) closeSync(this.descriptor);
    this.descriptor = null;
  }
}
