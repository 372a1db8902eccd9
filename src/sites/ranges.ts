// For every address of an image's code: its symbol, its inline chain and its source line. `NAME.ranges` holds it.

import type { Frame, ImageInfo, Site, SourceFunction } from './model';

/** A `Site` and a `Probe` are places too. */
export interface CodePlace {
  readonly section: string;
  /** The link-time address; in a module, the offset into `section`. */
  readonly address: bigint;
}

/** A symbol in code, assembly labels included. `f.cold` is a host of its own. */
export interface CodeHost extends CodePlace {
  readonly symbol: string;
  /** The symbol's own size. A label, which has none, reaches to the next symbol. */
  readonly size: number;
  /** The distance to the next symbol, which is what the kernel prints as a size. Null for the last of a section. */
  readonly extent: number | null;
}

/** An out-of-line body, or one copy of a function in it. Equal instances are the same object. */
export interface InlineInstance {
  readonly function: SourceFunction;
  /** Null for the body. */
  readonly parent: InlineInstance | null;
  /** Where the parent calls it. */
  readonly callFile: string | null;
  readonly callLine: number | null;
  readonly callColumn: number | null;
  /** No call, but more of its parent: a split-off tail that was inlined back, or another variant of a constructor. */
  readonly continuesParent: boolean;
}

/** A stretch of code with one innermost instance and one line. */
export interface CodeRow extends CodePlace {
  readonly size: number;
  /** Null where DWARF has lines but no function, as in assembly and padding. */
  readonly instance: InlineInstance | null;
  readonly file: string | null;
  readonly line: number | null;
}

export interface CodeLocation {
  readonly host: CodeHost | null;
  /** Null where DWARF says nothing. */
  readonly row: CodeRow | null;
}

export interface CodeRanges {
  /** For a return address, ask for the address before it. */
  locate(place: CodePlace): CodeLocation;
  /** Statics may share a name. An alias finds its host too, under the name that was asked for. */
  hostsNamed(symbol: string): CodeHost[];
  /** In address order, and cut to the host. */
  rowsOf(host: CodeHost): CodeRow[];
  /** All rows of the out-of-line body that holds the instance, its cold parts included, in address order. */
  rowsAround(instance: InlineInstance): readonly CodeRow[];
  /** Several sites can enter one instance, and it may have no row. Null for a copy that only the line table shows. */
  instanceOf(site: Site): InlineInstance | null;
  /** The paths that rows and call positions name. */
  sourceFiles(): readonly string[];
  /**
   * Every line of one of `sourceFiles` that has code, in rising order, with its rows in address order. The code that a
   * line calls inline is that line's too.
   */
  linesOf(file: string): ReadonlyMap<number, readonly CodeRow[]>;
}

/** The place of a link-time address in a kernel or a program. Null outside its code. */
export function placeOfAddress({ sections }: ImageInfo, address: bigint): CodePlace | null {
  const section = sections.find((each) => address >= each.address && address < each.address + BigInt(each.size));
  return section === undefined ? null : { section: section.name, address };
}

/**
 * Innermost first, each function with the line that it has reached. With `calls`, an instance that only continues its
 * parent is one frame with it, as in a site's frames; with `dwarf` it is a frame of its own, as other tools show it.
 */
export function framesOfRow(row: CodeRow, view: 'calls' | 'dwarf' = 'calls'): Frame[] {
  const frames: Frame[] = [];
  let position: Omit<Frame, 'function'> = { file: row.file, line: row.line, column: null };
  for (let instance = row.instance; instance !== null; instance = instance.parent) {
    if (instance.continuesParent && view === 'calls') continue;
    frames.push({ function: instance.function, ...position });
    position = { file: instance.callFile, line: instance.callLine, column: instance.callColumn };
  }
  return frames;
}
