// Turns what a terminal sends into keys and mouse events. blessed's own decoder drops every key that arrives in one
// read with a mouse report, and all but the first report of a fast scroll.

export type Input =
  /** A character as itself, or a name: `up`, `enter`, `ctrl-c`. */
  | { readonly kind: 'key'; readonly key: string }
  /** Positions count from 0. */
  | { readonly kind: 'click' | 'wheel-up' | 'wheel-down'; readonly x: number; readonly y: number };

const ESCAPE = '\x1b';

/** By what follows `ESC [` or `ESC O`, without modifiers. */
const SEQUENCE_KEYS: Readonly<Record<string, string>> = {
  A: 'up',
  B: 'down',
  C: 'right',
  D: 'left',
  H: 'home',
  F: 'end',
  P: 'f1',
  '1~': 'home',
  '7~': 'home',
  '4~': 'end',
  '8~': 'end',
  '5~': 'pageup',
  '6~': 'pagedown',
  '11~': 'f1',
  '[A': 'f1',
};

const CONTROL_KEYS: Readonly<Record<string, string>> = {
  '\r': 'enter',
  '\n': 'enter',
  '\t': 'tab',
  '\b': 'backspace',
  '\x7f': 'backspace',
  [ESCAPE]: 'escape',
};

/** What follows ESC: an old mouse report, a function key of the Linux console, or any other sequence. */
const SEQUENCE = /^(?:\[M.{3}|\[\[[A-E]|\[(?![M[])[0-?]*[ -/]*[@-~]|O[A-Z])/su;
const SEQUENCE_START = /^(?:\[M.{0,2}|\[\[|\[[0-?]{0,24}|O|)$/su;

function mouseInput(button: number, x: number, y: number): Input | null {
  const modifiers = 4 | 8 | 16;
  const kind = ({ 0: 'click', 64: 'wheel-up', 65: 'wheel-down' } as const)[button & ~modifiers];
  return kind === undefined ? null : { kind, x: x - 1, y: y - 1 };
}

function sequenceInput(sequence: string): Input | null {
  const report = /^\[<(\d+);(\d+);(\d+)M$/.exec(sequence);
  if (report !== null) return mouseInput(Number(report[1]), Number(report[2]), Number(report[3]));
  if (sequence.startsWith('[M')) {
    const [button, x, y] = [2, 3, 4].map((index) => sequence.charCodeAt(index) - 32);
    return mouseInput(button, x, y);
  }
  const key = SEQUENCE_KEYS[sequence.slice(1).replace(/^1;\d+(?=[A-Z])|;\d+(?=~)/, '')];
  return key === undefined ? null : { kind: 'key', key };
}

/**
 * Decodes as much as is whole. `rest` may be the start of a sequence: pass it again before the next read, or, when
 * none comes, with `isFinal`, which makes a lone ESC the Escape key.
 */
export function decodeInput(text: string, isFinal: boolean): { inputs: Input[]; rest: string } {
  const inputs: Input[] = [];
  let rest = text;
  while (rest !== '') {
    const [character] = rest;
    const sequence = character === ESCAPE ? SEQUENCE.exec(rest.slice(1, 40))?.[0] : undefined;
    if (sequence !== undefined) {
      const input = sequenceInput(sequence);
      if (input !== null) inputs.push(input);
      rest = rest.slice(1 + sequence.length);
      continue;
    }
    if (character === ESCAPE && !isFinal && SEQUENCE_START.test(rest.slice(1))) break;
    const chord = character < ' ' ? `ctrl-${String.fromCharCode(character.charCodeAt(0) + 96)}` : character;
    inputs.push({ kind: 'key', key: CONTROL_KEYS[character] ?? chord });
    rest = rest.slice(character.length);
  }
  return { inputs, rest };
}
