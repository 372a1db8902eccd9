// The one place that knows blessed. It owns the terminal's modes and sends only the cells that changed.
//
// Frames go straight into blessed's cell buffer. No widget or tag parser ever sees our text, so a name such as
// `{bold}` needs no escaping, and a frame costs the same whatever the size of the table.

import { dirname, join } from 'node:path';
import { characterWidth } from '../report/columns';
import { ASCII_GLYPHS, type Glyphs, type Line, type Size, type Style, UNICODE_GLYPHS } from './canvas';
import { decodeInput, type Input } from './input';

/** The parts of blessed that we use, several of which its published typings leave out. */
interface Screen {
  readonly lines: ([attributes: number, character: string][] & { dirty: boolean })[];
  readonly tput: { brokenACS: boolean };
  readonly program: { flush(): void };
  draw(firstLine: number, lastLine: number): void;
  realloc(): void;
  destroy(): void;
}

interface Blessed {
  readonly Tput: { ipaths: string[] };
  readonly unicode: { charWidth(character: string): number };
  program(options: object): object;
  screen(options: object): Screen;
}

const blessed: Blessed = require('blessed');

const BOLD = 1;
const INVERSE = 8;
const DEFAULT_COLOUR = 0x1ff;
const [RED, GREEN, YELLOW, CYAN, DARK_GREY, GREY_OF_256] = [1, 2, 3, 6, 8, 244];

/** Button presses and the wheel, in the encoding that works past column 223. */
const MOUSE_ON = '\x1b[?1000h\x1b[?1006h';
const MOUSE_OFF = '\x1b[?1006l\x1b[?1000l';
/** How long an ESC waits for the rest of a sequence. */
const ESCAPE_MILLISECONDS = 40;

function attributesByStyle(environment: NodeJS.ProcessEnv): Record<Style, number> {
  const hasColour = !environment.NO_COLOR && !/^vt\d|-(m|mono)$/.test(environment.TERM ?? '');
  const grey = /256color|direct/.test(environment.TERM ?? '') || environment.COLORTERM ? GREY_OF_256 : DARK_GREY;
  const packed = (flags: number, colour = DEFAULT_COLOUR): number =>
    (flags << 18) | ((hasColour ? colour : DEFAULT_COLOUR) << 9) | DEFAULT_COLOUR;
  return {
    plain: packed(0),
    bold: packed(BOLD),
    faint: packed(0, grey),
    accent: packed(0, CYAN),
    graph: packed(0, GREEN),
    warning: packed(0, YELLOW),
    error: packed(BOLD, RED),
    heading: hasColour ? packed(INVERSE, GREEN) : packed(BOLD),
    key: packed(BOLD, CYAN),
    cursor: packed(INVERSE, CYAN),
  };
}

export interface TerminalListener {
  onInput(inputs: readonly Input[]): void;
  onResize(): void;
  /** The terminal has gone away. */
  onHangUp(): void;
}

export class Terminal {
  readonly glyphs: Glyphs;
  private readonly isUnicode: boolean;
  private readonly attributes = attributesByStyle(process.env);
  private screen: Screen | null = null;
  private pendingInput = '';
  private escapeTimer: NodeJS.Timeout | undefined;

  constructor(private readonly listener: TerminalListener) {
    const { LC_ALL, LC_CTYPE, LANG, TERM } = process.env;
    this.isUnicode = /utf-?8/i.test(LC_ALL || LC_CTYPE || LANG || '');
    // The console's fonts have no eighth blocks.
    this.glyphs = this.isUnicode && TERM !== 'linux' ? UNICODE_GLYPHS : ASCII_GLYPHS;
    // blessed misreads today's terminfo files and prints its errors, so it gets only the one that it ships.
    blessed.Tput.ipaths = [join(dirname(require.resolve('blessed/package.json')), 'usr')];
    process.stdin.on('error', () => listener.onHangUp()).on('end', () => listener.onHangUp());
  }

  /** A serial console often reports no size. */
  size(): Size {
    return { width: process.stdout.columns || 80, height: process.stdout.rows || 24 };
  }

  enter(): void {
    if (this.screen !== null) return;
    process.stdin.setRawMode(true);
    process.stdout.columns ||= this.size().width;
    process.stdout.rows ||= this.size().height;
    const program = blessed.program({ terminal: 'xterm-256color', extended: false, forceUnicode: this.isUnicode });
    this.screen = blessed.screen({ program, fullUnicode: true });
    // Else it draws rules in the alternate character set, which some terminals show as letters.
    this.screen.tput.brokenACS = true;
    process.stdin.removeAllListeners('keypress').setEncoding('utf8').on('data', this.onData).resume();
    process.stdout.on('resize', this.onResize).write(MOUSE_ON);
  }

  /** Puts the terminal back as it was found. */
  leave(): void {
    const { screen } = this;
    if (screen === null) return;
    this.screen = null;
    clearTimeout(this.escapeTimer);
    process.stdin.off('data', this.onData);
    process.stdout.off('resize', this.onResize).write(MOUSE_OFF);
    screen.destroy();
  }

  /** Makes the next frame repaint every cell. */
  invalidate(): void {
    this.screen?.realloc();
  }

  draw(frame: readonly Line[]): void {
    const { screen } = this;
    if (screen === null) return;
    screen.lines.forEach((cells, y) => {
      let x = 0;
      for (const { text, style } of frame[y] ?? []) {
        for (const character of text) x = this.put(cells, x, character, this.attributes[style]);
      }
    });
    screen.draw(0, screen.lines.length - 1);
    screen.program.flush();
  }

  /** Gives the next column. A character whose width blessed sees otherwise would shift the rest of its line. */
  private put(cells: Screen['lines'][number], x: number, character: string, attributes: number): number {
    const width = characterWidth(character);
    const isSafe = character.charCodeAt(0) < 0x7f || (this.isUnicode && blessed.unicode.charWidth(character) === width);
    for (let column = x; column < x + width && column < cells.length; column++) {
      const cell = cells[column];
      const shown = !isSafe ? '?' : column === x ? character : ' ';
      if (cell[0] === attributes && cell[1] === shown) continue;
      cell[0] = attributes;
      cell[1] = shown;
      cells.dirty = true;
    }
    return x + width;
  }

  private readonly onResize = (): void => this.listener.onResize();

  private readonly onData = (text: string): void => {
    clearTimeout(this.escapeTimer);
    this.deliver(this.pendingInput + text, false);
    if (this.pendingInput === '') return;
    this.escapeTimer = setTimeout(() => this.deliver(this.pendingInput, true), ESCAPE_MILLISECONDS);
  };

  private deliver(text: string, isFinal: boolean): void {
    const { inputs, rest } = decodeInput(text, isFinal);
    this.pendingInput = rest;
    if (inputs.length > 0) this.listener.onInput(inputs);
  }
}
