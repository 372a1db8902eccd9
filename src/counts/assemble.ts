// Puts the records of a run's sites under their functions.

import { partition } from '../base/collections';
import type { SelectedFunction, Selection } from '../select/selection';
import type { Site } from '../sites/model';
import { functionHeading, selectionHeading } from './listing';
import type { Observations } from './observations';
import type { ListedFunction, Observed, Profile, ProfileSite } from './profile';
import { marked, newRecord, UNPLACED_LOSS, withBalanceChecked, withObservations } from './site-records';
import { countedFunction } from './totals';

/** What a result says of the run as a whole. */
export type ProfileHeading = Pick<
  Profile,
  'kernel' | 'program' | 'duration' | 'unixTime' | 'phases' | 'lostHits' | 'overhead' | 'filters' | 'notes'
>;

/** Spelling thousands of signatures again would be most of a refresh. */
const headings = new WeakMap<SelectedFunction, Omit<ListedFunction, 'sites'>>();

function headingOf(selected: SelectedFunction): Omit<ListedFunction, 'sites'> {
  const heading = headings.get(selected) ?? functionHeading(selected);
  headings.set(selected, heading);
  return heading;
}

/** `records` are by `Site.key`. */
export function assembleProfile(
  selection: Selection,
  facts: ProfileHeading,
  records: ReadonlyMap<string, { readonly record: ProfileSite }>,
  observations: Observations | null,
): Profile {
  const observed: Observed | null = observations && {
    by: observations.by,
    hist: observations.hist,
    where: observations.where,
    stacks: observations.stacks,
    ...(observations.latency && { latency: true }),
  };
  const tallies = partition(observations?.tallies ?? [], (tally) => tally.siteKey);
  // If hits were lost that no site owns up to, no count is known to be whole.
  const lossIsUnplaced =
    Boolean(facts.lostHits) &&
    ![...records.values()].some(({ record }) => record.gaps.some(({ code }) => code === UNPLACED_LOSS.code));
  const recordOf = (site: Site): ProfileSite => {
    let record = records.get(site.key)?.record ?? newRecord(site, { ...site, probes: [] });
    if (lossIsUnplaced && record.hits !== null) record = marked(record, 'gaps', UNPLACED_LOSS);
    record = withBalanceChecked(record);
    return observations === null ? record : withObservations(record, observations, tallies.get(site.key) ?? []);
  };
  const { notes, ...figures } = facts;
  return {
    ...selectionHeading(selection),
    ...figures,
    start: 0,
    observed,
    events: observations?.events ?? null,
    notes: [...new Map([...selection.notes, ...notes].map((note) => [note.text, note])).values()],
    functions: selection.functions.map((each) => countedFunction(headingOf(each), each.sites.map(recordOf), observed)),
  };
}
