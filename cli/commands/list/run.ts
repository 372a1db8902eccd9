// `inlinetrace list`: selects, and prints the selection in the form that was asked for.

import { choose } from '../../../src/run/choose';
import type { Note } from '../../../src/sites/model';
import { tell } from '../../shared/program';
import { onProgress } from '../../shared/progress-bar';
import { queryOf, type SelectionFlags } from '../../shared/selection-flags';

export interface ListFlags extends SelectionFlags {
  readonly verbose?: boolean;
  readonly json?: boolean;
  readonly pid?: number;
  readonly emit?: 'bpftrace' | 'kprobe-events';
}

function tellNotes(notes: readonly Note[]): void {
  for (const note of notes) tell('inlinetrace', note.text);
}

/** A slow reader holds the writing back, or the whole of it would pile up in memory. */
async function print(pieces: Iterable<string | Uint8Array>): Promise<void> {
  for (const piece of pieces) await new Promise((resolve) => process.stdout.write(piece, resolve));
}

export async function runList(patterns: readonly string[], flags: ListFlags): Promise<void> {
  const context = { onProgress, streamed: flags.emit === undefined };
  const { images, selection } = await choose({ ...flags, ...queryOf(patterns, flags) }, context);
  tellNotes(selection.notes);
  const timingOf = flags.verbose ? (await import('../../../src/run/timing')).timingFinder(images) : undefined;
  if (flags.emit !== undefined) {
    const { emitProbes } = await import('../../../src/expr/emit/index');
    const { text, notes } = emitProbes(
      flags.emit,
      selection,
      (name) => images.fileOf?.(name) ?? null,
      (name) => images.searched(name),
    );
    tellNotes(notes);
    process.stdout.write(text);
  } else if (flags.json) {
    const { listJson } = await import('../../../src/report/list-json');
    await print(listJson(selection, timingOf));
  } else {
    const { listText } = await import('../../../src/report/list-text');
    await print(listText(selection, flags.verbose ?? false, timingOf));
  }
}
