// The two lines that are always on top, and the pages of help and of notes.

import { plural, withCommas } from '../base/text';
import type { Profile } from '../counts/profile';
import type { Sampling } from '../counts/sampling';
import { siteCensus } from '../counts/totals';
import { alignColumns } from '../report/columns';
import { overheadText, plainProbeName, runSummary, secondsText, targetText, tasksText } from '../report/wording';
import { fit, type Glyphs, type Line, lineWidth, type Span, span, spread, wrap } from './canvas';

export type RunState = 'live' | 'paused' | 'saved';

/** So that a key press does not go through every site. */
const censuses = new WeakMap<Profile, ReturnType<typeof siteCensus>>();

function subjectSpans({ patterns, inside, paths }: Profile): Span[] {
  if (paths !== undefined) return [span(['top', ...patterns].join(' '), 'bold')];
  const depth = inside?.depth ? `=${inside.depth}` : '';
  const flag = inside === null ? '' : ` --inside${depth}${inside.implied ? ' implied' : ''}`;
  return [span(patterns.join(' '), 'bold'), span(flag, 'accent')];
}

function samplingSpans(profile: Profile, { event, hz, samples, lost, untallied }: Sampling): Span[] {
  return [
    span(`${event} ${withCommas(hz)} Hz  ${plural(samples, 'sample')}  `),
    span(`${withCommas(lost)} lost`, lost > 0 ? 'warning' : 'plain'),
    span(untallied > 0 ? `  ${withCommas(untallied)} map full` : '', 'error'),
    span(profile.functions.length > 0 ? `  overhead ${overheadText(profile)}` : ''),
  ];
}

function healthSpans(profile: Profile, isNarrow: boolean): Span[] {
  if (profile.paths && profile.sampling) return samplingSpans(profile, profile.sampling);
  const census = censuses.get(profile) ?? siteCensus(profile);
  censuses.set(profile, census);
  const { counted, refused } = census;
  const { lostHits, overhead } = profile;
  const lost = lostHits === null ? 'lost unknown' : `${withCommas(lostHits)} lost`;
  return [
    span(`${isNarrow ? withCommas(counted) : plural(counted, 'site')} attached  `),
    span(`${withCommas(refused)} refused  `, refused > 0 ? 'error' : 'plain'),
    span(`${lost}  `, lostHits ? 'error' : 'plain'),
    span(`overhead ${overheadText(profile)}`, (overhead?.percent ?? 0) >= 5 ? 'warning' : 'plain'),
  ];
}

export function headerLines(profile: Profile, state: RunState, width: number, glyphs: Glyphs): Line[] {
  const { ellipsis } = glyphs;
  const clock = [
    span(`  ${secondsText(profile.duration)}`, 'bold'),
    span(profile.start > 0 && state !== 'saved' ? ' since reset' : '', 'accent'),
    ...(state === 'live' ? [] : [span(' '), state === 'paused' ? span(' PAUSED ', 'cursor') : span('saved', 'faint')]),
  ];
  const program = profile.program?.replace(/(^|, )\/[^,]*\//g, '$1') ?? null;
  const target = [span(targetText({ kernel: profile.kernel, program }))];
  const targetWidth = Math.min(lineWidth(target), Math.max(12, width - lineWidth(clock) - 16));
  const right = [...fit(target, targetWidth, ellipsis), ...clock];
  const subject = subjectSpans(profile);
  const brand = [span('inlinetrace ', 'graph'), ...subject];
  const left = lineWidth(brand) + lineWidth(right) < width ? brand : subject;

  const notes = profile.notes.length > 0 ? [span(`  ${plural(profile.notes.length, 'note')} (n)`, 'warning')] : [];
  const health = [...healthSpans(profile, width < 72), ...notes];
  const tasks = [span(tasksText(profile), profile.filters.length > 0 ? 'accent' : 'faint')];
  const room = width - lineWidth(health) - 2;
  const shownTasks = room < 6 ? [] : fit(tasks, Math.min(room, lineWidth(tasks)), ellipsis);
  return [
    spread(left, right, width, ellipsis),
    shownTasks.length > 0 ? spread(health, shownTasks, width, ellipsis) : fit(health, width, ellipsis),
  ];
}

export function notesPage(profile: Profile, width: number): Line[] {
  const phases = Object.entries(profile.phases).map(([name, seconds]) => `${name} ${secondsText(seconds)}`);
  return [...runSummary(profile), ...(phases.length > 0 ? [`Time taken: ${phases.join(', ')}`] : [])].flatMap((text) =>
    wrap(text, width, text.startsWith('Note:') ? 'warning' : 'plain'),
  );
}

const KEYS: readonly (readonly [string, string])[] = [
  ['up down, k j, wheel', 'move; also PgUp PgDn, Ctrl-B F U D, Home End, g G'],
  ['Enter, click', "show or hide the row's sites"],
  ['right left, l h', 'open; close, or go to the parent. + and - do it to all'],
  ['i', 'attach the calls inlined into the row, or detach them'],
  ['c', "attach the row's real calls; on a call, open or close the callee"],
  ['/', 'filter by function, else by value, host or file; Esc clears'],
  ['s S', 'sort by the next column; reverse'],
  ['b', 'group sites by host, call line or inline chain'],
  ['t z', 'call tree or flat list; hide rows without hits'],
  ['d, J K', 'detail pane small, large or off; scroll it'],
  ['e n', 'events in the pane (--events); notes on the run'],
  ['p r', 'pause the display (counting goes on); reset the counts'],
  ['w', 'save as .json .txt .csv .pb.gz .folded .svg .callgrind'],
  ['q, Ctrl-C', 'quit, and leave this view on the terminal'],
];

const KEYS_OF_ATTACH = /^(c|b|t z)$/;
const TOP_WORDING: Readonly<Record<string, readonly [string, string]>> = {
  'Enter, click': ['Enter, click', "show or hide the function's copies, callers and lines"],
  i: ['c x', "count the function's calls, for their rate and cost; stop"],
  '/': ['/', 'filter by function, module or file; Esc clears'],
  'e n': ['n', 'notes on the run'],
  'p r': ['p r', 'pause the display (sampling goes on); start afresh'],
};

function topHelp(): (readonly [string, string])[] {
  return [
    ...KEYS.map((entry) => TOP_WORDING[entry[0]] ?? entry).filter(([key]) => !KEYS_OF_ATTACH.test(key)),
    ['', ''],
    ['SELF  TOTAL', 'in its own code; with all that it calls or has inlined'],
    ['CPU/CALL', 'callees included; for a -, the pane says why'],
    ['[probes]', "what counting costs; it is in no function's share"],
  ];
}

export function helpPage(profile: Profile, glyphs: Glyphs): Line[] {
  const marks: [string, string][] = [
    [`12  ${glyphs.atLeast}12  ~12`, 'exact; a lower bound; approximate. The pane says why'],
    ['0  refused', 'counted and never hit; could not be counted'],
    ['no sites  freed', 'no code to probe; only in init code, which is gone'],
    ['SITES 2/409', 'the row counts 2 of the 409 sites: it is no total'],
    ['SHARE', 'hits for each call of the row above it in the tree; 2x is twice'],
    ['MISSED', `the part that a plain ${plainProbeName(profile)} on the symbol misses`],
  ];
  const entries = profile.paths ? topHelp() : [...KEYS, ['', ''], ...marks];
  return alignColumns(entries, ['left', 'left']).map((text, index) => {
    const length = entries[index][0].length;
    return [span(text.slice(0, length), 'accent'), span(text.slice(length))];
  });
}
