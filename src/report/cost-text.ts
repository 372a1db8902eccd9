// The cost of a call in words, and as a table.

import { printable, withCommas } from '../base/text';
import type { Profile, ProfileFunction } from '../counts/profile';
import type { CallCost } from '../counts/sampling';
import { meanRate } from '../counts/totals';
import { alignColumns } from './columns';
import { cpuTimeText, functionLabels, markedHits, percentText, rankedFunctions, roundedText } from './wording';

/** A cost is no surer than the count that it is divided by. */
export function perCallText({ cost, accuracy }: ProfileFunction): string {
  if (cost?.nanoseconds == null) return '-';
  return (accuracy !== 'exact' || cost.note !== null ? '~' : '') + cpuTimeText(cost.nanoseconds);
}

function boundsText({ low, high }: CallCost): string {
  return low === null || high === null ? '-' : `${cpuTimeText(low)}..${cpuTimeText(high)}`;
}

function noteSentence({ note, nanoseconds }: CallCost): string {
  if (note === null) return '';
  return `${nanoseconds === null ? 'No cost' : 'Caveat'} [${note.code}]: ${note.text.replace(/\.$/, '')}.`;
}

/** None without a cost. They are not yet `printable`. */
export function costSentences(entry: ProfileFunction): string[] {
  const { cost } = entry;
  if (cost === undefined) return [];
  const figure = `${perCallText(entry)} of CPU time a call (95%: ${boundsText(cost)}), from ${withCommas(cost.samples)} samples.`;
  return [cost.nanoseconds === null ? '' : figure, noteSentence(cost)].filter((text) => text !== '');
}

export function costLines(profile: Profile): string[] {
  const costed = rankedFunctions(profile).flatMap((entry) => (entry.cost ? { entry, cost: entry.cost } : []));
  if (costed.length === 0) return [];
  const labels = functionLabels(profile.functions);
  const rows = costed.map(({ entry, cost }) => [
    markedHits(entry),
    roundedText(meanRate(entry.sites, profile.duration)),
    perCallText(entry),
    boundsText(cost),
    cost.share === null ? '-' : percentText(cost.share, 1),
    withCommas(cost.samples),
    labels.get(entry) ?? entry.name,
  ]);
  const heading = ['HITS', 'RATE/s', 'CPU/CALL', '95% BOUNDS', 'SHARE', 'SAMPLES', 'FUNCTION'];
  const notes = costed.flatMap(({ entry, cost }) =>
    cost.note && entry.hits > 0 ? `${labels.get(entry)}: ${noteSentence(cost)}` : [],
  );
  return [
    ...alignColumns([heading, ...rows], ['right', 'right', 'right', 'right', 'right', 'right', 'left']),
    ...notes.map(printable),
  ];
}

export const COST_COLUMNS = ['cost_nanoseconds', 'cost_low', 'cost_high', 'cost_note'];

/** The function's, so they repeat in each of its rows. */
export function costCells({ cost }: ProfileFunction): (string | number | null)[] {
  return [cost?.nanoseconds ?? null, cost?.low ?? null, cost?.high ?? null, cost?.note?.code ?? null];
}
