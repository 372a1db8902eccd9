// Reads a saved result: one JSON document, or the stream that `-i` or `--events` writes.

import { InlinetraceError, messageOf } from '../base/error';
import { joinIntervals } from '../counts/periods';
import { type Profile, SCHEMA } from '../counts/profile';
import { profileFromJson } from './saved-shape';
import { isObject, ShapeError } from './shapes';

const HOW_TO_SAVE = 'Save one with "inlinetrace attach --json -o FILE", or with w in the TUI.';
/** The clock is read once for the end of an interval and the start of the next, so they differ only by rounding. */
const SAME_MOMENT_SECONDS = 1e-6;

function notAResult(file: string, what: string): InlinetraceError {
  return new InlinetraceError('malformed', `${file} ${what}. ${HOW_TO_SAVE}`);
}

function damaged(file: string, problem: string): InlinetraceError {
  return new InlinetraceError('malformed', `${file} is damaged: ${problem}. Restore it from a copy, or trace again.`);
}

/** Editors add a byte order mark, and Windows tools write UTF-16. */
function decodeText(bytes: Uint8Array, file: string): string {
  const [first, second] = bytes;
  if (first === 0x1f && second === 0x8b)
    throw notAResult(file, 'is compressed or a pprof file, and only JSON can be read');
  const isBigEndian = (first === 0xfe && second === 0xff) || (first === 0 && second > 0);
  const isLittleEndian = (first === 0xff && second === 0xfe) || (first > 0 && second === 0);
  let text: string;
  try {
    const encoding = isBigEndian ? 'utf-16be' : isLittleEndian ? 'utf-16le' : 'utf-8';
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (error) {
    if (error instanceof TypeError)
      throw notAResult(file, 'is not UTF-8 text, so it is no saved result or a damaged one');
    throw new InlinetraceError('limit', `${file} is too large to read. If it holds events, keep only its last line.`);
  }
  return text.trimEnd();
}

function syntaxProblem(error: unknown, json: string, firstLine: number): string {
  const position = /at position (\d+)/.exec(messageOf(error))?.[1];
  if (Number(position) >= json.length || /end of JSON/.test(messageOf(error))) return 'it is cut short';
  if (position === undefined)
    return `it is not valid JSON (${messageOf(error)
      .replace(/\s+/g, ' ')
      .replace(/ is not valid JSON$/, '')})`;
  return `line ${firstLine + json.slice(0, Number(position)).split(/\r\n?|\n/).length - 1} is not valid JSON`;
}

/** Each object of a stream starts at the start of a line, also after `jq` has indented it. */
function parseObjects(text: string, file: string): unknown[] {
  try {
    return [JSON.parse(text)];
  } catch (wholeError) {
    const objects: unknown[] = [];
    let line = 1;
    for (const json of text.split(/(?=\{)(?<=\}\s*[\r\n])/)) {
      try {
        objects.push(JSON.parse(json));
      } catch (error) {
        throw damaged(
          file,
          objects.length === 0 ? syntaxProblem(wholeError, text, 1) : syntaxProblem(error, json, line),
        );
      }
      line += json.split(/\r\n?|\n/).length - 1;
    }
    return objects;
  }
}

function readProfile(value: unknown, file: string): Profile {
  if (!isObject(value) || (value.schema === undefined && value.functions === undefined)) {
    throw notAResult(file, 'is JSON, but not a result of inlinetrace attach');
  }
  if (typeof value.schema === 'number' && value.schema > SCHEMA) {
    const cause = `${file} has schema ${value.schema}, from a newer inlinetrace, and this one reads schema ${SCHEMA}.`;
    throw new InlinetraceError('unsupported', `${cause} Upgrade inlinetrace to open it.`);
  }
  if (value.type === 'diff') throw notAResult(file, 'is a comparison from inlinetrace diff, not a result');
  const { functions, duration } = value;
  if (duration === undefined && Array.isArray(functions) && functions.every((entry) => entry?.hits === undefined)) {
    throw notAResult(file, 'has no counts: it comes from inlinetrace list or from a dry run');
  }
  try {
    return profileFromJson(value);
  } catch (error) {
    if (error instanceof ShapeError) throw damaged(file, `${error.path.slice(1)} ${error.message}`);
    throw error;
  }
}

/** A stream of intervals gives their sum, and one of events the result at its end. */
export function parseSavedResult(bytes: Uint8Array, file: string): Profile {
  const text = decodeText(bytes, file);
  if (text === '') throw notAResult(file, 'is empty');
  if (!/^\s*[{[]/.test(text)) throw notAResult(file, 'is not JSON, the one format that can be read back');
  const profiles = parseObjects(text, file)
    .filter((value) => !isObject(value) || value.type !== 'event')
    .map((value) => readProfile(value, file));
  if (profiles.length === 0) throw damaged(file, 'it holds events, but not the result that ends a run');
  return profiles.reduce((sum, next) => {
    if (Math.abs(sum.start + sum.duration - next.start) < SAME_MOMENT_SECONDS) return joinIntervals(sum, next);
    const cause = `${file} holds several results that are not consecutive intervals of one run.`;
    throw new InlinetraceError('malformed', `${cause} Put each in a file of its own.`);
  });
}
