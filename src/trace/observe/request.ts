// What to observe hit by hit, beyond counting.

export const DEFAULT_MAX_GROUPS = 10_240;
export const MOST_GROUPS = 1 << 20;

export interface ObserveRequest {
  /** Expressions to group the hits by; each string may be a list with commas. */
  readonly by?: readonly string[];
  /** An integer expression, for a log2 histogram. */
  readonly hist?: string;
  /** Only hits for which this is true are counted. */
  readonly where?: string;
  /** Times each call from its entry to its exit. */
  readonly latency?: boolean;
  readonly events?: boolean;
  /** The run ends after this many events. */
  readonly maxEvents?: number;
  /** Kernel stacks. */
  readonly stacks?: boolean;
  /** Programs' stacks, by their frame pointers. */
  readonly userStacks?: boolean;
  /** Room in the kernel for different (site, values, bucket, stack) combinations. */
  readonly maxGroups?: number;
}
