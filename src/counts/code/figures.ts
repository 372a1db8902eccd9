// From the counts of blocks to those of lines, functions and the sites that have no probe of their own.

import { compareText, plural, withCommas } from '../../base/text';
import { functionKey, type Note } from '../../sites/model';
import type { Profile, ProfileFunction, ProfileSite } from '../profile';
import { countedFunction } from '../totals';
import type { CodeBodyCounts, CodeLine, LineCount, LineFigures } from './model';
import { type Estimate, NOTHING, solveBlocks, UNKNOWN_COUNT } from './solve';

/** A figure that may be off by more than this part of itself is unknown. */
const TOLERANCE = 0.1;

const UNDETERMINED: Note = {
  code: 'undetermined',
  text: "the probes that could be placed do not determine this block's count",
};
const UNSEEN_JUMP: Note = {
  code: 'unknown-jump',
  text: 'a jump ran whose targets are not known, so counts that follow from others may be wrong',
};
const UNBALANCED = 'unbalanced';

function unbalancedNote(margin: number): Note {
  const causes = 'calls were under way when counting began or ended, did not return, or lost hits';
  return { code: UNBALANCED, text: `${causes}, so a block's count may be off by ${withCommas(margin)}` };
}

export function addEstimates(left: Estimate, right: Estimate, weight = 1): Estimate {
  return { value: left.value + weight * right.value, margin: left.margin + Math.abs(weight) * right.margin };
}

export function figureOf({ value, margin }: Estimate): number | null {
  return margin <= Math.max(0, value) * TOLERANCE && value >= 0 ? value : null;
}

export interface SolvedLine {
  readonly line: CodeLine;
  readonly hits: Estimate;
  readonly own: Estimate;
  /** Null if nothing is inlined at it. */
  inlined: Estimate | null;
}

export interface SolvedBody {
  readonly body: CodeBodyCounts;
  readonly blocks: readonly Estimate[];
  readonly lines: readonly SolvedLine[];
  /** By copy: its instructions, with those of all that is inlined into it. */
  readonly totals: readonly Estimate[];
}

export function solveBody(body: CodeBodyCounts, { lostHits }: Pick<Profile, 'lostHits'>): SolvedBody {
  const blocks = solveBlocks(body.blocks, lostHits ?? Infinity);
  const sum = (terms: readonly number[]): Estimate =>
    terms.reduce((total, block) => addEstimates(total, blocks[block]), body.refused === null ? NOTHING : UNKNOWN_COUNT);
  const lines = body.lines.map(
    (line): SolvedLine => ({ line, hits: sum(line.starts), own: sum(line.code), inlined: null }),
  );
  const totals = body.copies.map(() => NOTHING);
  for (const { line, own, inlined } of lines.toReversed()) {
    const whole = addEstimates(own, inlined ?? NOTHING);
    totals[line.copy] = addEstimates(totals[line.copy], whole);
    const { caller } = body.copies[line.copy];
    if (caller !== null) lines[caller].inlined = addEstimates(lines[caller].inlined ?? NOTHING, whole);
  }
  return { body, blocks, lines, totals };
}

/** What holds for every figure in the body. */
function doubtsOf({ body, blocks }: SolvedBody): Note[] {
  const hasJumped = body.blocks.some(
    ({ jumpsUnseen }, block) => jumpsUnseen && blocks[block].value + blocks[block].margin > 0,
  );
  const atProbes = body.blocks.flatMap(({ probe }) => (probe === null || probe.hits === null ? [] : probe.notes));
  const general = atProbes.filter(({ code }) => !['lost-hits', 'cut-short', 'interrupted'].includes(code));
  return [...body.caveats, ...(hasJumped ? [UNSEEN_JUMP] : []), ...general];
}

/** Gathers one function's copies. */
class FunctionSum {
  private self = NOTHING;
  private total = NOTHING;
  private readonly lines = new Map<string, SolvedLine>();
  private readonly notes = new Map<string, Note>();
  private readonly unknownBlocks = new Set<object>();
  private margin = 0;
  /** The copies that ran: in all, and by the lines that they have. */
  private copies = 0;
  private readonly copiesWith = new Map<string, number>();

  note(notes: readonly Note[]): void {
    for (const note of notes) this.notes.set(note.code, note);
  }

  addCopy(hasRun: boolean): void {
    this.copies += Number(hasRun);
  }

  addOwn(solved: SolvedLine, hasCopyRun: boolean): void {
    const key = `${solved.line.line} ${solved.line.file}`;
    this.copiesWith.set(key, (this.copiesWith.get(key) ?? 0) + Number(hasCopyRun));
    const before = this.lines.get(key);
    const mayHaveRun = solved.hits.value + solved.hits.margin + solved.own.value > 0;
    const doubt = before?.line.doubt ?? (mayHaveRun ? solved.line.doubt : undefined);
    this.self = addEstimates(this.self, solved.own);
    this.lines.set(key, {
      line: { ...solved.line, doubt },
      hits: addEstimates(before?.hits ?? NOTHING, solved.hits),
      own: addEstimates(before?.own ?? NOTHING, solved.own),
      inlined: before?.inlined ? addEstimates(before.inlined, solved.inlined ?? NOTHING) : solved.inlined,
    });
  }

  /** For its own lines, and those of the functions that are inlined into it. */
  addToTotal({ line, own }: SolvedLine, { body, blocks }: SolvedBody): void {
    this.total = addEstimates(this.total, own);
    for (const block of own.margin === 0 ? [] : line.code) {
      if (blocks[block].margin !== Infinity) this.margin = Math.max(this.margin, blocks[block].margin);
      else {
        this.unknownBlocks.add(body.blocks[block]);
        this.note(body.blocks[block].probe?.notes ?? []);
      }
    }
  }

  figures(): LineFigures {
    const lines = [...this.lines].map(
      ([
        key,
        {
          line: { file, line, doubt: ownDoubt },
          hits,
          own,
          inlined,
        },
      ]): LineCount => {
        const isInexact = hits.margin > 0 && figureOf(hits) !== null;
        const doubt =
          ownDoubt ?? (this.copiesWith.get(key) !== this.copies ? 'lost-line' : isInexact ? UNBALANCED : undefined);
        // Part of it ran on a way that passes none of its starts, so 0 would say too much.
        const isMissed = doubt === 'split-line' && hits.value === 0 && own.value > 0;
        return {
          file,
          line,
          hits: line === null || isMissed ? null : figureOf(hits),
          instructions: figureOf(own),
          ...(inlined !== null && { inlined: figureOf(inlined) }),
          ...(line !== null && doubt !== undefined && { doubt }),
        };
      },
    );
    lines.sort((left, right) => compareText(left.file ?? '', right.file ?? '') || (left.line ?? 0) - (right.line ?? 0));
    const unknown = this.unknownBlocks.size;
    const text = `${plural(unknown, 'block')} could not be determined; the others ran ${plural(this.total.value, 'instruction')}`;
    return {
      instructions: { self: figureOf(this.self), total: figureOf(this.total) },
      lines,
      lineNotes: [
        ...(unknown > 0 ? [{ code: UNDETERMINED.code, text }] : []),
        ...(this.margin > 0 ? [unbalancedNote(this.margin)] : []),
        ...this.notes.values(),
      ],
    };
  }
}

function addBody(sums: Map<string, FunctionSum>, solved: SolvedBody): void {
  const { body, lines } = solved;
  const notes = body.refused === null ? doubtsOf(solved) : [body.refused];
  const own: FunctionSum[] = [];
  const enclosing: Set<FunctionSum>[] = [];
  // A body that was not analysed has no blocks, and may have run any line.
  const hasRun = (copy: number): boolean => solved.totals[copy].value > 0 || body.blocks.length === 0;
  for (const [copy, { name, declared, caller }] of body.copies.entries()) {
    const key = functionKey(name, declared);
    const sum = sums.get(key) ?? new FunctionSum();
    sums.set(key, sum);
    sum.note(notes);
    sum.addCopy(hasRun(copy));
    own.push(sum);
    enclosing.push(new Set([sum, ...(caller === null ? [] : enclosing[body.lines[caller].copy])]));
  }
  for (const line of lines) {
    own[line.line.copy].addOwn(line, hasRun(line.line.copy));
    for (const sum of enclosing[line.line.copy]) sum.addToTotal(line, solved);
  }
}

function withDerivedHits(
  site: ProfileSite,
  count: Estimate,
  refused: Note | null,
  doubts: readonly Note[],
): ProfileSite {
  const hits = refused === null ? figureOf(count) : null;
  const isStale = ({ code }: Note): boolean =>
    code === UNBALANCED || code === UNSEEN_JUMP.code || doubts.some((note) => note.code === code);
  const added = hits === null ? [] : [...doubts, ...(count.margin > 0 ? [unbalancedNote(count.margin)] : [])];
  const caveats = [...site.caveats.filter((note) => !isStale(note)), ...added];
  return { ...site, hits, caveats, refused: hits === null ? (refused ?? UNDETERMINED) : null };
}

/** The result with every figure that follows from its `code`. */
export function withCodeFigures(profile: Profile): Profile {
  if (profile.code === undefined) return profile;
  const sums = new Map<string, FunctionSum>();
  const derive = new Map<string, (site: ProfileSite) => ProfileSite>();
  for (const body of profile.code) {
    const solved = solveBody(body, profile);
    const doubts = [...new Map(doubtsOf(solved).map((note) => [note.code, note])).values()];
    addBody(sums, solved);
    for (const { site, terms } of body.entries) {
      const count = terms.reduce((sum, { block, weight }) => addEstimates(sum, solved.blocks[block], weight), NOTHING);
      derive.set(site, (record) => withDerivedHits(record, count, body.refused, doubts));
    }
  }
  const functions = profile.functions.map((entry): ProfileFunction => {
    const sites = entry.sites.map((site) => (site.probes.length === 0 ? (derive.get(site.id)?.(site) ?? site) : site));
    const figures = sums.get(functionKey(entry.name, entry.declared))?.figures();
    return { ...entry, ...countedFunction(entry, sites, profile.observed), ...figures };
  });
  return { ...profile, functions };
}

/** Applies `operation` to each probe's counts in two periods of one run. */
export function combineCode(
  later: readonly CodeBodyCounts[],
  earlier: readonly CodeBodyCounts[] | undefined,
  operation: (later: number, earlier: number) => number,
): CodeBodyCounts[] {
  return later.map((body, position) => ({
    ...body,
    blocks: body.blocks.map((block, index) => {
      if (block.probe === null || block.probe.hits === null) return block;
      const before = earlier?.[position]?.blocks[index]?.probe?.hits ?? 0;
      return { ...block, probe: { ...block.probe, hits: operation(block.probe.hits, before) } };
    }),
  }));
}
