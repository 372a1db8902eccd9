// Splits an expression into tokens, and makes the errors that point into it.

import { InlinetraceError } from '../base/error';
import { printable } from '../base/text';

/** The text that a flag was given. */
export interface Source {
  readonly flag: string;
  readonly text: string;
}

export interface SourceSpan {
  readonly start: number;
  readonly end: number;
}

export interface Token extends SourceSpan {
  readonly kind: 'name' | 'number' | 'character' | 'string' | 'symbol' | 'end';
  readonly text: string;
}

/** The problem, then the expression with a mark under the place, then the advice. */
export function mistake(source: Source, span: SourceSpan, problem: string, advice = ''): InlinetraceError {
  const shown = (from: number, to: number): string => printable(source.text.slice(from, to).replace(/\s/g, ' '));
  const before = `  ${source.flag} '${shown(0, span.start)}`;
  const place = shown(span.start, span.end);
  const lines = [
    printable(problem),
    `${before}${place}${shown(span.end, source.text.length)}'`,
    `${' '.repeat(before.length)}${'^'.padEnd(place.length, '~')}`,
  ];
  return new InlinetraceError('usage', [...lines, ...(advice === '' ? [] : [advice])].join('\n'));
}

const PATTERNS: readonly (readonly [Token['kind'], RegExp])[] = [
  ['name', /\$?[A-Za-z_]\w*(?:::[A-Za-z_]\w*)*/y],
  ['number', /\d[\w.µμ]*/y],
  ['string', /"(?:[^"\\]|\\.)*"/sy],
  ['character', /'(?:[^'\\]|\\.)*'/sy],
  ['symbol', /->|<<|>>|[<>=!]=|&&|\|\||[-+*/%&|^~!<>()[\].,=?:]/y],
];

function tokenAt(source: Source, start: number): Token {
  for (const [kind, pattern] of PATTERNS) {
    pattern.lastIndex = start;
    const text = pattern.exec(source.text)?.[0];
    if (text !== undefined) return { kind, text, start, end: start + text.length };
  }
  const character = String.fromCodePoint(source.text.codePointAt(start) ?? 0);
  const span = { start, end: start + character.length };
  if (character === '"' || character === "'") throw mistake(source, span, 'This quote is never closed.');
  throw mistake(source, span, `"${character}" has no meaning in an expression.`);
}

/** The last token is always of kind `end`. */
export function tokenize(source: Source): Token[] {
  const tokens: Token[] = [];
  const { length } = source.text;
  for (let at = 0; at < length; ) {
    if (/\s/.test(source.text[at])) {
      at++;
      continue;
    }
    const token = tokenAt(source, at);
    tokens.push(token);
    at = token.end;
  }
  return [...tokens, { kind: 'end', text: '', start: length, end: length }];
}

const ESCAPES: Readonly<Record<string, number>> = { n: 10, t: 9, r: 13, '\\': 92, '"': 34, "'": 39, '0': 0 };

/** The bytes between a token's quotes. */
export function unquote(source: Source, token: Token): Buffer {
  const parts: Buffer[] = [];
  for (const { 0: part, index } of token.text.slice(1, -1).matchAll(/\\x[0-9a-fA-F]{2}|\\0\d+|\\.|[^\\]+/gs)) {
    if (part[0] !== '\\') {
      parts.push(Buffer.from(part));
      continue;
    }
    const byte = /^\\x../.test(part) ? Number.parseInt(part.slice(2), 16) : ESCAPES[part.slice(1)];
    if (byte === undefined) {
      const start = token.start + 1 + index;
      const span = { start, end: start + part.length };
      throw mistake(
        source,
        span,
        `${part} is not an escape.`,
        'The escapes are \\n \\t \\r \\0 \\\\ \\" \\\' and \\xNN.',
      );
    }
    parts.push(Buffer.of(byte));
  }
  return Buffer.concat(parts);
}
