// `inlinetrace locate`: prints the places that were named, or copies the standard input with its frames explained.

import { once } from 'node:events';
import { fileError } from '../../../src/base/error';
import { jsonDocument } from '../../../src/report/json';
import { locatedText } from '../../../src/report/locate-text';
import { Locator, linesBelow, locateAll, StackAnnotator } from '../../../src/run/locate';
import type { SourceRequest } from '../../../src/run/request';
import type { LocatedQuery } from '../../../src/select/locate/locate';
import { tell } from '../../shared/program';
import { onProgress } from '../../shared/progress-bar';

export interface LocateFlags extends SourceRequest {
  readonly json?: boolean;
}

const NEWLINE = 10;
/** No stack trace has a longer line, so one is passed on in parts rather than gathered. */
const LONGEST_LINE = 1 << 16;

/** As bytes, so that text in any encoding is passed on as it came, and in batches, as it arrives. */
async function* inputLines(): AsyncGenerator<Buffer[]> {
  let rest: Buffer = Buffer.alloc(0);
  try {
    for await (const chunk of process.stdin) {
      const lines: Buffer[] = [];
      rest = Buffer.concat([rest, chunk]);
      for (let end = rest.indexOf(NEWLINE) + 1; end > 0; end = rest.indexOf(NEWLINE) + 1) {
        lines.push(rest.subarray(0, end));
        rest = rest.subarray(end);
      }
      if (rest.length > LONGEST_LINE) {
        lines.push(rest);
        rest = Buffer.alloc(0);
      }
      yield lines;
    }
  } catch (error) {
    throw fileError('read the standard input', error);
  }
  if (rest.length > 0) yield [rest];
}

async function filter(locator: Locator, json: boolean): Promise<void> {
  const annotator = await StackAnnotator.open(locator);
  if (process.stdin.isTTY) tell('inlinetrace', 'Paste a stack trace, then press Ctrl-D.');
  const found: LocatedQuery[] = [];
  let hasNul = false;
  for await (const lines of inputLines()) {
    const output: Buffer[] = [];
    for (const bytes of lines) {
      const line = bytes.length > LONGEST_LINE ? '' : bytes.toString();
      const { locations, added } = await annotator.annotate(line);
      hasNul ||= line.includes('\0');
      if (json) found.push(...locations);
      else output.push(bytes, Buffer.from(linesBelow(line, added)));
    }
    if (!process.stdout.write(Buffer.concat(output))) await once(process.stdout, 'drain');
  }
  const notes = annotator.notes();
  if (json) process.stdout.write(jsonDocument({ schema: 1, locations: found, notes }));
  for (const { code, text } of notes)
    tell(
      'inlinetrace',
      code === 'no-frames' && hasNul ? `${text} It seems to be UTF-16 or binary: give it as UTF-8.` : text,
    );
  if (annotator.isOtherBuild) process.exitCode = 1;
}

export async function runLocate(words: readonly string[], { json = false, ...source }: LocateFlags): Promise<void> {
  const locator = new Locator(source, { onProgress });
  if (words.length === 0) return filter(locator, json);
  const locations = await locateAll(locator, words);
  // What has no answer at all is an error, and not part of the text.
  const answered = locations.filter(({ frames, candidates }) => frames !== null || candidates !== undefined);
  process.stdout.write(json ? jsonDocument({ schema: 1, locations, notes: [] }) : answered.map(locatedText).join(''));
  for (const { query, problem } of locations) {
    if (problem === null || problem.code === 'ambiguous') continue;
    tell('inlinetrace', `${query}: ${problem.text}`);
    process.exitCode = 1;
  }
}
