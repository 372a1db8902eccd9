// Splits the expressions of a timed call in two. Whatever does not depend on `$duration` or `$retval` is read at the
// entry and kept, since by the exit the registers hold other things and the memory may have been freed.

import { type Fetch, isUnavailable } from './reading';
import { choice, type Term, type Text } from './term';

function textNeedsExit(text: Text): boolean {
  return text !== 'comm' && (needsExit(text.address) || (text.length !== null && needsExit(text.length)));
}

export function needsExit(term: Term): boolean {
  if (term.kind === 'load') return needsExit(term.address);
  if (term.kind === 'text-equals') return textNeedsExit(term.text);
  if (term.kind === 'operation') return needsExit(term.left) || needsExit(term.right);
  if (term.kind === 'choice') return [term.condition, term.ifTrue, term.ifFalse].some(needsExit);
  return term.kind === 'outcome';
}

export class Keeper {
  /** What the entry has to fetch. A `kept` term or fetch names one by its index. */
  readonly fetches: (Fetch | 'stack')[] = [];
  private readonly indexes = new Map<string, number>();

  /** The term as the exit computes it. */
  term(term: Term): Term {
    if (term.kind === 'constant' || term.kind === 'unknown' || term.kind === 'outcome') return term;
    if (needsExit(term)) {
      if (term.kind === 'load') return { ...term, address: this.term(term.address) };
      if (term.kind === 'text-equals') return { ...term, text: this.text(term.text) };
      if (term.kind === 'operation') return { ...term, left: this.term(term.left), right: this.term(term.right) };
      if (term.kind === 'choice')
        return choice(this.term(term.condition), this.term(term.ifTrue), this.term(term.ifFalse));
    }
    return { kind: 'kept', index: this.keep({ kind: 'words', words: [term] }) };
  }

  fetch(fetch: Fetch): Fetch {
    if (fetch.kind === 'kept' || isUnavailable(fetch)) return fetch;
    if (fetch.kind === 'words') return { ...fetch, words: fetch.words.map((word) => this.term(word)) };
    if (fetch.kind === 'bytes' && needsExit(fetch.address)) return { ...fetch, address: this.term(fetch.address) };
    if (fetch.kind === 'path' && needsExit(fetch.walk.dentry)) {
      const { walk } = fetch;
      return { ...fetch, walk: { ...walk, dentry: this.term(walk.dentry), mount: this.term(walk.mount) } };
    }
    if (fetch.kind === 'text' && textNeedsExit(fetch.text)) return { ...fetch, text: this.text(fetch.text) };
    return { kind: 'kept', index: this.keep(fetch) };
  }

  stack(): Fetch {
    return { kind: 'kept', index: this.keep('stack') };
  }

  private text(text: Text): Text {
    if (text === 'comm') return text;
    return { ...text, address: this.term(text.address), length: text.length && this.term(text.length) };
  }

  /** A group's value is often an event's argument too. */
  private keep(fetch: Fetch | 'stack'): number {
    const identity = JSON.stringify(fetch, (_, value) => (typeof value === 'bigint' ? String(value) : value));
    const index = this.indexes.get(identity) ?? this.fetches.push(fetch) - 1;
    this.indexes.set(identity, index);
    return index;
  }
}
