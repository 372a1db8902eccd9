// The pattern language: `[module:]name[@file[:line]]`, where each part may be a glob and the name a regex,
// and `[module:]file:line` for a source line.

import { InlinetraceError } from '../base/error';
import { compileGlob, compilePattern, globSource, isGlob } from '../base/glob';
import type { SourceFunction } from '../sites/model';
import { sourceNameOf } from '../sites/names';

export interface Pattern {
  readonly text: string;
  /** What stands before `:`; null without one. */
  readonly qualifier: string | null;
  /** Without a clone's suffix. */
  readonly name: string;
  /** Null for an exact name. */
  readonly expression: RegExp | null;
  readonly isRegex: boolean;
  readonly place: { readonly file: RegExp; readonly line: number | null } | null;
}

export interface LinePattern {
  readonly qualifier: string | null;
  /** The file, as it was typed. */
  readonly written: string;
  readonly file: RegExp;
  readonly line: number;
}

const REGEX_SECONDS = 3;

// One colon, after something that can name a module or library: neither `ns::f` nor the regex `(?:a|b)` has that.
const QUALIFIER = /^([\w.+*?/-]+):(?!:)/;
const GLOB_QUALIFIER = /^([\w.+*?/![\]-]+):(?!:)/;

// A path may hold any character, so it ends at the first colon after which the rest can be a function and its place.
const PATH_QUALIFIER = /^(.*?\/.*?)(?<!:):(?![:\d])(?=(?:::|operator\/|[^:/@])+(?:@.*)?$)/s;
const PATH_OF_LINE = /^(.*\/.*):/s;

function fileMatcher(file: string): RegExp {
  return compilePattern(`(?:^|/)${globSource(file)}$`, file, 'glob');
}

/** Null for a pattern of functions. No function's name is a number. A column, as compilers print it, is passed over. */
export function parseLinePattern(text: string): LinePattern | null {
  const [, head, line] = /^((?:\.{0,2}\/.*:)??[^@]+?):(\d+)(?::\d+)?:?$/s.exec(text) ?? [];
  if (head === undefined) return null;
  const qualifier = (PATH_OF_LINE.exec(head) ?? GLOB_QUALIFIER.exec(head))?.[1] ?? null;
  const written = head.slice(qualifier === null ? 0 : qualifier.length + 1).replace(/^(?:\.\.?\/)+/, '');
  return { qualifier, written, file: fileMatcher(written), line: Number(line) };
}

/** What stands before `:` in either kind of pattern. Throws if the pattern is malformed. */
export function qualifierOf(text: string, isRegex = false): string | null {
  return (parseLinePattern(text) ?? parsePattern(text, isRegex)).qualifier;
}

function parsePlace(place: string, text: string): Pattern['place'] {
  const [, file, line] = /^(?:\.\/)*(.*?)(?::(\d+))?$/s.exec(place) ?? [];
  if (!file) throw new InlinetraceError('usage', `'${text}' has no file after '@'. Write it as name@file.c.`);
  return { file: fileMatcher(file), line: line === undefined ? null : Number(line) };
}

export function parsePattern(text: string, isRegex = false): Pattern {
  if (parseLinePattern(text) !== null)
    throw new InlinetraceError('usage', `'${text}' is a source line, and a function is needed here. Give its name.`);
  const qualifier = (PATH_QUALIFIER.exec(text) ?? (isRegex ? QUALIFIER : GLOB_QUALIFIER).exec(text))?.[1] ?? null;
  const rest = qualifier === null ? text : text.slice(qualifier.length + 1);
  const at = rest.indexOf('@');
  const written = at < 0 ? rest : rest.slice(0, at);
  const name = isRegex ? written : sourceNameOf(written);
  if (name === '') {
    const example = text === '' ? "tcp_v4_rcv or 'tcp_*'" : `'${text.slice(0, text.length - rest.length)}*${rest}'`;
    throw new InlinetraceError('usage', `The pattern '${text}' names no function. Give a name or a glob: ${example}.`);
  }
  const expression = isRegex ? compilePattern(name, name, 'regex') : isGlob(name) ? compileGlob(name) : null;
  return { text, qualifier, name, expression, isRegex, place: at < 0 ? null : parsePlace(rest.slice(at + 1), text) };
}

export function exactNameOf(pattern: Pattern): string | undefined {
  return pattern.expression === null ? pattern.name : undefined;
}

export function matchesName(pattern: Pattern, name: string): boolean {
  return name === pattern.name || (pattern.expression?.test(name) ?? false);
}

/** For matching many names: a regex such as `(\w+_?)+X` would never finish, and only a script's timeout can stop it. */
export function withinTimeLimit<Result>({ isRegex, name }: Pattern, match: () => Result): Result {
  if (!isRegex) return match();
  const { runInNewContext } = require('node:vm') as typeof import('node:vm');
  try {
    return runInNewContext('match()', { match }, { timeout: REGEX_SECONDS * 1000 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw new InlinetraceError(
      'limit',
      `The regex '${name}' has not finished matching after ${REGEX_SECONDS} s. ` +
        'A repeat inside a repeat, as in (\\w+_?)+, takes exponential time: write it as \\w+.',
    );
  }
}

export function matchesPlace({ place }: Pattern, { declared }: SourceFunction): boolean {
  if (place === null) return true;
  return declared !== null && place.file.test(declared.file) && (place.line === null || place.line === declared.line);
}
