// The text report: the answer, then what was left out and what is in doubt, then the facts of the run.

import { plural, printable } from '../base/text';
import type { Profile, ProfileFunction } from '../counts/profile';
import { isCallRow, meanRate, totalsOf } from '../counts/totals';
import { type BreakdownStyle, breakdownLines, indented } from './breakdown-text';
import { isTree } from './call-tree';
import { paragraphsText, wrapText } from './columns';
import { costLines } from './cost-text';
import { type CountRow, countRows, countTableText, leadingRows, omittedRows } from './count-table';
import { doubtLines, noteLines } from './doubts-text';
import { groupTable } from './group-table';
import { instructionTable, lineParagraph } from './lines-text';
import { siteLines } from './site-text';
import type { SourceFinder } from './source';
import { topText } from './top/text';
import {
  countSentence,
  type Detail,
  functionLabels,
  missedSentence,
  placeText,
  rankedFunctions,
  roundedText,
  runSummary,
  secondsText,
} from './wording';

/** What the default report keeps to, apart from groups, histograms, stacks and lines. */
const SCREEN = { width: 100, height: 45 };
/** However many doubts there are to explain, the table keeps this many rows. */
const FEWEST_ROWS = 15;
/** Besides the functions that were named, this many have their groups, histograms and stacks shown. */
const FUNCTIONS_BROKEN_DOWN = 5;

const wrapped = (sentences: readonly string[]): string[] => sentences.flatMap((text) => wrapText(text, SCREEN.width));

function headingOf(entry: ProfileFunction, label: string): string {
  return printable(`${label}  ${placeText(entry.declared)}`.trimEnd());
}

function countLines(entry: ProfileFunction, profile: Profile): string[] {
  const totals = totalsOf(entry.sites, entry);
  const count = countSentence(totals, entry.scope, isCallRow(entry));
  const since = totals.firstStart > 0 ? ` since ${secondsText(totals.firstStart)}` : '';
  if (totals.hits === 0) return [`${count}${since}.`];
  const rate = profile.duration > 0 ? `, ${roundedText(meanRate(entry.sites, profile.duration))} a second` : '';
  const sentences = [`${count}${since}${rate}.`, `${missedSentence(totals, profile)}.`];
  return sentences.join(' ').length + 2 > SCREEN.width ? sentences : [sentences.join(' ')];
}

function styleOf(profile: Profile, detail: Detail): BreakdownStyle {
  const isWhole = detail === 'all';
  return {
    bar: '#',
    barWidth: 40,
    groups: isWhole ? Number.POSITIVE_INFINITY : profile.observed?.stacks ? 10 : 30,
    details: isWhole ? Number.POSITIVE_INFINITY : 5,
    stackWidth: isWhole ? null : SCREEN.width - 2,
    explainsCaveats: isWhole,
    inProgram: profile.program !== null,
  };
}

class Report {
  private readonly labels: ReadonlyMap<ProfileFunction, string>;
  private readonly rows: readonly CountRow[];
  /** The function that the report is about, if there is only one. */
  private readonly subject: ProfileFunction | null;
  private readonly hasLines: boolean;
  /** One table for the groups of all functions, if several have any. */
  private readonly jointGroups: string[] = [];
  private readonly foundByFunction = new Map<ProfileFunction, string[]>();

  constructor(
    private readonly profile: Profile,
    private readonly detail: Detail,
    private readonly findSource: SourceFinder,
  ) {
    this.labels = functionLabels(profile.functions);
    this.rows = countRows(profile);
    const roots = this.rows.filter(({ depth }) => depth === 0);
    this.subject = roots.length === 1 ? roots[0].node.function : null;
    this.hasLines = profile.functions.some(({ lines }) => lines !== undefined);
    const sources = profile.functions
      .filter(({ groups }) => groups?.length)
      .map((entry) => ({ label: this.labels.get(entry) ?? entry.name, breakdown: entry, sites: entry.sites }));
    if (sources.length > 1 && profile.observed !== null)
      this.jointGroups = groupTable(sources, profile.observed, styleOf(profile, detail));
  }

  /** Every row, and then each function with its sites and its doubts. */
  whole(): string[][] {
    const { profile } = this;
    const { lines, legend } = this.table(this.rows);
    const functions = rankedFunctions(profile).map((entry) => [
      this.heading(entry),
      ...indented([
        ...countLines(entry, profile),
        ...indented(siteLines(entry)),
        ...noteLines(entry.sites, entry, profile.observed),
        ...this.findings(entry),
      ]),
    ]);
    return [this.jointGroups, lines, wrapped(legend), costLines(profile), ...functions, this.facts()];
  }

  summary(): string[][] {
    const { profile, subject } = this;
    const answer = subject === null ? [] : [this.heading(subject), ...indented(countLines(subject, profile))];
    const costs = costLines(profile);
    for (let room = SCREEN.height; ; ) {
      const shown = leadingRows(this.rows, room);
      const { lines, legend } = this.table(shown);
      const { paragraphs, omitted } = this.breakdowns(shown);
      const foot = [this.remarks(shown, legend, omitted), this.facts()];
      const excess = paragraphsText([answer, lines, ...foot]).split('\n').length - 1 - SCREEN.height;
      if (excess > 0 && room > FEWEST_ROWS && !this.hasLines) {
        room = Math.max(FEWEST_ROWS, Math.min(room, shown.length) - Math.ceil(excess / 2));
        continue;
      }
      // With nothing between them, the one function's findings need no heading of their own.
      if (subject !== null && lines.length === 0)
        return [[...answer, ...indented(this.findings(subject))], this.jointGroups, costs, ...foot];
      return [answer, this.jointGroups, costs, lines, ...paragraphs, ...foot];
    }
  }

  private heading(entry: ProfileFunction): string {
    return headingOf(entry, this.labels.get(entry) ?? entry.name);
  }

  /** What was measured beyond the count. */
  private findings(entry: ProfileFunction): string[] {
    const { profile, detail } = this;
    const style = styleOf(profile, detail);
    const showsLines = detail === 'all' || (detail === 'summary' && entry.chosenBy !== 'inside');
    const found = this.foundByFunction.get(entry) ?? [
      ...breakdownLines(
        entry,
        entry.sites,
        profile.observed,
        this.jointGroups.length > 0 ? { ...style, groups: 0 } : style,
      ),
      ...(showsLines ? lineParagraph(entry, this.findSource) : []),
    ];
    this.foundByFunction.set(entry, found);
    return found;
  }

  private table(rows: readonly CountRow[]): { lines: string[]; legend: string[] } {
    if (this.hasLines) return { lines: instructionTable(this.profile, this.detail === 'all'), legend: [] };
    if (this.subject !== null && rows.length <= 1) return { lines: [], legend: [] };
    if (rows.length === 0) return { lines: ['No hits.'], legend: [] };
    const { lines, legend } = countTableText(this.profile, rows, this.subject === null, SCREEN.width);
    return { lines, legend: legend.length > 0 ? [legend.join(' ')] : [] };
  }

  private breakdowns(shown: readonly CountRow[]): { paragraphs: string[][]; omitted: string[] } {
    const listed = new Set(shown.map(({ node }) => node.function));
    const isJudged = ({ verdicts }: ProfileFunction): boolean =>
      !!verdicts && verdicts.rejected + verdicts.unjudged > 0;
    const ranked = rankedFunctions(this.profile);
    const isWanted = (entry: ProfileFunction): boolean =>
      entry.chosenBy === 'name' || (entry.chosenBy === 'pattern' && entry.lines !== undefined);
    const others = ranked.filter(
      (entry) =>
        !isWanted(entry) &&
        this.profile.observed !== null &&
        (entry.hits > 0 || isJudged(entry)) &&
        this.findings(entry).length > 0,
    );
    const chosen = others.filter((entry) => listed.has(entry) || entry.hits === 0).slice(0, FUNCTIONS_BROKEN_DOWN);
    const rest = others.length - chosen.length;
    return {
      paragraphs: [...ranked.filter(isWanted), ...chosen]
        .filter((entry) => this.findings(entry).length > 0)
        .map((entry) => [this.heading(entry), ...indented(this.findings(entry))]),
      omitted: rest > 0 ? [`the breakdown of ${plural(rest, 'more function')}`] : [],
    };
  }

  private remarks(shown: readonly CountRow[], legend: readonly string[], breakdowns: readonly string[]): string[] {
    const { profile, hasLines } = this;
    const { observed } = profile;
    const rows = hasLines ? [] : omittedRows(this.rows, shown, isTree(profile) ? 'row' : 'function');
    const cut = [...rows, ...breakdowns];
    if (this.detail === 'interval') return wrapped(cut.length > 0 ? [`Not listed: ${cut.join('; ')}.`] : []);
    const omitted = [
      ...cut,
      ...(observed?.stacks && observed.by.length > 0 ? ["the stacks' other frames and lines"] : []),
      ...(profile.functions.some(({ sites }) => sites.length > 0) ? ["each site's count"] : []),
    ];
    // The one function's count stands above the table, even when it has no row.
    const explained = hasLines ? this.rows : [...(this.subject === null ? [] : this.rows.slice(0, 1)), ...shown];
    return wrapped([
      ...legend,
      ...doubtLines(
        profile,
        explained.map(({ node }) => node),
      ),
      ...(omitted.length > 0 ? [`Not listed: ${omitted.join('; ')}. -v lists all.`] : []),
    ]);
  }

  private facts(): string[] {
    return wrapped(runSummary(this.profile, this.detail));
  }
}

export function textReport(profile: Profile, detail: Detail, findSource: SourceFinder = () => null): string {
  if (profile.paths !== undefined) return topText(profile, profile.paths, detail);
  const report = new Report(profile, detail, findSource);
  return paragraphsText(detail === 'all' ? report.whole() : report.summary());
}
