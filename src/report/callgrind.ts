// The callgrind format, for callgrind_annotate and KCachegrind.
//
// A function's hits are its own cost, and each site is a call to it from the line that makes the call. Callers do not
// call one another, since nothing counted those calls and a viewer would show any number that we made up; an inline
// chain is instead one name, `parent'host`, as callgrind itself writes under --separate-callers.
//
// With `--lines` the cost is instructions, by line, and each inlined call is a call with its inclusive cost.

import { partition, sumOf } from '../base/collections';
import { printable } from '../base/text';
import { figureOf, solveBody } from '../counts/code/figures';
import type { CodeBodyCounts } from '../counts/code/model';
import type { Profile } from '../counts/profile';
import { functionKey } from '../sites/model';
import { lineNoteTexts } from './lines-text';
import { type PathFrame, profileComments, samplesOf } from './samples';
import { callGraphLines } from './top/call-graph';
import { type TimedPath, timedPaths } from './top/timed-paths';
import { functionLabels, runSummary } from './wording';

const UNKNOWN_FILE = '???';
/** Viewers take a called function's inclusive cost from its calls alone, so every hit needs a caller. */
const UNKNOWN_CALLER = '[out-of-line call]';

/** Writes `(ID) name` the first time and `(ID)` later. A name after an id is read as text, whatever it starts with. */
function nameCompressor(): (name: string) => string {
  const ids = new Map<string, number>();
  return (name) => {
    const known = ids.get(name);
    if (known !== undefined) return `(${known})`;
    ids.set(name, ids.size + 1);
    return `(${ids.size}) ${name}`;
  };
}

function callgrindFile(comments: readonly string[], event: string, total: number, body: readonly string[]): string {
  const head = [
    '# callgrind format',
    'version: 1',
    'creator: inlinetrace',
    ...comments.map((comment) => `desc: Run: ${comment}`),
  ];
  return [
    ...head,
    'positions: line',
    `events: ${event}`,
    `summary: ${total}`,
    ...body,
    '',
    `totals: ${total}`,
    '',
  ].join('\n');
}

/** What could not be determined is left out, and the comments say so. */
function instructionsReport(profile: Profile, code: readonly CodeBodyCounts[]): string {
  const fileName = nameCompressor();
  const functionName = nameCompressor();
  const fileOf = (file: string | null | undefined): string => fileName(printable(file || UNKNOWN_FILE));
  const labels = new Map(
    [...functionLabels(profile.functions)].map(([{ name, declared }, label]) => [functionKey(name, declared), label]),
  );
  const nameOf = ({ name, declared }: CodeBodyCounts['copies'][number]): string =>
    functionName(printable(labels.get(functionKey(name, declared)) ?? name));
  const text: string[] = [];
  let total = 0;
  for (const body of code) {
    const { lines, totals } = solveBody(body, profile);
    const callees = partition(body.copies.keys(), (copy) => `${body.copies[copy].caller}`);
    const current: { copy?: number; file?: string } = {};
    for (const [index, { line, own, hits }] of lines.entries()) {
      const called = (callees.get(`${index}`) ?? []).filter((copy) => totals[copy].value > 0);
      const cost = figureOf(own) ?? 0;
      if (cost === 0 && called.length === 0) continue;
      const copy = body.copies[line.copy];
      if (current.copy !== line.copy) {
        current.copy = line.copy;
        current.file = copy.declared?.file;
        text.push('', `fl=${fileOf(current.file)}`, `fn=${nameOf(copy)}`);
      }
      const file = line.file ?? copy.declared?.file;
      if (file !== current.file) text.push(`fi=${fileOf(file)}`);
      current.file = file;
      text.push(`${line.line ?? 0} ${cost}`);
      total += cost;
      for (const callee of called) {
        const { declared } = body.copies[callee];
        // Readers take the cost after a call that was made 0 times for the caller's own.
        text.push(
          `cfi=${fileOf(declared?.file)}`,
          `cfn=${nameOf(body.copies[callee])}`,
          `calls=${hits.value || 1} ${declared?.line ?? 0}`,
        );
        text.push(`${line.line ?? 0} ${totals[callee].value}`);
      }
    }
  }
  const asked = profile.functions.filter(({ chosenBy }) => chosenBy !== 'inside');
  const doubts = asked.flatMap((entry) => lineNoteTexts(entry).map((note) => `${printable(entry.name)}: ${note}`));
  return callgrindFile([...runSummary(profile).map(printable), ...doubts], 'Ir', total, text);
}

function timeReport(profile: Profile, paths: readonly TimedPath[]): string {
  const fileName = nameCompressor();
  const body = callGraphLines(paths, (file) => fileName(file || UNKNOWN_FILE), nameCompressor());
  const total = sumOf(paths, ({ nanoseconds }) => nanoseconds);
  return callgrindFile(profileComments(profile), 'Nanoseconds', total, body);
}

export function callgrindReport(profile: Profile): string {
  if (profile.paths !== undefined) return timeReport(profile, timedPaths(profile, profile.paths));
  if (profile.code !== undefined) return instructionsReport(profile, profile.code);
  const samples = samplesOf(profile, false);
  const fileName = nameCompressor();
  const functionName = nameCompressor();
  const fileOf = (frame: PathFrame | undefined): string => fileName(frame?.file || UNKNOWN_FILE);
  const total = sumOf(samples, (sample) => sample.hits);
  const lines: string[] = [];
  for (const ofFunction of partition(samples, (sample) => sample.path[0].name).values()) {
    const [callee] = ofFunction[0].path;
    lines.push('', `fl=${fileOf(callee)}`, `fn=${functionName(callee.name)}`);
    lines.push(`${callee.line ?? 0} ${sumOf(ofFunction, (sample) => sample.hits)}`);
    for (const { path, hits } of ofFunction) {
      const callers = path.slice(1);
      const chain = callers.map((frame) => frame.name).join("'") || UNKNOWN_CALLER;
      lines.push('', `fl=${fileOf(callers[0])}`, `fn=${functionName(chain)}`);
      lines.push(`cfi=${fileOf(callee)}`, `cfn=${functionName(callee.name)}`);
      lines.push(`calls=${hits} ${callee.line ?? 0}`, `${callers[0]?.line ?? 0} ${hits}`);
    }
  }
  return callgrindFile(profileComments(profile), 'Hits', total, lines);
}
