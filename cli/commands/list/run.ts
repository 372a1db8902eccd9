// `inlinetrace list`: selects, and prints the selection in the form that was asked for.

import type { SiteTiming } from '../../../src/counts/observations';
import { choose } from '../../../src/run/choose';
import type { Selection } from '../../../src/select/selection';
import type { Note, Site } from '../../../src/sites/model';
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

/** A function at a time: the JSON of a whole kernel is longer than a string can be. */
async function printJson(selection: Selection, timingOf?: (site: Site) => SiteTiming | null): Promise<void> {
  const { buildListing } = await import('../../../src/counts/listing');
  const { jsonDocument } = await import('../../../src/report/json');
  const plain = buildListing(selection);
  const { functions, ...heading } = timingOf
    ? (await import('../../../src/counts/latency')).withTimings(plain, selection, timingOf)
    : plain;
  let before = `${jsonDocument(heading).replace(/\n}\n$/, '')},\n  "functions": [\n`;
  for (const listed of functions) {
    process.stdout.write(before + jsonDocument(listed).trimEnd().replace(/^/gm, '    '));
    before = ',\n';
  }
  process.stdout.write('\n  ]\n}\n');
}

export async function runList(patterns: readonly string[], flags: ListFlags): Promise<void> {
  const { images, selection } = await choose({ ...flags, ...queryOf(patterns, flags) }, { onProgress });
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
    await printJson(selection, timingOf);
  } else {
    const { listText } = await import('../../../src/report/list-text');
    for (const paragraph of listText(selection, flags.verbose ?? false, timingOf)) process.stdout.write(paragraph);
  }
}
