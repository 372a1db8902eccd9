// `inlinetrace list`: selects, and prints the selection in the form that was asked for.

import type { Note } from '../src/sites/model';
import { tell } from './program';
import { type SelectionFlags, selectFromFlags } from './selection-flags';

export interface ListFlags extends SelectionFlags {
  readonly verbose?: boolean;
  readonly json?: boolean;
  readonly emit?: 'bpftrace' | 'kprobe-events';
}

function tellNotes(notes: readonly Note[]): void {
  for (const note of notes) tell('inlinetrace', note.text);
}

export async function runList(patterns: readonly string[], flags: ListFlags): Promise<void> {
  const { images, selection } = await selectFromFlags(patterns, flags);
  tellNotes(selection.notes);
  if (flags.emit !== undefined) {
    const { emitProbes } = await import('../src/expr/emit/index');
    const { text, notes } = emitProbes(flags.emit, selection, (name) => images.fileOf?.(name) ?? null);
    tellNotes(notes);
    process.stdout.write(text);
  } else if (flags.json) {
    const { buildListing } = await import('../src/report/build');
    const { jsonDocument } = await import('../src/report/json');
    process.stdout.write(jsonDocument(buildListing(selection)));
  } else {
    const { listText } = await import('../src/report/list-text');
    for (const paragraph of listText(selection, flags.verbose ?? false)) process.stdout.write(paragraph);
  }
}
