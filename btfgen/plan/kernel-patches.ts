// Where the code that an x86-64 kernel runs differs from the code in its file, or flows in ways that no jump shows.
//
// A jump to the return thunk needs no entry here: it stays a jump or becomes `ret`, and both may be probed.

import { Decoder, Flow } from '../../src/arch/x86/decoder';
import type { CodeImage } from '../image/code-image';
import { NO_ADDRESS } from '../scan/scope';
import { readTable } from './kernel-tables';

export const enum PatchKind {
  /** A nop or a jump to `target`, as its key says. */
  JumpLabel,
  StaticCall,
  /** A call or jump to a retpoline thunk, which takes one of several forms at boot. */
  Retpoline,
  /** A trap that carries on with the next instruction. */
  Warning,
  /** A fault here continues at `target`. */
  Fixup,
  /** `length` bytes that may be replaced at boot. With a `target`, a replacement jumps there. */
  Alternative,
}

export interface Patch {
  readonly address: number;
  readonly kind: PatchKind;
  readonly target: number;
  readonly length: number;
}

const BUGFLAG_WARNING = 1;

function readAlternatives(image: CodeImage, patches: Patch[]): void {
  const table = readTable(image, '.altinstructions', '__alt_instructions', '__alt_instructions_end');
  const size = table.recordSize([14, 12]);
  if (size === undefined) return;
  const decoder = new Decoder();
  for (const at of table.records(size)) {
    const address = table.relativeAt(at);
    const length = table.bytes[at + size - 2];
    const replacement = table.relativeAt(at + 4);
    const code = image.read(replacement, table.bytes[at + size - 1]) ?? new Uint8Array(0);
    patches.push({ address, kind: PatchKind.Alternative, target: NO_ADDRESS, length });
    for (let offset = 0; decoder.decode(code, offset, code.length); offset += decoder.length) {
      const end = offset + decoder.length + decoder.distance;
      if ((decoder.flow === Flow.Jump || decoder.flow === Flow.Branch) && (end < 0 || end > code.length)) {
        patches.push({ address, kind: PatchKind.Alternative, target: replacement + end, length });
      }
    }
  }
}

/** In address order. */
export function readPatches(image: CodeImage): Patch[] {
  const patches: Patch[] = [];
  const add = (address: number, kind: PatchKind, target = NO_ADDRESS, length = 0): void => {
    patches.push({ address, kind, target, length });
  };

  const labels = readTable(image, '__jump_table', '__start___jump_table', '__stop___jump_table');
  for (const at of labels.records(16)) add(labels.relativeAt(at), PatchKind.JumpLabel, labels.relativeAt(at + 4));

  const calls = readTable(image, '.static_call_sites', '__start_static_call_sites', '__stop_static_call_sites');
  for (const at of calls.records(8)) add(calls.relativeAt(at), PatchKind.StaticCall);

  const retpolines = readTable(image, '.retpoline_sites', '__retpoline_sites', '__retpoline_sites_end');
  for (const at of retpolines.records(4)) add(retpolines.relativeAt(at), PatchKind.Retpoline);

  const fixups = readTable(image, '__ex_table', '__start___ex_table', '__stop___ex_table');
  for (const at of fixups.records(12)) add(fixups.relativeAt(at), PatchKind.Fixup, fixups.relativeAt(at + 4));

  // The flags end each record, with or without a file and a line before them.
  const bugs = readTable(image, '__bug_table', '__start___bug_table', '__stop___bug_table');
  const bugSize = bugs.recordSize([12, 8, 6, 16]);
  for (const at of bugSize === undefined ? [] : bugs.records(bugSize)) {
    const flagsAt = bugSize === 8 ? 4 : (bugSize ?? 0) - 2;
    if ((bugs.bytes[at + flagsAt] & BUGFLAG_WARNING) !== 0) add(bugs.relativeAt(at), PatchKind.Warning);
  }

  // Before Linux 6.8, paravirtual calls have a table of their own.
  const paravirtual = readTable(image, '.parainstructions', '__parainstructions', '__parainstructions_end');
  for (let at = 0; at + 10 <= paravirtual.bytes.length; at += 16) {
    add(paravirtual.pointerAt(at), PatchKind.Alternative, NO_ADDRESS, paravirtual.bytes[at + 9]);
  }

  readAlternatives(image, patches);
  return patches.sort((left, right) => left.address - right.address);
}
