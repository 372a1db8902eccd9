// Where the code that a kernel runs differs from the code in its file, or flows in ways that no jump shows.
//
// A jump to x86's return thunk needs no entry here: it stays a jump or becomes `ret`, and both may be probed.

import { Flow } from '../../src/arch/instruction-set';
import { instructionSetOf } from '../../src/arch/instruction-sets';
import { BUGFLAG_WARNING } from '../../src/arch/patch-tables';
import type { CodeImage } from '../image/code-image';
import { NO_ADDRESS } from '../scan/scope';
import type { KernelLayouts } from './kernel-layouts';

export const enum PatchKind {
  /** A nop or a jump to `target`, as its key says. */
  JumpLabel,
  StaticCall,
  /** A call or jump to a retpoline thunk, which takes one of several forms at boot. */
  Retpoline,
  /** A trap that carries on with the next instruction. From Linux 6.19, also whatever precedes a WARN's static call. */
  Warning,
  Bug,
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

/** In address order. */
export function readPatches(image: CodeImage, layouts: KernelLayouts): Patch[] {
  const patches: Patch[] = [];
  const add = (address: number, kind: PatchKind, target = NO_ADDRESS, length = 0): void => {
    patches.push({ address, kind, target, length });
  };
  layouts.read('jumpLabels', (table, { code, target }) =>
    add(table.relativeAt(code), PatchKind.JumpLabel, table.relativeAt(target)),
  );
  layouts.read('staticCalls', (table, { addr }) => add(table.relativeAt(addr), PatchKind.StaticCall));
  layouts.read('retpolines', (table, { site }) => add(table.relativeAt(site), PatchKind.Retpoline));
  layouts.read('exceptions', (table, { insn, fixup }) =>
    add(table.relativeAt(insn), PatchKind.Fixup, table.relativeAt(fixup)),
  );
  layouts.read('bugs', (table, { bug_addr_disp, flags }) =>
    add(table.relativeAt(bug_addr_disp), table.bytes[flags] & BUGFLAG_WARNING ? PatchKind.Warning : PatchKind.Bug),
  );
  layouts.read('paravirtualCalls', (table, { instr, len }) =>
    add(table.pointerAt(instr), PatchKind.Alternative, NO_ADDRESS, table.bytes[len]),
  );

  const decoder = instructionSetOf(image.architecture).newDecoder();
  layouts.read('alternatives', (table, row) => {
    const address = table.relativeAt(row.instr_offset);
    const length = table.bytes[row.instrlen];
    const replacement = table.relativeAt(row.repl_offset);
    const code = image.read(replacement, table.bytes[row.replacementlen]) ?? new Uint8Array(0);
    add(address, PatchKind.Alternative, NO_ADDRESS, length);
    for (let offset = 0; decoder.decode(code, offset, code.length); offset += decoder.length) {
      const end = offset + decoder.length + decoder.distance;
      if ((decoder.flow === Flow.Jump || decoder.flow === Flow.Branch) && (end < 0 || end > code.length)) {
        add(address, PatchKind.Alternative, replacement + end, length);
      }
    }
  });
  return patches.sort((left, right) => left.address - right.address);
}
