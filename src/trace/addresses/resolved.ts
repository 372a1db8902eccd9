// What is known of one address of running code, and how a stack shows it.

import { InlinetraceError } from '../../base/error';
import { someOf } from '../../base/text';
import type { StackFrame } from '../../counts/observations';
import { companionOf, missingCompanionText } from '../../sites/companion';
import type { Frame, ImageMetadata, Note } from '../../sites/model';
import { type CodePlace, framesOfRow } from '../../sites/ranges';
import { RANGES } from '../../sites/ranges-file/reader';

export interface ResolvedCode {
  /** The module, or the program's or library's file; null in vmlinux and where nothing is known. */
  readonly module: string | null;
  readonly symbol: string | null;
  /** Into the symbol; without one, into the file. Null where that would show where something was loaded. */
  readonly offset: number | null;
  /** The metadata that `frames` come from. */
  readonly image: ImageMetadata | null;
  /** Innermost first. Empty without a `.ranges`, and in code that DWARF gives no function. */
  readonly frames: readonly Frame[];
  /** The address's own file and line, which assembly has too. */
  readonly position?: Pick<Frame, 'file' | 'line'> | null;
}

export const UNKNOWN_CODE: ResolvedCode = { module: null, symbol: null, offset: null, image: null, frames: [] };

/** Looks up places in the images' `.ranges`. An image without a usable one costs only detail, and is remembered. */
export class RangeLookup {
  private readonly lacking = new Set<ImageMetadata>();
  private readonly failures = new Map<ImageMetadata, string>();

  /** Null if the image has no symbol there, or no ranges. */
  resolve(image: ImageMetadata, place: CodePlace): ResolvedCode | null {
    if (this.failures.has(image)) return null;
    try {
      const ranges = companionOf(image, RANGES);
      if (ranges === null) this.lacking.add(image);
      const { host = null, row = null } = ranges?.locate(place) ?? {};
      if (host === null) return null;
      const module = image.info.kind === 'kernel' ? null : image.info.name;
      const frames = row === null ? [] : framesOfRow(row);
      return {
        module,
        symbol: host.symbol,
        offset: Number(place.address - host.address),
        image,
        frames,
        position: row,
      };
    } catch (error) {
      if (!(error instanceof InlinetraceError)) throw error;
      this.failures.set(image, error.message);
      return null;
    }
  }

  /** About the lookups so far. */
  notes(): Note[] {
    const [first, ...others] = this.lacking;
    const also = others.length === 0 ? '' : ` The same holds for ${someOf(others.map(({ info }) => info.name))}.`;
    const missing = first && missingCompanionText(first, 'ranges', 'Naming the inlined functions at an address') + also;
    return [missing ?? [], ...this.failures.values()].flat().map((text) => ({ code: 'no-ranges', text }));
  }
}

/** Innermost first. `isReturn` says that the address before a return address was resolved: the offset shown is the latter's. */
export function stackFramesOf(
  { module, symbol, offset, image, frames, position }: ResolvedCode,
  isReturn: boolean,
): StackFrame[] {
  const stack = frames.map(
    ({ function: { name }, file, line }): StackFrame => ({ name, module, offset: null, file, line }),
  );
  const body = stack.pop();
  // A program's symbols may be mangled.
  const name = (image?.info.kind === 'program' ? body?.name : null) ?? symbol ?? '[unknown]';
  const shown = offset === null ? null : offset + Number(isReturn);
  const { file = null, line = null } = body ?? position ?? {};
  return [...stack, { name, module, offset: shown, file, line }];
}
