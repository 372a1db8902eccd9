// The parser: a subset of C's expressions, with C's precedence. It knows no types, so names stay names.

import { mistake, type Source, type SourceSpan, type Token, tokenize, unquote } from './tokens';

const MAX_TOKENS = 1000;
const MAX_NESTING = 32;

/** From the loosest to the tightest. */
const PRECEDENCE = [
  ['||'],
  ['&&'],
  ['|'],
  ['^'],
  ['&'],
  ['==', '!='],
  ['<', '<=', '>', '>='],
  ['<<', '>>'],
  ['+', '-'],
  ['*', '/', '%'],
] as const;
const PREFIXES = ['!', '~', '-', '*', '&'] as const;
const TYPE_WORDS = new Set('struct union enum const void char short int long signed unsigned'.split(' '));

const NANOSECONDS: Readonly<Record<string, bigint>> = { ns: 1n, us: 1000n, ms: 1_000_000n, s: 1_000_000_000n };

/** Each takes one argument. */
const FUNCTIONS = ['path', 'ntohs', 'ntohl', 'ntop', 'ip_hdr', 'ipv6_hdr', 'tcp_hdr', 'udp_hdr'] as const;

export type FunctionName = (typeof FUNCTIONS)[number];
export type Infix = (typeof PRECEDENCE)[number][number];
export type PrefixOperator = (typeof PREFIXES)[number];

export interface Name extends SourceSpan {
  readonly text: string;
}

export interface TypeName extends SourceSpan {
  /** `struct`, `sock`. */
  readonly words: readonly string[];
  readonly stars: number;
}

export type SyntaxNode = SourceSpan & { readonly parenthesised?: true } & (
    | { readonly kind: 'name'; readonly text: string }
    | { readonly kind: 'number'; readonly value: bigint; readonly size: 4 | 8; readonly signed: boolean }
    | { readonly kind: 'string'; readonly bytes: Buffer }
    | { readonly kind: 'member'; readonly object: SyntaxNode; readonly arrow: boolean; readonly member: Name }
    | { readonly kind: 'index'; readonly object: SyntaxNode; readonly index: SyntaxNode }
    | { readonly kind: 'call'; readonly name: FunctionName; readonly operand: SyntaxNode }
    | { readonly kind: 'str'; readonly operand: SyntaxNode; readonly length: SyntaxNode | null }
    | {
        readonly kind: 'choice';
        readonly condition: SyntaxNode;
        readonly ifTrue: SyntaxNode;
        readonly ifFalse: SyntaxNode;
      }
    | { readonly kind: 'cast'; readonly type: TypeName; readonly operand: SyntaxNode }
    | { readonly kind: 'prefix'; readonly operator: PrefixOperator; readonly operand: SyntaxNode }
    | { readonly kind: 'infix'; readonly operator: Infix; readonly left: SyntaxNode; readonly right: SyntaxNode }
  );

export type NodeOf<Kind extends SyntaxNode['kind']> = Extract<SyntaxNode, { kind: Kind }>;

export interface Expression {
  readonly source: Source;
  readonly root: SyntaxNode;
  /** As the user wrote it. */
  readonly text: string;
  /** That of its column, in `--by NAME=EXPR`. */
  readonly name: Name | null;
}

/** What heads an expression's column, and keys its values. */
export function columnName({ name, text }: Expression): string {
  return name?.text ?? text;
}

export function isComparison(operator: Infix): boolean {
  return /^([<>]=?|[=!]=)$/.test(operator);
}

/** Expressions with commas between them. Each may have `NAME=` before it. */
export function parseList(source: Source): Expression[] {
  return new Parser(source).list(true);
}

export function parseOne(source: Source): Expression {
  const [first, second] = new Parser(source).list(false);
  if (second !== undefined) throw mistake(source, second.root, `${source.flag} takes one expression.`);
  return first;
}

class Parser {
  private readonly tokens: Token[];
  private at = 0;
  private nesting = 0;

  constructor(private readonly source: Source) {
    this.tokens = tokenize(source);
    if (this.tokens.length > MAX_TOKENS + 1) {
      throw mistake(source, this.tokens[MAX_TOKENS], `An expression may have ${MAX_TOKENS} tokens at most.`);
    }
  }

  list(takesNames: boolean): Expression[] {
    const { source } = this;
    const expressions: Expression[] = [];
    do {
      const isNamed = takesNames && /^[A-Za-z_]\w*$/.test(this.peek().text) && this.peek(1).text === '=';
      const name = isNamed ? this.peek() : null;
      if (isNamed) this.at += 2;
      const root = this.choice();
      expressions.push({ source, root, text: source.text.slice(root.start, root.end), name });
    } while (this.accept(','));
    if (this.peek().kind !== 'end') throw this.expected('an operator');
    return expressions;
  }

  private choice(): SyntaxNode {
    const condition = this.infix(0);
    if (!this.accept('?')) return condition;
    this.nest();
    const ifTrue = this.choice();
    this.close(':');
    const ifFalse = this.choice();
    this.nesting--;
    return { kind: 'choice', condition, ifTrue, ifFalse, start: condition.start, end: ifFalse.end };
  }

  private nest(): void {
    if (++this.nesting > MAX_NESTING) {
      throw mistake(this.source, this.peek(), `An expression may be nested ${MAX_NESTING} deep at most.`);
    }
  }

  private infix(level: number): SyntaxNode {
    if (level === PRECEDENCE.length) return this.prefix();
    let left = this.infix(level + 1);
    for (;;) {
      const operator = PRECEDENCE[level].find((symbol: Infix) => this.accept(symbol));
      if (operator === undefined) return left;
      const right = this.infix(level + 1);
      for (const operand of [left, right]) this.checkGrouping(operator, operand);
      left = { kind: 'infix', operator, left, right, start: left.start, end: right.end };
    }
  }

  /** `flags & 3 == 1` and `0 < n < 9` are valid C that never means what was intended, and would count wrongly. */
  private checkGrouping(operator: Infix, operand: SyntaxNode): void {
    if (operand.kind !== 'infix' || operand.parenthesised || !isComparison(operand.operator)) return;
    if (operator === '&&' || operator === '||') return;
    throw mistake(
      this.source,
      operand,
      `As in C, this comparison would be made first, and ${operator} would get its result of 0 or 1.`,
      isComparison(operator) ? 'Join two comparisons with &&.' : `Add parentheses: (a ${operator} b) == c.`,
    );
  }

  private prefix(): SyntaxNode {
    const { start } = this.peek();
    this.nest();
    const operator = PREFIXES.find((symbol) => this.accept(symbol));
    const type = operator === undefined ? this.castType() : null;
    let node: SyntaxNode;
    if (operator !== undefined) {
      const operand = this.prefix();
      node = { kind: 'prefix', operator, operand, start, end: operand.end };
    } else if (type !== null) {
      const operand = this.prefix();
      node = { kind: 'cast', type, operand, start, end: operand.end };
    } else {
      node = this.postfix();
    }
    this.nesting--;
    return node;
  }

  /** A lone name in parentheses is a type only if what follows cannot be an infix operator. */
  private castType(): TypeName | null {
    if (this.peek().text !== '(') return null;
    let ahead = 1;
    const words: string[] = [];
    while (this.peek(ahead).kind === 'name') words.push(this.peek(ahead++).text);
    while (this.peek(ahead).text === '*') ahead++;
    const stars = ahead - 1 - words.length;
    if (words.length === 0 || this.peek(ahead).text !== ')') return null;
    const next = this.peek(ahead + 1);
    const operandFollows = next.kind !== 'end' && (next.kind !== 'symbol' || '(!~'.includes(next.text));
    const looksLikeType = /^(__)?[us](8|16|32|64)$|_t$/.test(words[0]);
    if (stars === 0 && !TYPE_WORDS.has(words[0]) && !looksLikeType && !operandFollows) return null;
    const span = { start: this.peek(1).start, end: this.peek(ahead - 1).end };
    this.at += ahead + 1;
    return { words: words.filter((word) => word !== 'const'), stars, ...span };
  }

  private postfix(): SyntaxNode {
    let object = this.primary();
    for (;;) {
      const { start } = object;
      const arrow = this.accept('->');
      if (arrow || this.accept('.')) {
        if (this.peek().kind !== 'name') throw this.expected("a member's name");
        const member = this.tokens[this.at++];
        object = { kind: 'member', object, arrow, member, start, end: member.end };
      } else if (this.accept('[')) {
        const index = this.choice();
        object = { kind: 'index', object, index, start, end: this.close(']') };
      } else {
        return object;
      }
    }
  }

  private primary(): SyntaxNode {
    const token = this.peek();
    const { start, end } = token;
    if (this.accept('(')) {
      const inner = this.choice();
      const closed = this.close(')');
      // A name keeps its own text, so widening its span loses nothing.
      return { ...inner, parenthesised: true, start, end: closed };
    }
    if (token.kind === 'symbol' || token.kind === 'end') throw this.expected('a name, a number or a string');
    this.at++;
    if (token.kind === 'number') return this.number(token);
    if (token.kind === 'string') return { kind: 'string', bytes: unquote(this.source, token), start, end };
    if (token.kind === 'character') {
      const bytes = unquote(this.source, token);
      if (bytes.length === 1) return { kind: 'number', value: BigInt(bytes[0]), size: 4, signed: true, start, end };
      throw mistake(this.source, token, 'Single quotes hold one character.', 'Put a string in double quotes.');
    }
    if (!this.accept('(')) return { kind: 'name', text: token.text, start, end };
    const name = FUNCTIONS.find((known) => known === token.text);
    if (name !== undefined) return { kind: 'call', name, operand: this.choice(), start, end: this.close(')') };
    if (token.text !== 'str') {
      throw mistake(
        this.source,
        token,
        `${token.text} cannot be called.`,
        `The functions are str(POINTER[, LENGTH]), ${FUNCTIONS.join(', ')}.`,
      );
    }
    const operand = this.choice();
    const length = this.accept(',') ? this.choice() : null;
    return { kind: 'str', operand, length, start, end: this.close(')') };
  }

  /** The literal gets the first type that holds it, from the list that C gives for its base and suffix. */
  private number(token: Token): SyntaxNode {
    const time = /^(\d+)(?:\.(\d+))?([num]?s)$/.exec(token.text.replace(/[µμ]/, 'u'));
    if (time !== null) return this.time(token, time[1], time[2] ?? '', time[3]);
    const parts = /^(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d*)(u?l{0,2}|l{1,2}u)$/.exec(token.text.toLowerCase());
    if (parts === null) {
      throw mistake(
        this.source,
        token,
        `${token.text} is not an integer.`,
        'Write it like 42, 0x2a, 052 or 0b101010, or a time like 250us or 1.5s (ns, us, ms, s).',
      );
    }
    const [, digits, suffix] = parts;
    const value = BigInt(/^0\d/.test(digits) ? `0o${digits}` : digits);
    if (value >> 64n !== 0n) throw mistake(this.source, token, `${token.text} does not fit in 64 bits.`);
    const unsigned = suffix.includes('u');
    const narrowBits = unsigned || digits[0] === '0' ? 32n : 31n;
    const size = suffix.includes('l') || value >> narrowBits !== 0n ? 8 : 4;
    const signed = !unsigned && value >> BigInt(size * 8 - 1) === 0n;
    return { kind: 'number', value, size, signed, start: token.start, end: token.end };
  }

  /** In nanoseconds, and a `long` like `$duration`. */
  private time(token: Token, whole: string, fraction: string, unit: string): SyntaxNode {
    const [scaled, scale] = [BigInt(whole + fraction) * NANOSECONDS[unit], 10n ** BigInt(fraction.length)];
    if (scaled % scale !== 0n) throw mistake(this.source, token, `${token.text} is not a whole number of nanoseconds.`);
    const value = scaled / scale;
    if (value >> 63n !== 0n) throw mistake(this.source, token, `${token.text} does not fit in 64 bits.`);
    return { kind: 'number', value, size: 8, signed: true, start: token.start, end: token.end };
  }

  private peek(ahead = 0): Token {
    return this.tokens[Math.min(this.at + ahead, this.tokens.length - 1)];
  }

  private accept(symbol: string): boolean {
    if (this.peek().text !== symbol) return false;
    this.at++;
    return true;
  }

  /** Returns where the bracket ends. */
  private close(bracket: string): number {
    const { end } = this.peek();
    if (!this.accept(bracket)) throw this.expected(`"${bracket}"`);
    return end;
  }

  private expected(what: string): Error {
    const token = this.peek();
    if (token.text === '=') return mistake(this.source, token, 'An expression cannot assign.', 'Write == to compare.');
    const found = token.kind === 'end' ? 'the expression ends' : `found ${token.text}`;
    const advice = /^(and|or)$/.test(token.text)
      ? 'Conditions are joined with && and ||.'
      : Object.hasOwn(NANOSECONDS, token.text)
        ? `Write the unit straight after its number: 5${token.text}.`
        : '';
    return mistake(this.source, token, `Expected ${what}, but ${found}.`, advice);
  }
}
