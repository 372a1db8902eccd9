// The tables in which an x86-64 kernel lists the code that it patches, or that may fault or trap.

export interface TableLayout {
  readonly size: number;
  /** By member. */
  readonly offsets: Readonly<Record<string, number>>;
}

export interface PatchTable {
  /** A module keeps each table as a section. vmlinux merges most into larger ones, and marks them by symbols. */
  readonly section: string;
  readonly symbols: readonly [start: string, end: string];
  /** The struct of its records; null if each is only an address. */
  readonly type: string | null;
  /** Those that are read, with their sizes. The first is the address of the code: self-relative unless it has 8 bytes. */
  readonly members: Readonly<Record<string, number>>;
  /** The layouts of released kernels, for an image whose types leave the struct out. */
  readonly known: readonly TableLayout[];
}

export const PATCH_TABLES = {
  jumpLabels: {
    section: '__jump_table',
    symbols: ['__start___jump_table', '__stop___jump_table'],
    type: 'jump_entry',
    members: { code: 4, target: 4 },
    known: [{ size: 16, offsets: { code: 0, target: 4 } }],
  },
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
  exceptions: {
    section: '__ex_table',
    symbols: ['__start___ex_table', '__stop___ex_table'],
    type: 'exception_table_entry',
    members: { insn: 4, fixup: 4 },
    known: [{ size: 12, offsets: { insn: 0, fixup: 4 } }],
  },
  bugs: {
    section: '__bug_table',
    symbols: ['__start___bug_table', '__stop___bug_table'],
    type: 'bug_entry',
    members: { bug_addr_disp: 4, flags: 2 },
    // With and without CONFIG_DEBUG_BUGVERBOSE. Linux 6.19 adds a format to both, and without it has 12 bytes too.
    known: [
      { size: 12, offsets: { bug_addr_disp: 0, flags: 10 } },
      { size: 8, offsets: { bug_addr_disp: 0, flags: 4 } },
      { size: 16, offsets: { bug_addr_disp: 0, flags: 14 } },
    ],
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
} as const satisfies Record<string, PatchTable>;

export type PatchTableName = keyof typeof PATCH_TABLES;

export const BUGFLAG_WARNING = 1;
