// The ways to write a place in code: as an argument, and as the kernel, perf and bpftrace print it in a stack.

import { posix } from 'node:path';
import { InlinetraceError } from '../../base/error';
import { isInterruptEntry } from '../../sites/names';

export interface Where {
  /** As it was written. */
  readonly query: string;
  /** Null for an address, which is then `offset`. */
  readonly symbol: string | null;
  readonly offset: bigint;
  readonly size: bigint | null;
  readonly module: string | null;
  /** A return address belongs to the call before it. */
  readonly isReturn: boolean;
}

const NUMBER = '0[xX][0-9a-fA-F]+|\\d+';
const SYMBOL = '[A-Za-z_.$][\\w.$]*';
/** Some kernels print the module's build ID after its name. */
const MODULE = '\\s*\\[(?<module>[\\w.+-]+)(?: [0-9a-f]+)?\\]';
const ARGUMENT = new RegExp(
  `^(?:[0-9a-f]{4}:|(?<qualifier>[^:]+):)?(?:(?<address>0[xX][0-9a-fA-F]+|\\d[0-9a-fA-F]*|ffff[0-9a-f]{12})|` +
    `(?<symbol>[^\\s+:\\[\\]\\d][^\\s+:\\[\\]/]*)(?:\\s*\\+\\s*(?<offset>${NUMBER})(?:/(?<size>${NUMBER}))?)?)(?:${MODULE})?$`,
);
const KERNEL_FRAME = new RegExp(
  `(?<![\\w.$])(?<symbol>${SYMBOL})\\+(?<offset>0x[0-9a-f]+)/(?<size>0x[0-9a-f]+)(?:${MODULE})?`,
  'g',
);
/** Without a size, `a+1` may be any text. So it must be alone on its line, or follow an address. */
const TOOL_FRAME = new RegExp(
  `(?:^\\s*|(?<![0-9a-f])[0-9a-f]{4,16} )(?<query>(?<symbol>${SYMBOL})\\+(?<offset>${NUMBER})(?:${MODULE})?)(?: \\((?<file>[^()]*)\\))?\\s*$`,
);
/** What the kernel prints before the address of an instruction itself: at a fault, an interrupt or a warning. */
const EXACT_PREFIX = /(?:IP: (?:[0-9a-f]{4}:)?|\bpc : |:\d+ (?:at )?)$/;
/** A kprobe event's own place, `(f+0x31/0x70)`. A return probe's is `(caller+0x31/0x70 <- f)`, and is returned to. */
const PROBED_PREFIX = /: \($/;
/** A frame that perf or bpftrace could not name, or whose name is C++'s or Rust's, is still a frame. */
const OTHER_FRAME = /^\s+(?:0x[0-9a-f]+|[0-9a-f]+ .*\)|\S.*\+\d+(?: \([^()]*\))?)$/;

function whereOf(query: string, parts: Partial<Record<string, string>>, isReturn: boolean): Where {
  const { symbol = null, address, offset = '0', size, module = parts.qualifier ?? null } = parts;
  const value = BigInt(address === undefined ? offset : `0x${address.replace(/^0x/i, '')}`);
  return { query, symbol, offset: value, size: size ? BigInt(size) : null, module, isReturn: isReturn && value > 0n };
}

/** A shell splits `f+0x1/0x2 [ext4]` in two, so a bracketed word joins the one before. */
export function parseWheres(words: readonly string[]): Where[] {
  const joined: string[] = [];
  for (const word of words.map((each) => each.trim()))
    joined.push(word.startsWith('[') && joined.length > 0 ? `${joined.pop()} ${word}` : word);
  return joined.map((query) => {
    const parts = ARGUMENT.exec(query)?.groups;
    if (parts !== undefined) return whereOf(query, parts, false);
    throw new InlinetraceError(
      'usage',
      `'${query}' is no place in code. Write SYMBOL+OFFSET[/SIZE] [MODULE] or an address in hex; pipe a whole stack in.`,
    );
  });
}

/** What perf's `(FILE)` says: a module's name, null for the kernel as a whole, or a program's file. */
function imageOfFile(file: string): { readonly module: string | null; readonly isProgram: boolean } {
  const name = posix.basename(file);
  if (/^\[kernel\.|^vmlinux/.test(name)) return { module: null, isProgram: false };
  const module = /^\[(.*)\]$|^(.*)\.ko(?:\.\w+)?$/.exec(name);
  return module === null ? { module: name, isProgram: true } : { module: module[1] ?? module[2], isProgram: false };
}

export interface PrintedFrame extends Where {
  readonly column: number;
  /** Null where the text does not tell. */
  readonly inProgram: boolean | null;
}

/** Reads a text line by line, since only the line before tells perf's and bpftrace's innermost frame from a caller. */
export class FrameFinder {
  private callee: string | null = null;

  framesIn(line: string): PrintedFrame[] {
    const { callee } = this;
    const isCaller = callee !== null && !isInterruptEntry(callee);
    // perf's `(inlined)` lines repeat the address of the real frame below them.
    if (line.trimEnd().endsWith(' (inlined)')) return [];
    this.callee = OTHER_FRAME.test(line.trimEnd()) ? '' : null;
    if (!line.includes('+')) return [];
    const frames = [...line.matchAll(KERNEL_FRAME)].map(({ 0: query, groups = {}, index }) => {
      const before = line.slice(Math.max(0, index - 24), index);
      const isExact = EXACT_PREFIX.test(before) || (PROBED_PREFIX.test(before) && line[index + query.length] === ')');
      const where = whereOf(query, groups, !isExact && !isInterruptEntry(callee ?? ''));
      // A frame with a question mark is a leftover on the stack, and says nothing about the next.
      if (!isExact) this.callee = line[index - 2] === '?' ? '' : where.symbol;
      // The kernel names every module, so what it prints without one is in vmlinux.
      return { ...where, module: where.module ?? 'vmlinux', column: index, inProgram: false };
    });
    const parts = frames.length > 0 ? undefined : TOOL_FRAME.exec(line)?.groups;
    if (parts === undefined) return frames;
    const isWholeSample = !/^\s*(?:[0-9a-f]+ )?$/.test(line.slice(0, line.lastIndexOf(parts.query)));
    const where = whereOf(parts.query, parts, isCaller && !isWholeSample);
    const image = parts.file === undefined ? null : imageOfFile(parts.file);
    this.callee = isWholeSample ? null : where.symbol;
    const column = line.lastIndexOf(parts.query);
    return [{ ...where, module: where.module ?? image?.module ?? null, column, inProgram: image?.isProgram ?? null }];
  }
}

/** The release in the heading of an oops or a warning. */
export function releaseIn(line: string): string | null {
  return /(?:Not tainted|Tainted: [A-Z ]{1,40}) (\d+\.\d+\S*) #/.exec(line)?.[1] ?? null;
}
