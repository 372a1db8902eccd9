// The callgrind format, for callgrind_annotate and KCachegrind.
//
// A function's hits are its own cost, and each site is a call to it from the line that makes the call. Callers do not
// call one another, since nothing counted those calls and a viewer would show any number that we made up; an inline
// chain is instead one name, `parent'host`, as callgrind itself writes under --separate-callers.

import { partition, sumOf } from '../base/collections';
import type { Profile } from '../counts/profile';
import { type PathFrame, profileComments, samplesOf } from './samples';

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

export function callgrindReport(profile: Profile): string {
  const samples = samplesOf(profile, false);
  const fileName = nameCompressor();
  const functionName = nameCompressor();
  const fileOf = (frame: PathFrame | undefined): string => fileName(frame?.file || UNKNOWN_FILE);
  const total = sumOf(samples, (sample) => sample.hits);
  const lines = [
    '# callgrind format',
    'version: 1',
    'creator: inlinetrace',
    ...profileComments(profile).map((comment) => `desc: Run: ${comment}`),
    'positions: line',
    'events: Hits',
    `summary: ${total}`,
  ];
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
  return `${lines.join('\n')}\n\ntotals: ${total}\n`;
}
