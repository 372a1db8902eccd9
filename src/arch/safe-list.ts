// What the lists of safe instructions have in common. Each architecture has its own, in its probeable.ts.

/** Stored with each plan. Raise it when the list loses a kind, so that older plans are no longer trusted. */
export const SAFE_LIST_REVISION = 1;

/** Whether the kernel runs a copy of the instruction as it is, runs a copy that it has changed, or imitates it. */
export type Handling = 'copied' | 'fixed-up' | 'emulated';

export interface Exclusion {
  /** Completes "the instruction is …". */
  readonly what: string;
  /** The commit of Linux that fixed the fault or made the kernel refuse the probe; null if none is known. */
  readonly commit: string | null;
}

export const EXCLUDED_ANYWHERE = {
  // An x86 kernel looks for the fix-up of a protection fault under the address of the probe's copy, and finds none.
  faulting: { what: 'one that is expected to fault (it is in the exception table)', commit: null },
  unlisted: { what: 'not of a kind that is known to be safe to probe', commit: null },
} as const satisfies Record<string, Exclusion>;

export function describeExclusion({ what, commit }: Exclusion): string {
  return commit === null ? what : `${what} (Linux commit ${commit})`;
}
