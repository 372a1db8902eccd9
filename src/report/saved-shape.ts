// The shape of a saved result. Only the core fields are required, so that a result that a script has written or trimmed
// still opens.

import { withCodeFigures } from '../counts/code/figures';
import { ACCURACIES, MECHANISMS, type Observed, type Profile, type ProfileFunction, SCHEMA } from '../counts/profile';
import { countedFunction, totalsOf } from '../counts/totals';
import { functionKey, SITE_ROLES } from '../sites/model';
import { SAVED_LINE_FIGURES, savedCodeBody } from './saved-code';
import { checkSums, inconsistent, requireSum } from './saved-sums';
import {
  amount,
  count,
  dictionary,
  flag,
  integer,
  list,
  matching,
  nullable,
  oneOf,
  optional,
  record,
  type Shape,
  text,
} from './shapes';
import { savedCost, savedSampling, withoutPaths } from './top/saved-samples';

const orNull = <Value>(shape: Shape<Value>): Shape<Value | null> => optional(nullable(shape), null);
const ifPresent = <Value>(shape: Shape<Value>): Shape<Value | undefined> => optional(shape, undefined);

const note = record({ code: text, text, endedAt: ifPresent(amount) });
const notes = optional(list(note), []);
const address = matching(/^0x[0-9a-f]{1,16}$/i, 'an address in hex');
const bound = matching(/^-?\d{1,40}$/, 'a whole number as text');
const groupKey = dictionary(nullable(text));
const verdicts = record({ matched: count, rejected: count, unjudged: count });
const histogram = list(record({ low: nullable(bound), high: nullable(bound), hits: count }));
const stack = nullable(
  list(record({ name: text, module: orNull(text), offset: orNull(integer), file: orNull(text), line: orNull(count) })),
);

const latency = record({
  calls: count,
  unfinished: count,
  untimed: count,
  meanNanoseconds: nullable(amount),
  totalNanoseconds: optional(amount, 0),
  probeNanoseconds: orNull(amount),
  caveats: notes,
  histogram,
});
const timing = record({
  untimed: nullable(note),
  resultUnavailable: orNull(note),
  exits: optional(count, 0),
  instructions: optional(count, 0),
  callersInstructions: optional(count, 0),
  caveats: notes,
  probeNanoseconds: orNull(amount),
});
const tally = record({
  key: groupKey,
  bucket: nullable(record({ low: bound, high: bound })),
  stack,
  hits: count,
  duration: ifPresent(record({ low: bound, high: bound, nanoseconds: amount })),
  unfinished: ifPresent(flag),
});

const site = record({
  id: orNull(text),
  kind: oneOf(['inline', 'outline']),
  role: ifPresent(oneOf(SITE_ROLES)),
  call: ifPresent(record({ symbol: nullable(text), tail: flag, indirect: flag })),
  module: text,
  section: text,
  address,
  symbol: nullable(text),
  hostName: ifPresent(text),
  offset: nullable(integer),
  frames: nullable(list(record({ name: text, file: orNull(text), line: orNull(count), column: orNull(count) }))),
  probes: list(
    record({ address, section: ifPresent(text), weight: integer, via: oneOf(MECHANISMS), hits: nullable(count) }),
  ),
  params: optional(list(record({ name: text, type: text, location: orNull(text) })), []),
  caveats: notes,
  refused: orNull(note),
  unreachable: optional(flag, false),
  hits: nullable(count),
  gaps: notes,
  startedAt: optional(amount, 0),
  verdicts: ifPresent(verdicts),
  timing: ifPresent(timing),
  tallies: ifPresent(list(tally)),
  untalliedNanoseconds: ifPresent(amount),
  latency: ifPresent(latency),
  untallied: ifPresent(count),
});

const savedFunction = record({
  name: text,
  declared: nullable(record({ file: text, line: count })),
  signature: orNull(text),
  chosenBy: optional(oneOf(['name', 'pattern', 'inside']), 'name'),
  scope: record({ selected: count, total: count }),
  hits: count,
  accuracy: oneOf(ACCURACIES),
  caveats: notes,
  gaps: notes,
  verdicts: ifPresent(verdicts),
  groups: ifPresent(
    list(record({ key: groupKey, hits: count, histogram: ifPresent(histogram), latency: ifPresent(latency) })),
  ),
  latency: ifPresent(latency),
  histogram: ifPresent(histogram),
  stacks: ifPresent(list(record({ frames: stack, hits: count }))),
  untallied: ifPresent(count),
  ...SAVED_LINE_FIGURES,
  cost: ifPresent(savedCost),
  sites: list(site),
});

const savedProfile = record({
  schema: oneOf<typeof SCHEMA>([SCHEMA]),
  patterns: optional(list(text), []),
  inside: orNull(record({ depth: nullable(count), implied: flag })),
  kernel: optional(text, 'unknown'),
  program: orNull(text),
  start: optional(amount, 0),
  duration: optional(amount, 0),
  unixTime: ifPresent(amount),
  phases: optional(dictionary(amount), {}),
  lostHits: orNull(count),
  overhead: orNull(record({ percent: amount, nanosecondsPerHit: amount })),
  filters: optional(list(text), []),
  observed: orNull(
    record({ by: list(text), hist: nullable(text), where: nullable(text), stacks: flag, latency: ifPresent(flag) }),
  ),
  events: orNull(record({ delivered: count, lost: count, skipped: optional(count, 0) })),
  notes,
  functions: list(savedFunction),
  code: ifPresent(list(savedCodeBody)),
  sampling: ifPresent(savedSampling),
});

function completeFunction(saved: ReturnType<typeof savedFunction>, index: number, ids: Set<string>): ProfileFunction {
  const sites = saved.sites.map((savedSite, position) => {
    const id = savedSite.id ?? `${functionKey(saved.name, saved.declared)}#${position}`;
    if (ids.has(id)) throw inconsistent(`.functions[${index}].sites[${position}]`, 'is there twice');
    ids.add(id);
    return { ...savedSite, id };
  });
  const totals = totalsOf(sites, saved);
  requireSum(`.functions[${index}].hits`, saved.hits, 'its sites', totals.hits);
  // Every output works the accuracy out from the notes, so a doubt that has lost its note needs one.
  const unexplained = [{ code: 'unexplained', text: `The saved result calls this count ${saved.accuracy}.` }];
  const isApproximate = saved.accuracy === 'approximate';
  const hasCaveat = saved.caveats.length > 0 || sites.some((each) => each.hits !== null && each.caveats.length > 0);
  const caveats = isApproximate && !hasCaveat ? unexplained : saved.caveats;
  const gaps = saved.accuracy === 'lower-bound' && totals.accuracy === 'exact' ? unexplained : saved.gaps;
  const counted = countedFunction({ ...saved, caveats, gaps }, sites, null);
  // The first release called a count with any caveat approximate, and its results go on saying so.
  return { ...saved, ...counted, accuracy: isApproximate ? 'approximate' : counted.accuracy };
}

function observedFromGroups(functions: readonly ProfileFunction[]): Observed | null {
  const key = functions.find((entry) => entry.groups?.length)?.groups?.[0].key;
  return key === undefined ? null : { by: Object.keys(key), hist: null, where: null, stacks: false };
}

/** Throws a `ShapeError`. */
export function profileFromJson(value: unknown): Profile {
  const { rest, ...sampled } = withoutPaths(value);
  const saved = savedProfile(rest);
  const ids = new Set<string>();
  const functions = saved.functions.map((entry, index) => completeFunction(entry, index, ids));
  for (const [index, entry] of functions.entries()) checkSums(`.functions[${index}]`, entry, saved);
  return withCodeFigures({
    ...saved,
    ...sampled,
    observed: saved.observed ?? observedFromGroups(functions),
    functions,
  });
}
