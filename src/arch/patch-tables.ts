// The tables in which a kernel lists the code that it patches, or that may fault or trap.

export interface TableLayout {
  readonly size: number;
  /** By member. */
  readonly offsets: Readonly<Record<string, number>>;
}

export interface PatchTable<Member extends string = string> {
  /** A module keeps each table as a section. vmlinux merges most into larger ones, and marks them by symbols. */
  readonly section: string;
  readonly symbols: readonly [start: string, end: string];
  /** The struct of its records; null if each is only an address. */
  readonly type: string | null;
  /** Those that are read, with their sizes. The first is the address of the code: self-relative unless it has 8 bytes. */
  readonly members: Readonly<Record<Member, number>>;
  /** What the struct calls them, where that differs. */
  readonly names?: Readonly<Record<string, string>>;
  /** The layouts of released kernels, for an image whose types leave the struct out. */
  readonly known: readonly TableLayout[];
}

/** The members of each table that are read. */
export interface PatchMembers {
  jumpLabels: 'code' | 'target';
  staticCalls: 'addr';
  retpolines: 'site';
  exceptions: 'insn' | 'fixup';
  bugs: 'bug_addr_disp' | 'flags';
  paravirtualCalls: 'instr' | 'len';
  alternatives: 'instr_offset' | 'repl_offset' | 'instrlen' | 'replacementlen';
}

export type PatchTableName = keyof PatchMembers;
/** Those that an architecture has. */
export type PatchTables = { readonly [Name in PatchTableName]?: PatchTable<PatchMembers[Name]> };

export const COMMON_PATCH_TABLES = {
  jumpLabels: {
    section: '__jump_table',
    symbols: ['__start___jump_table', '__stop___jump_table'],
    type: 'jump_entry',
    members: { code: 4, target: 4 },
    known: [{ size: 16, offsets: { code: 0, target: 4 } }],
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
} as const satisfies PatchTables;

export const BUGFLAG_WARNING = 1;
