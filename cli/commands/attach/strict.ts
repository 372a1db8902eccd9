// `--strict`: a result with a gap is a failure. A caveat is a doubt and not a gap.

import { InlinetraceError } from '../../../src/base/error';
import { plural } from '../../../src/base/text';
import type { Observations } from '../../../src/counts/observations';
import type { Selection } from '../../../src/select/selection';
import type { Note } from '../../../src/sites/model';

export interface Outcome {
  readonly sites: ReadonlyMap<string, { readonly refused: Note | null; readonly gaps?: readonly Note[] }>;
  readonly lostHits?: number | null;
  readonly observations?: Pick<Observations, 'events' | 'untallied'> | null;
}

export function requireComplete(selection: Selection, { sites, lostHits, observations }: Outcome): void {
  const all = [...sites.values()];
  const refused = all.filter((site) => site.refused !== null).length;
  const gaps = [...all, ...selection.functions].flatMap((each) => each.gaps ?? []);
  const lostEvents = observations?.events?.lost ?? 0;
  const ungrouped = [...(observations?.untallied.values() ?? [])].reduce((sum, hits) => sum + hits, 0);
  const causes = [
    ...(refused > 0 ? [`${plural(refused, 'site')} refused`] : []),
    ...(lostHits ? [`${plural(lostHits, 'hit')} lost`] : []),
    ...(lostEvents > 0 ? [`${plural(lostEvents, 'event')} lost`] : []),
    ...(ungrouped > 0 ? [`${plural(ungrouped, 'hit')} in no group`] : []),
    ...new Set(gaps.map(({ code }) => code).filter((code) => !(lostHits && code === 'lost-hits'))),
  ];
  if (causes.length === 0) return;
  throw new InlinetraceError(
    'incomplete',
    `The result is incomplete (${causes.join(', ')}). Narrow the selection to what can be counted, or drop --strict.`,
  );
}
