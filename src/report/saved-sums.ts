// The sums that must hold in a saved result.
//
// A function's figures are worked out from its sites, so they always agree with them. A site's hits, probes and tallies
// are separate counters, read one after the other. They agree exactly once the run has stopped; an interval, or a
// result saved while counting, has caught some hits halfway.

import { sumOf } from '../base/collections';
import { printable, withCommas } from '../base/text';
import type { Bucket, Profile, ProfileFunction, ProfileSite } from '../counts/profile';
import { type Breakdown, breakdownOf } from '../counts/totals';
import { ShapeError } from './shapes';
import { bucketText, groupText } from './wording';

/** No more executions of a probe than this are between their counter and their tally at one moment. */
const MOST_UNDER_WAY = 4096;

type Counted = { readonly hits: number };
type Run = Pick<Profile, 'start' | 'phases'>;

export function inconsistent(path: string, problem: string): ShapeError {
  return Object.assign(new ShapeError(problem), { path });
}

function hitsIn(items: readonly Counted[]): number {
  return sumOf(items, ({ hits }) => hits);
}

export function requireSum(path: string, stated: number, parts: string, sum: number): void {
  if (stated !== sum) throw inconsistent(path, `is ${withCommas(stated)}, but ${parts} add up to ${withCommas(sum)}`);
}

function isSettled({ start, phases }: Run, { startedAt, gaps }: ProfileSite): boolean {
  const hasStopped = 'disarm' in phases || Object.keys(phases).length === 0;
  return hasStopped && start === 0 && startedAt === 0 && gaps.length === 0;
}

/** `tallied` must be the hits of these sites, but for those that were under way. */
function requireTallied(path: string, sites: readonly ProfileSite[], run: Run, parts: string, tallied: number): void {
  const hits = sumOf(sites, (site) => site.hits ?? 0);
  const slack = sumOf(sites, (site) =>
    isSettled(run, site) ? 0 : MOST_UNDER_WAY * (sumOf(site.probes, ({ weight }) => Math.abs(weight)) || 1),
  );
  // A reading takes its tallies for its hits when they are ahead. Only the difference of two can have more.
  if (tallied < hits - slack || tallied > hits + (run.start > 0 ? slack : 0)) requireSum(path, hits, parts, tallied);
}

function checkSite(path: string, site: ProfileSite, run: Run): void {
  const { probes, tallies, verdicts } = site;
  const hits = site.hits ?? 0;
  const tallied = hitsIn(tallies ?? []) + (site.untallied ?? 0);
  if (tallies !== undefined) requireTallied(`${path}.hits`, [site], run, 'its tallies', tallied);
  if (verdicts !== undefined) requireSum(`${path}.verdicts.matched`, verdicts.matched, "the site's hits", hits);
  // A script may have left the probes out, or their counts.
  if (probes.every((probe) => probe.hits === null)) return;
  const sum = Math.max(
    0,
    sumOf(probes, (probe) => probe.weight * (probe.hits ?? 0)),
  );
  // Hits that only the tallies have seen yet are given to a probe only if there is no choice.
  const mayDiffer = tallies !== undefined && !isSettled(run, site) && (probes.length > 1 || probes[0].weight !== 1);
  if (mayDiffer && (run.start > 0 || (hits > sum && hits === tallied))) return;
  requireSum(`${path}.hits`, hits, 'its probes', sum);
}

function requireSameParts<Part extends Counted>(
  path: string,
  stated: readonly Part[] | undefined,
  derived: readonly Part[] | undefined,
  identityOf: (part: Part) => string,
  labelOf: (part: Part) => string,
): void {
  if (stated === undefined) return;
  const left = new Map(derived?.map((part) => [identityOf(part), part]));
  for (const [index, part] of stated.entries()) {
    requireSum(`${path}[${index}].hits`, part.hits, "the sites' tallies for it", left.get(identityOf(part))?.hits ?? 0);
    left.delete(identityOf(part));
  }
  const missing = [...left.values()].find(({ hits }) => hits > 0);
  if (missing !== undefined) throw inconsistent(path, `lacks ${labelOf(missing)}, which the sites' tallies have`);
}

function requireSameBuckets(path: string, stated?: readonly Bucket[], derived?: readonly Bucket[]): void {
  requireSameParts(path, stated, derived, bucketText, (bucket) => `the bucket ${bucketText(bucket)}`);
}

function checkAgainstTallies(path: string, stated: Breakdown, derived: Breakdown): void {
  const identityOf = ({ key }: { key: object }): string => JSON.stringify(Object.entries(key).sort());
  requireSameParts(`${path}.groups`, stated.groups, derived.groups, identityOf, ({ key }) => printable(groupText(key)));
  const histograms = new Map(derived.groups?.map((group) => [identityOf(group), group.histogram]));
  for (const [index, group] of stated.groups?.entries() ?? [])
    requireSameBuckets(`${path}.groups[${index}].histogram`, group.histogram, histograms.get(identityOf(group)));
  requireSameBuckets(`${path}.histogram`, stated.histogram, derived.histogram);
  requireSameParts(
    `${path}.stacks`,
    stated.stacks,
    derived.stacks,
    ({ frames }) => JSON.stringify(frames),
    () => 'a stack',
  );
  if (stated.untallied !== undefined)
    requireSum(`${path}.untallied`, stated.untallied, 'its sites', derived.untallied ?? 0);
}

/** Throws a `ShapeError`. What a script has trimmed from a result is not missed. */
export function checkSums(path: string, entry: ProfileFunction, run: Run): void {
  const { sites, verdicts, groups, untallied = 0 } = entry;
  for (const [index, site] of sites.entries()) checkSite(`${path}.sites[${index}]`, site, run);
  const hasAll = (field: 'tallies' | 'verdicts'): boolean => sites.every((site) => site.hits === null || field in site);
  if (verdicts !== undefined) requireSum(`${path}.verdicts.matched`, verdicts.matched, 'its sites', entry.hits);
  if (verdicts !== undefined && hasAll('verdicts')) {
    for (const name of ['rejected', 'unjudged'] as const)
      requireSum(
        `${path}.verdicts.${name}`,
        verdicts[name],
        'its sites',
        sumOf(sites, (site) => site.verdicts?.[name] ?? 0),
      );
  }
  if (hasAll('tallies')) {
    const hist = entry.histogram !== undefined || groups?.some((group) => group.histogram) ? '' : null;
    checkAgainstTallies(path, entry, breakdownOf(sites, { by: [''], hist, where: null, stacks: 'stacks' in entry }));
    return;
  }
  for (const [name, parts] of Object.entries({ groups, buckets: entry.histogram, stacks: entry.stacks }))
    if (parts !== undefined) requireTallied(`${path}.hits`, sites, run, `its ${name}`, hitsIn(parts) + untallied);
  for (const [index, { hits, histogram }] of groups?.entries() ?? [])
    if (histogram !== undefined) requireSum(`${path}.groups[${index}].hits`, hits, 'its buckets', hitsIn(histogram));
}
