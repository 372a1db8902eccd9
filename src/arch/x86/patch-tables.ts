// The tables in which an x86-64 kernel lists the code that it patches, or that may fault or trap.

import { COMMON_PATCH_TABLES, type PatchTables } from '../patch-tables';

export const X86_PATCH_TABLES: PatchTables = {
  ...COMMON_PATCH_TABLES,
  staticCalls: {
    section: '.static_call_sites',
    symbols: ['__start_static_call_sites', '__stop_static_call_sites'],
    type: 'static_call_site',
    members: { addr: 4 },
    known: [{ size: 8, offsets: { addr: 0 } }],
  },
  retpolines: {
    section: '.retpoline_sites',
    symbols: ['__retpoline_sites', '__retpoline_sites_end'],
    type: null,
    members: { site: 4 },
    known: [{ size: 4, offsets: { site: 0 } }],
  },
  /** Until Linux 6.8 made them alternatives. */
  paravirtualCalls: {
    section: '.parainstructions',
    symbols: ['__parainstructions', '__parainstructions_end'],
    type: 'paravirt_patch_site',
    members: { instr: 8, len: 1 },
    known: [{ size: 16, offsets: { instr: 0, len: 9 } }],
  },
  alternatives: {
    section: '.altinstructions',
    symbols: ['__alt_instructions', '__alt_instructions_end'],
    type: 'alt_instr',
    members: { instr_offset: 4, repl_offset: 4, instrlen: 1, replacementlen: 1 },
    // From Linux 6.3, from 5.13, and before.
    known: [
      { size: 14, offsets: { instr_offset: 0, repl_offset: 4, instrlen: 12, replacementlen: 13 } },
      { size: 12, offsets: { instr_offset: 0, repl_offset: 4, instrlen: 10, replacementlen: 11 } },
      { size: 13, offsets: { instr_offset: 0, repl_offset: 4, instrlen: 10, replacementlen: 11 } },
    ],
  },
};
