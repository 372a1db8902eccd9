// Puts a named `nop` at the start of every function in preprocessed C.

import { basename } from 'node:path';

/** The symbol of a mark. Its group is the function's label. */
export const MARK = /call\.\d+\.(\S+)$/;

const TOKEN = /^#(?: \d+ "(.*?)")?.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|[(){};=]/gm;
const NOT_A_NAME = /^(__attribute__|(__)?typeof(__)?|(__)?asm(__)?|void|int|char|long)$/;

export function markCalls(source) {
  let file = '';
  let depth = 0;
  let previous = '';
  // Of the declaration in progress: the last name before a parenthesis, and whether it has an initialiser.
  let label = null;
  let isData = false;
  let isInBody = false;
  return source.replace(TOKEN, (token, path) => {
    if (token[0] === '#') {
      file = path ?? file;
      return token;
    }
    const before = previous;
    previous = token;
    if (token === '(' || token === '{') {
      if (depth++ > 0) return token;
      if (token === '(' && /^\w/.test(before) && !NOT_A_NAME.test(before)) label = `${before}@${basename(file)}`;
      if (token === '(' || before !== ')' || label === null || isData) return token;
      const mark = `asm __inline__ volatile("\\"call.%=.${label}\\": nop" :);`;
      [label, isInBody] = [null, true];
      // The inner block lets the function go on with local labels, which must come first.
      return `{ ${mark} {`;
    }
    if (token === ')' || token === '}') {
      if (--depth > 0 || !isInBody) return token;
      isInBody = false;
      return '} }';
    }
    if (depth === 0 && token === '=') isData = true;
    if (depth === 0 && token === ';') [label, isData] = [null, false];
    return token;
  });
}
