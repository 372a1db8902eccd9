// `attach --dry-run`: prints the plan, and then fails wherever the real run would fail before touching the kernel.

import { InlinetraceError } from '../../../src/base/error';
import { plural, printable, withCommas } from '../../../src/base/text';
import { buildListing } from '../../../src/counts/build';
import { type ListedSite, type Listing, MECHANISMS } from '../../../src/counts/profile';
import { alignColumns } from '../../../src/report/columns';
import { jsonDocument } from '../../../src/report/json';
import { functionLabels, hostText } from '../../../src/report/wording';
import type { Selection } from '../../../src/select/selection';
import { chooseTarget, imagesOf } from '../../../src/trace/choose-target';
import { TaskFilter } from '../../../src/trace/filters';
import { checkProbeLimit, DEFAULT_MAX_PROBES, placeOf } from '../../../src/trace/plan';
import { type Preview, previewRun } from '../../../src/trace/preview';
import { Destination } from '../../shared/destination';
import { filtersOf } from './flags';
import type { Job } from './run';
import { requireComplete } from './strict';

/** The JSON of `list`, but with the probes, mechanisms and refusals of this run. */
function listPlan(selection: Selection, { sites, mechanisms, notes }: Preview): Listing {
  const listing = buildListing({
    ...selection,
    notes: [...selection.notes, ...notes],
    functions: selection.functions.map((selected) => ({
      ...selected,
      sites: selected.sites.map((site) => {
        const { probes, caveats, refused } = sites.get(site.key) ?? site;
        return { ...site, probes: refused === null ? probes : [], caveats, refused };
      }),
    })),
  });
  const withMechanisms = (listed: ListedSite): ListedSite => {
    const planned = sites.get(listed.id);
    const probes = listed.probes.map((probe, index) => ({
      ...probe,
      via: (planned && mechanisms.get(placeOf(planned.site, planned.probes[index]))) ?? probe.via,
    }));
    return { ...listed, probes };
  };
  return {
    ...listing,
    functions: listing.functions.map((each) => ({ ...each, sites: each.sites.map(withMechanisms) })),
  };
}

function siteRows(site: ListedSite): string[][] {
  const doubts = site.caveats.map(({ code }) => code).join(', ');
  if (site.unreachable) return [['-', '-', site.address, hostText(site), 'unreachable (freed init code)']];
  if (site.refused !== null) return [['-', '-', site.address, hostText(site), `refused: ${site.refused.text}`]];
  return site.probes.map(({ via, weight, address }) => [
    via,
    weight > 0 ? `+${weight}` : `${weight}`,
    address,
    hostText(site),
    doubts && `caveat: ${doubts}`,
  ]);
}

function planText(listing: Listing, preview: Preview, filters: readonly string[]): string {
  const sites = listing.functions.flatMap((each) => each.sites);
  const refused = sites.filter((site) => site.refused !== null).length;
  const unreachable = sites.filter((site) => site.unreachable).length;
  const used = [...preview.mechanisms.values()];
  const probes = MECHANISMS.filter((via) => used.includes(via))
    .map((via) => plural(used.filter((each) => each === via).length, via))
    .join(' and ');
  const labels = functionLabels(listing.functions);
  const lines = listing.functions.flatMap((each) => [
    printable(`${labels.get(each)}: ${plural(each.sites.length, 'site')}`),
    ...alignColumns(each.sites.flatMap(siteRows), ['left', 'right', 'left', 'left', 'left']).map((row) => `  ${row}`),
    '',
  ]);
  const summary =
    `A run would count ${plural(sites.length - refused - unreachable, 'site')} with ${probes || 'no probes'}, in ` +
    `${filters.join(', ') || 'the whole system'}; ${withCommas(refused)} refused, ${withCommas(unreachable)} unreachable.`;
  const implied = listing.inside?.implied ? ['The function is never inlined, so --inside=1 is implied.'] : [];
  const remarks = [summary, ...implied, ...listing.notes.map(({ text }) => `Note: ${text}`), 'Nothing was attached.'];
  return `${[...lines, ...remarks.map(printable)].join('\n')}\n`;
}

export function dryRun({ flags, words, selection, observer }: Job): void {
  const destination = new Destination(flags, false);
  if (destination.format !== 'text' && destination.format !== 'json') {
    throw new InlinetraceError('usage', `A plan cannot be shown as ${destination.format}. Use text or json.`);
  }
  const filter = new TaskFilter(filtersOf(flags), words === null || flags.all ? null : { pid: 0, words });
  const filters = filter.describe();
  const preview = previewRun(selection, { hitByHit: observer !== undefined, breakpoints: flags.breakpoints });
  const listing = listPlan(selection, preview);
  const plan = { probes: preview.mechanisms.size, filters };
  destination.writeWhole(
    destination.format === 'json' ? jsonDocument({ ...listing, plan }) : planText(listing, preview, filters),
  );

  chooseTarget(selection, { pid: flags.pid ?? null, isCommand: false }).verify(imagesOf(selection));
  const patching = [...preview.mechanisms.values()].filter((via) => via !== 'breakpoint').length;
  checkProbeLimit(patching, preview.sites.size, flags.maxProbes ?? DEFAULT_MAX_PROBES);
  if (flags.strict) requireComplete(selection, preview);
}
