// The detail pane: all that is known about the selected row.

import { plural, withCommas } from '../base/text';
import type { Profile, ProfileFunction, ProfileSite } from '../counts/profile';
import { breakdownOf } from '../counts/totals';
import { breakdownLines } from '../report/breakdown-text';
import { doubtsOf, sitesOf, type TreeNode } from '../report/call-tree';
import { alignColumns } from '../report/columns';
import { costSentences } from '../report/cost-text';
import { noteLines } from '../report/doubts-text';
import { instructionSentence, lineDoubtTexts, lineNoteTexts, sourceListing } from '../report/lines-text';
import { expandTabs, type SourceFinder } from '../report/source';
import { countSentence, hostText, missedSentence, percentText, placeText, secondsText } from '../report/wording';
import { type Glyphs, type Line, span, wrap } from './canvas';
import { type MeasuredRow, talliedSitesOf } from './outline';

export type SourceReader = SourceFinder;

export interface DetailContext {
  readonly profile: Profile;
  readonly width: number;
  readonly height: number;
  readonly glyphs: Glyphs;
  readonly readSource: SourceReader;
}

const GROUPS_SHOWN = 20;
const LISTING_STYLES = {
  heading: 'accent',
  ran: 'plain',
  idle: 'faint',
  unknown: 'warning',
  context: 'faint',
} as const;

function countLines({ node, figures }: MeasuredRow, { profile, width }: DetailContext): Line[] {
  const total = node.function?.scope.total ?? 0;
  if (node.kind === 'value' && node.parent !== null) {
    const whole = sitesOf(node).reduce((hits, site) => hits + (site.hits ?? 0), 0);
    const share = `${withCommas(figures.hits)} of ${withCommas(whole)} hits (${percentText(figures.hits, whole)})`;
    return wrap(`${share} have ${node.value} (${figures.accuracy}).`, width);
  }
  const since = figures.firstStart > 0 ? `, counted since ${secondsText(figures.firstStart)}` : '';
  const missed = figures.hits > 0 ? ` ${missedSentence(figures, profile)}.` : '';
  return wrap(
    `${countSentence(figures, { selected: node.tracks.length, total }, sitesOf(node)[0]?.call !== undefined)}${since}.${missed}`,
    width,
  );
}

/** A function may have thousands of sites, and this does not change while they count. */
const argumentTexts = new WeakMap<TreeNode, string[]>();

function argumentLines(node: TreeNode, sites: readonly ProfileSite[], width: number): Line[] {
  const texts =
    argumentTexts.get(node) ??
    (sites[0]?.params ?? []).map(({ name }, index) => {
      const locations = sites.map((site) => site.params[index]?.location ?? null);
      const known = locations.filter((location) => location !== null).length;
      const distinct = [...new Set(locations)];
      if (distinct.length <= 2) return `${name}: ${distinct.map((location) => location ?? 'unavailable').join(' or ')}`;
      return `${name}: known at ${known === sites.length ? 'all' : `${withCommas(known)} of`} ${withCommas(sites.length)} sites`;
    });
  argumentTexts.set(node, texts);
  return texts.length === 0 ? [] : wrap(`Arguments  ${texts.join(',  ')}`, width);
}

function siteLines(site: ProfileSite, width: number): Line[] {
  const chain = (site.frames ?? []).map((frame, index) => [
    index > 0 ? 'in' : site.call ? 'Called in' : site.role ? 'In' : 'Inlined in',
    frame.name,
    placeText(frame),
  ]);
  const isPlain = site.probes.length === 1 && site.probes[0].weight === 1 && site.probes[0].address === site.address;
  const probes = site.probes.map(({ via, address, weight, hits }) => {
    const count = hits === null ? '' : `, ${withCommas(hits)} times`;
    return `  ${via} at ${address}, weight ${weight}${count}`;
  });
  const means = isPlain ? `, by ${site.probes[0].via}` : '';
  return [
    ...alignColumns(chain, ['right', 'left', 'left']).map((text) => [span(text)]),
    ...wrap(
      `${site.kind === 'outline' && !site.call ? 'Out of line at' : 'At'} ${hostText(site)}, ${site.address}${means}`,
      width,
    ),
    ...(isPlain ? [] : probes.map((text) => [span(text, 'faint')])),
  ];
}

/** The call, if the row's sites all have the same one, and otherwise the declaration. */
function placeOf({ node }: MeasuredRow, sites: readonly ProfileSite[]): { file: string; line: number } | null {
  const call = sites[0]?.frames?.[0];
  const isShared = sites.every(
    (site) => site.frames?.[0]?.line === call?.line && site.frames?.[0]?.file === call?.file,
  );
  if (isShared && call?.file && call.line) return { file: call.file, line: call.line };
  return node.function?.declared ?? null;
}

export function sourceLines(place: { file: string; line: number }, room: number, context: DetailContext): Line[] {
  const source = context.readSource(place.file);
  if (source === null)
    return wrap(`${placeText(place)} is not here: --source DIR shows the code.`, context.width, 'faint');
  if (place.line > source.lines.length) {
    return wrap(`${source.path} has no line ${place.line}: it is another version.`, context.width, 'warning');
  }
  const shown = Math.max(3, room - 1);
  const first = Math.max(1, place.line - Math.floor((shown - 1) / 2));
  const code = source.lines.slice(first - 1, first - 1 + shown).map((text, index): Line => {
    const isCall = first + index === place.line;
    const gutter = `${isCall ? '>' : ' '}${String(first + index).padStart(5)} `;
    return [span(gutter, isCall ? 'accent' : 'faint'), span(expandTabs(text), isCall ? 'bold' : 'plain')];
  });
  return [[span(`${source.path}:${place.line}`, 'faint')], ...code];
}

/** Under a `--by` value, the histogram and the stacks are those of that value alone. */
function observedLines(
  { node, showsSites }: MeasuredRow,
  sites: readonly ProfileSite[],
  context: DetailContext,
): Line[] {
  const { observed } = context.profile;
  const inProgram = context.profile.program !== null;
  const breakdown =
    node.kind === 'value' && observed !== null
      ? breakdownOf(talliedSitesOf(node, context.profile), { ...observed, by: [], where: null })
      : breakdownOf(sites, observed);
  const barWidth = Math.max(8, Math.min(40, context.width - 36));
  const areGroupsInTable =
    showsSites && node.kind === 'function' && observed?.hist === null && !observed.latency && !observed.stacks;
  const shown = areGroupsInTable ? { ...breakdown, groups: [] } : breakdown;
  const limits = { groups: GROUPS_SHOWN, details: GROUPS_SHOWN, stackWidth: context.width - 2 };
  const style = { bar: context.glyphs.bar, barWidth, ...limits, explainsCaveats: true, inProgram };
  const isTitle = (text: string): boolean => /^\S.*:$|^ *HITS /.test(text);
  return breakdownLines(shown, sites, observed, style).map((text) => [span(text, isTitle(text) ? 'accent' : 'plain')]);
}

/** What `--lines` has counted in all selected copies of the row's function. The row's own record is not kept current. */
function listingLines({ function: known }: TreeNode, { profile, width, readSource }: DetailContext): Line[] | null {
  const entry =
    known?.lines && profile.functions.find(({ name, declared }) => name === known.name && declared === known.declared);
  if (!entry) return null;
  const warnings = (texts: readonly string[]): Line[] => texts.flatMap((text) => wrap(text, width, 'warning'));
  return [
    ...wrap(
      `${entry.sites.length > 1 ? `At ${plural(entry.sites.length, 'site')}: ` : ''}${instructionSentence(entry)}`,
      width,
    ),
    ...warnings(lineNoteTexts(entry)),
    ...sourceListing(entry, readSource).map(({ text, kind }) => [span(text, LISTING_STYLES[kind])]),
    ...warnings(lineDoubtTexts(entry)),
  ];
}

/** A cost is of all the counted copies, so a row with only some of them has none. The row's own record is not kept current. */
export function costedFunction(
  { kind, function: known, tracks }: TreeNode,
  profile: Profile,
): ProfileFunction | undefined {
  if (profile.sampling === undefined || kind !== 'function' || known?.sites.length !== tracks.length) return undefined;
  return profile.functions.find(({ name, declared }) => name === known.name && declared === known.declared);
}

/** What was measured for the row, without what the metadata and the source say of it. */
export function findingLines(row: MeasuredRow, context: DetailContext): Line[] {
  const { node } = row;
  if (node.function === null) return [];
  const narrower = { ...context, width: context.width - 2 };
  const costed = costedFunction(node, context.profile);
  return [
    ...countLines(row, narrower),
    ...(costed ? costSentences(costed) : []).flatMap((text) => wrap(text, narrower.width)),
    ...observedLines(row, sitesOf(node), narrower),
    ...((node.kind === 'function' && listingLines(node, narrower)) || []),
  ];
}

/** What matters most comes first, since the pane may be only a few lines high. */
export function detailLines(row: MeasuredRow, context: DetailContext): Line[] {
  const { node } = row;
  const { width, height } = context;
  if (node.function === null) return wrap(`${node.label} is not counted; calls that are inlined into it are.`, width);
  const sites = sitesOf(node);
  const signature = node.function.signature ?? node.function.name;
  const isRoomy = height > 16;
  const costed = costedFunction(node, context.profile);
  const sections = [
    [...(height > 8 ? wrap(signature, width, 'bold') : [[span(signature, 'bold')]]), ...countLines(row, context)],
    noteLines(sites, doubtsOf(node), context.profile.observed).flatMap((text) =>
      wrap(text, width, text.startsWith('Refused') ? 'error' : 'warning'),
    ),
    (costed ? costSentences(costed) : []).flatMap((text) => wrap(text, width)),
    observedLines(row, sites, context),
    [...argumentLines(node, sites, width), ...(sites.length === 1 ? siteLines(sites[0], width) : [])],
  ];
  const listing = node.kind === 'function' ? listingLines(node, context) : null;
  if (listing !== null) return [...sections.slice(0, 2).flat(), ...listing];
  const lines = sections.flatMap((section) => (isRoomy && section.length > 0 ? [...section, []] : section));
  const place = placeOf(row, sites);
  return place === null ? lines : [...lines, ...sourceLines(place, height - lines.length, context)];
}
