// A run's expressions, checked against every selected function, and what they come to at each probe.

import { plural, printable } from '../base/text';
import type { Location } from '../sites/location';
import { readableOn } from '../sites/location';
import type { ImageMetadata, Note, Site } from '../sites/model';
import { byteOrderOf, TypeScope } from './c-types';
import {
  type Context,
  durationOperand,
  evaluate,
  OUTCOME_NAMES,
  type Outcome,
  parameterOperand,
  resultOperand,
  TASK_NAMES,
} from './evaluate';
import { Globals } from './globals';
import { hitByHitPlan } from './hit-plan';
import { byValue } from './network';
import { Misfit, MissingParameter, type Operand, truthOf, typeOf } from './operand';
import { bucketReadingOf, isUnavailable, NO_READING, type Reading, readingOf } from './reading';
import { columnName, type Expression, parseList, parseOne, type SyntaxNode } from './syntax';
import { type Term, UNKNOWN } from './term';
import { mistake, tokenize } from './tokens';

export interface QueryText {
  /** Each may be a list with commas. */
  readonly by: readonly string[];
  readonly hist: string | null;
  readonly where: string | null;
  /** Big-endian numbers then show by their values. Output that programs read has them as they lie. */
  readonly forPeople?: boolean;
}

/** What the expressions read at one probe of one site. */
export interface ProbeQuery {
  readonly where: Term | null;
  readonly by: readonly Reading[];
  readonly hist: Reading | null;
}

const UNTIMED: Outcome = { isTimed: false, resultRegister: null };
const NOWHERE = { start: 0, end: 0 };

type Locations = readonly (Location | null)[];

interface Failure {
  readonly expression: Expression;
  /** The one that got furthest, which is the likeliest to be what the user meant. */
  misfit: Misfit;
  readonly functions: Set<string>;
}

function progressOf(misfit: Misfit): number {
  return misfit instanceof MissingParameter ? -1 : misfit.span.start;
}

function namesOutcome({ source, text }: Expression): boolean {
  return tokenize({ ...source, text }).some((token) => OUTCOME_NAMES.includes(token.text));
}

function columnsOf(lists: readonly string[]): Expression[] {
  const columns = new Map<string, Expression>();
  for (const column of lists.flatMap((text) => parseList({ flag: '--by', text }))) {
    const name = columnName(column);
    if ((columns.get(name) ?? column).text !== column.text) {
      throw mistake(column.source, column.name ?? column.root, `Two columns are called ${name}.`);
    }
    columns.set(name, column);
  }
  return [...columns.values()];
}

function byteOrderNote({ source }: Expression, operand: Operand): string {
  const text = source.text.slice(operand.start, operand.end);
  const size = typeOf(operand)?.size;
  const ways = size === 2 ? 'ntohs()' : size === 4 ? 'ntohl() or ntop()' : 'a named column';
  return printable(`${text} is in network byte order, and is taken as it lies in memory. For its value, use ${ways}.`);
}

function someOf(names: ReadonlySet<string>): string {
  const shown = [...names].slice(0, 3).map(printable).join(', ');
  return names.size > 3 ? `${shown} and ${names.size - 3} more` : shown;
}

function readingIfAny(operand: () => Operand): Reading {
  try {
    return readingOf(operand());
  } catch (error) {
    if (!(error instanceof Misfit)) throw error;
    return NO_READING;
  }
}

export class ExpressionQuery {
  readonly by: readonly Expression[];
  readonly hist: Expression | null;
  readonly where: Expression | null;
  /** Where the expressions are known to have no value, and names that may not mean what the user thinks. */
  readonly notes: Note[] = [];
  /** Whether `pid` or `tid` of the hit is read. */
  readonly usesTaskIds: boolean;
  /** Whether `$duration` or `$retval` is read. */
  readonly usesOutcome: boolean;
  /** Set once a module's site has been found to read one of the kernel's variables. */
  borrowedKernel: ImageMetadata | null = null;
  private readonly globals: Globals;
  private readonly forPeople: boolean;
  private readonly functionNames: ReadonlySet<string>;
  private readonly parameterNames = new Map<string, string>();
  private readonly scopes = new Map<ImageMetadata, TypeScope>();

  /** Throws a usage error for any mistake. `kernel` is asked only when a module's own types do not suffice. */
  constructor(
    text: QueryText,
    sites: readonly Site[],
    private readonly kernel: () => ImageMetadata | null,
    private readonly outcomeOf: (site: Site) => Outcome = () => UNTIMED,
  ) {
    this.forPeople = text.forPeople === true;
    this.functionNames = new Set(sites.map((site) => site.function.name));
    this.globals = new Globals((image) => this.scopeOf(image), kernel);
    this.by = columnsOf(text.by);
    this.hist = text.hist === null ? null : parseOne({ flag: '--hist', text: text.hist });
    this.where = text.where === null ? null : parseOne({ flag: '--where', text: text.where });
    this.usesOutcome = this.expressions.some(namesOutcome);
    for (const { name, type } of sites.flatMap((site) => site.params)) {
      if (name !== '' && !this.parameterNames.has(name)) this.parameterNames.set(name, `${name} (${type})`);
    }
    const names = this.check(sites);
    for (const name of TASK_NAMES.filter((name) => names.has(name) && this.parameterNames.has(name))) {
      this.notes.push({
        code: 'shadowed-name',
        text: `${name} means the parameter here; write $${name} for that of the hit.`,
      });
    }
    this.usesTaskIds = [...names].some((name) => /^\$?[pt]id$/.test(name) && !this.parameterNames.has(name));
  }

  at(site: Site, locations: Locations): ProbeQuery {
    return this.evaluateAll(() => this.contextOf(site, locations));
  }

  /** Every parameter, as `--events` shows it. */
  argumentsAt(site: Site, locations: Locations): Reading[] {
    const context = this.contextOf(site, locations);
    return site.params.map((_, index) => readingIfAny(() => this.asShown(context, parameterOperand(context, index))));
  }

  /** As `--events` shows them. */
  outcomeAt(site: Site): { readonly duration: Reading; readonly result: Reading } {
    const context = this.contextOf(site, []);
    return {
      duration: readingOf(durationOperand(context, NOWHERE)),
      result: readingIfAny(() => this.asShown(context, resultOperand(context, NOWHERE))),
    };
  }

  get expressions(): Expression[] {
    return [this.where, ...this.by, this.hist].filter((expression) => expression !== null);
  }

  private evaluateAll(contextFor: (expression: Expression) => Context): ProbeQuery {
    const { where, hist } = this;
    const shown = (expression: Expression, read: (operand: Operand) => Reading): Reading => {
      const context = { ...contextFor(expression), decodesAll: expression.name !== null };
      return evaluate(context, expression.root, (operand) => read(this.asShown(context, operand))) ?? NO_READING;
    };
    return {
      where: where && (evaluate(contextFor(where), where.root, truthOf) ?? UNKNOWN),
      by: this.by.map((by) => shown(by, readingOf)),
      hist: hist && shown(hist, bucketReadingOf),
    };
  }

  private asShown({ decodesAll, witness }: Context, operand: Operand): Operand {
    if (this.forPeople || decodesAll) return byValue(operand);
    if (byteOrderOf(typeOf(operand)) === 'raw') witness?.readRaw(operand);
    return operand;
  }

  private contextOf(site: Site, locations: Locations): Context {
    const { image, params, returnTypeId } = site;
    return {
      types: this.scopeOf(image),
      site,
      globals: this.globals,
      functionNames: this.functionNames,
      decodesAll: false,
      params,
      locations: locations.map((location) => readableOn(site.image.info.architecture, location)),
      parameterNames: this.parameterNames,
      witness: null,
      returnTypeId,
      // Finding a site's exits takes time, and files that a plain count can do without.
      outcome: () => this.outcomeOf(site),
    };
  }

  private scopeOf(image: ImageMetadata): TypeScope {
    let scope = this.scopes.get(image);
    if (scope === undefined) {
      scope = new TypeScope(image.types, () => {
        const kernel = image.info.kind === 'module' ? this.kernel() : null;
        return kernel && this.scopeOf(kernel);
      });
      this.scopes.set(image, scope);
    }
    return scope;
  }

  /**
   * A part of an expression is a mistake if it suits no function. If it suits some, it is unknown in the others.
   * Returns the names that the expressions use.
   */
  private check(sites: readonly Site[]): Set<string> {
    const fitted = new Set<SyntaxNode>();
    const failures = new Map<SyntaxNode, Failure>();
    const unavailable = new Map<Expression, Set<Site>>();
    const rawUses = new Set<string>();
    const doubts = new Set<string>();
    const { expressions } = this;
    for (const site of sites) {
      const { probes } = hitByHitPlan(site);
      const plans = probes.length > 0 ? probes.map(({ locations }) => locations) : [[]];
      for (const locations of plans) {
        const { where, by, hist } = this.evaluateAll((expression) => ({
          ...this.contextOf(site, locations),
          witness: {
            fitted: (node) => fitted.add(node),
            readRaw: (operand) => rawUses.add(byteOrderNote(expression, operand)),
            readGlobal: ({ image, doubt }) => {
              if (image !== site.image) this.borrowedKernel = image;
              if (doubt !== null) doubts.add(printable(doubt));
            },
            misfitted: (node, misfit) => {
              const failure = failures.get(node) ?? { expression, misfit, functions: new Set<string>() };
              failures.set(node, failure);
              if (progressOf(misfit) > progressOf(failure.misfit)) failure.misfit = misfit;
              failure.functions.add(site.function.name);
            },
          },
        }));
        const lacking = [
          ...(where === null ? [] : [where.kind === 'unknown']),
          ...[...by, ...(hist === null ? [] : [hist])].map(({ fetch }) => isUnavailable(fetch)),
        ];
        for (const expression of expressions.filter((_, index) => lacking[index] && !site.unreachable)) {
          unavailable.set(expression, (unavailable.get(expression) ?? new Set<Site>()).add(site));
        }
      }
    }
    for (const [node, { expression, misfit }] of failures) {
      if (!fitted.has(node)) throw mistake(expression.source, misfit.span, misfit.problem, misfit.advice());
    }
    for (const { expression, misfit, functions } of failures.values()) {
      const text = `${expression.source.flag} ${expression.text} does not suit ${someOf(functions)}. ${misfit.problem}`;
      this.notes.push({ code: 'expression-misfit', text: printable(text) });
    }
    for (const text of rawUses) this.notes.push({ code: 'network-order', text });
    for (const text of doubts) this.notes.push({ code: 'global-variable', text });
    const reachable = plural(sites.filter((site) => !site.unreachable).length, 'site');
    for (const [expression, { size }] of unavailable) {
      const { source, text } = expression;
      const shown = namesOutcome(expression) ? 'why' : 'where each argument is';
      const note = `${source.flag} ${text} is unavailable at ${size} of ${reachable}; inlinetrace list -v shows ${shown}.`;
      this.notes.push({ code: 'argument-unavailable', text: printable(note) });
    }
    return new Set([...fitted].flatMap((node) => (node.kind === 'name' ? [node.text] : [])));
  }
}
