// Globs and regular expressions that users type.

import { InlinetraceError, messageOf } from './error';

export function isGlob(text: string): boolean {
  return /[*?]|\[.+\]/.test(text);
}

export function globSource(glob: string): string {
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

export function compilePattern(source: string, text: string, kind: string): RegExp {
  try {
    return new RegExp(source, 's');
  } catch (error) {
    const cause = messageOf(error).split(': ').at(-1)?.toLowerCase();
    const remedy = kind === 'regex' && text.startsWith('*') ? 'Drop -r to use it as a glob' : 'Correct the pattern';
    throw new InlinetraceError('usage', `'${text}' is not a valid ${kind}: ${cause}. ${remedy}.`);
  }
}

export function compileGlob(glob: string): RegExp {
  return compilePattern(`^${globSource(glob)}$`, glob, 'glob');
}
