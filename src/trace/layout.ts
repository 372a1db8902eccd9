// The layouts of bpf/probe.h, as byte offsets and sizes.

export const ROUTE_WINDOW = 32;
export const ROUTE_MULTIPLIER = 0x9e3779b1;
export const COMM_BYTES = 16;
export const PEEK_BYTES = 256;
export const COOKIE_PLACEHOLDER = 0x3f65696b6f6f633fn;

export const FEATURES = {
  FILTER_PID: 1,
  FILTER_TID: 2,
  FILTER_CPU: 4,
  FILTER_COMM: 8,
  FILTER_CGROUP: 16,
  FILTER_TASKS: 32,
} as const;

export const ROUTE = { address: 0, batch: 8, slot: 12, size: 16 } as const;
export const SLOT = { counting: 0, generation: 4, masked_hits: 8, size: 16 } as const;
export const COUNTER = { counted: 0, skipped: 8, size: 16 } as const;

export const CONTROL = {
  running: 0,
  strays: 8,
  untracked_tasks: 16,
  launcher: 24,
  observed_samples: 32,
  observed_nanoseconds: 40,
  peeked: 48,
  size: 48 + PEEK_BYTES,
} as const;

export const SETTINGS = {
  features: 0,
  slot_capacity: 4,
  pid: 8,
  tid: 12,
  comm: 16,
  target_namespace: 32,
  own_namespace: 48,
  size: 64,
} as const;
