// The pattern language: `[module:]name[@file[:line]]`, where each part may be a glob and the name a regex.

import { InlinetraceError, messageOf } from '../base/error';
import type { SourceFunction } from './model';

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

// One colon, after something that can name a module or library: neither `ns::f` nor the regex `(?:a|b)` has that.
const QUALIFIER = /^([\w.+*?/-]+):(?!:)/;
const GLOB_QUALIFIER = /^([\w.+*?/![\]-]+):(?!:)/;
// What GCC and LLVM append to the symbol of a clone or of a split-off part.
const CLONE_SUFFIX = /\.(?:isra|constprop|part|cold|llvm|lto_priv|localalias|clone|specialized|__uniq|\d+)(?:\..*)?$/;

/** `f` for `f.isra.0`, `f.constprop.0.cold` and `f.llvm.123`. */
export function sourceNameOf(symbol: string): string {
  return symbol.replace(CLONE_SUFFIX, '');
}

export function isGlob(text: string): boolean {
  return /[*?]|\[.+\]/.test(text);
}

function globSource(glob: string): string {
  const pieces: string[] = glob.replace(/\*+/g, '*').match(/\[[!^]?.[^\]]*\]|./gs) ?? [];
  let source = '';
  let stars = 0;
  const lastStar = pieces.lastIndexOf('*');
  for (const [index, piece] of pieces.entries()) {
    if (piece === '*') {
      // The text between two stars may as well match at its first chance. A lookahead that is then repeated by a
      // back-reference keeps the engine from trying the later ones, which would take exponential time.
      if (stars > 0) source += `))\\k<s${stars}>`;
      source += index === lastStar ? '.*' : `(?=(?<s${++stars}>.*?`;
    } else if (piece === '?') source += '.';
    else if (piece.length > 1) source += piece.replace(/^\[!/, '[^').replace(/\\|\](?!$)/g, '\\$&');
    else source += piece.replace(/[\\^$.+()[\]{}|]/, '\\$&');
  }
  return source;
}

function compile(source: string, text: string, kind: string): RegExp {
  try {
    return new RegExp(source, 's');
  } catch (error) {
    const cause = messageOf(error).split(': ').at(-1)?.toLowerCase();
    const remedy = kind === 'regex' && text.startsWith('*') ? 'Drop -r to use it as a glob' : 'Correct the pattern';
    throw new InlinetraceError('usage', `'${text}' is not a valid ${kind}: ${cause}. ${remedy}.`);
  }
}

export function compileGlob(glob: string): RegExp {
  return compile(`^${globSource(glob)}$`, glob, 'glob');
}

/** Matches the names of modules, in which the kernel takes `-` and `_` for the same. */
export function qualifierMatcher(qualifier: string): (image: string) => boolean {
  const expression = compileGlob(qualifier.replace(/(\[[^\]]+\])|-/g, (_, range) => range ?? '_'));
  return (image) => expression.test(image.replaceAll('-', '_'));
}

function parsePlace(place: string, text: string): Pattern['place'] {
  const [, file, line] = /^(?:\.\/)*(.*?)(?::(\d+))?$/s.exec(place) ?? [];
  if (!file) throw new InlinetraceError('usage', `'${text}' has no file after '@'. Write it as name@file.c.`);
  return { file: compile(`(?:^|/)${globSource(file)}$`, file, 'glob'), line: line === undefined ? null : Number(line) };
}

export function parsePattern(text: string, isRegex = false): Pattern {
  const qualifier = (isRegex ? QUALIFIER : GLOB_QUALIFIER).exec(text)?.[1] ?? null;
  const rest = qualifier === null ? text : text.slice(qualifier.length + 1);
  const at = rest.indexOf('@');
  const written = at < 0 ? rest : rest.slice(0, at);
  const name = isRegex ? written : sourceNameOf(written);
  if (name === '') {
    const example = text === '' ? "tcp_v4_rcv or 'tcp_*'" : `'${text.slice(0, text.length - rest.length)}*${rest}'`;
    throw new InlinetraceError('usage', `The pattern '${text}' names no function. Give a name or a glob: ${example}.`);
  }
  const expression = isRegex ? compile(name, name, 'regex') : isGlob(name) ? compileGlob(name) : null;
  return { text, qualifier, name, expression, isRegex, place: at < 0 ? null : parsePlace(rest.slice(at + 1), text) };
}

export function exactNameOf(pattern: Pattern): string | undefined {
  return pattern.expression === null ? pattern.name : undefined;
}

export function matchesName(pattern: Pattern, name: string): boolean {
  return name === pattern.name || (pattern.expression?.test(name) ?? false);
}

export function matchesPlace({ place }: Pattern, { declared }: SourceFunction): boolean {
  if (place === null) return true;
  return declared !== null && place.file.test(declared.file) && (place.line === null || place.line === declared.line);
}
