// A YAML file as plain values, which still knows the line of each.

import { isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from 'yaml';
import { InlinetraceError, messageOf } from '../base/error';
import { readHead } from '../host/files';

/** The parser compares every key of a mapping with every other. */
const MOST_KIB = 128;

/** The keys and indexes that lead to a value. */
export type YamlPath = readonly (string | number)[];

export interface YamlFile {
  readonly value: unknown;
  /** `FILE:LINE` of the value, or of the nearest one around it that is written out. */
  placeOf(path: YamlPath): string;
}

function readUtf8(file: string): string {
  const bytes = readHead(file, MOST_KIB * 1024 + 1);
  if (bytes.length > MOST_KIB * 1024) throw new InlinetraceError('usage', `${file} is larger than ${MOST_KIB} KiB.`);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new InlinetraceError('usage', `${file} is not UTF-8 text. Save it in that encoding.`);
  }
}

export function readYamlFile(file: string): YamlFile {
  const lineCounter = new LineCounter();
  // YAML takes a lone carriage return for a line break, and the parser does not.
  const text = readUtf8(file).replace(/\r(?!\n)/g, '\n');
  const document = parseDocument(text, { lineCounter, merge: true, prettyErrors: false, logLevel: 'error' });
  const at = (offset: number): string => `${file}:${Math.max(1, lineCounter.linePos(offset).line)}`;
  const refuse = (offset: number, problem: string): never => {
    const advice = /[*!&@`%|>]/.test(text[offset] ?? '') ? ` Quote a value that begins with ${text[offset]}.` : '';
    throw new InlinetraceError('usage', `${at(offset)}: ${problem}.${advice}`);
  };
  // A warning matters too: `where: !done` is an unknown tag on an empty value.
  for (const { pos, code, message } of [...document.errors, ...document.warnings])
    refuse(pos[0], code === 'MULTIPLE_DOCS' ? 'A second document begins here, and there may be only one' : message);
  visit(document, (_, node) => {
    if (isAlias(node) && node.resolve(document) === undefined)
      refuse(node.range?.[0] ?? 0, `There is no anchor for the alias *${node.source}`);
    // `where: ! done` would lose its `!`.
    if (isScalar(node) && node.tag === '!')
      refuse(text.lastIndexOf('!', node.range?.[0]), 'YAML takes this ! for a tag');
  });
  const placeOf = (path: YamlPath): string => {
    let node: unknown = document.contents;
    let offset = document.contents?.range[0] ?? 0;
    for (const step of path) {
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
      node = isSeq(node) ? node.items[Number(step)] : pair?.value;
      const written = pair?.key ?? node;
      if (isNode(written)) offset = written.range?.[0] ?? offset;
    }
    return at(offset);
  };
  try {
    return { value: document.toJS(), placeOf };
  } catch (error) {
    return refuse(0, messageOf(error));
  }
}
