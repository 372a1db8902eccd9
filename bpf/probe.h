// The layouts that the BPF program shares with the loader. src/trace/layout.ts mirrors them, and a test compares the two.

#pragma once

#include <linux/types.h>

// A kprobe finds its route within this many places of where its address hashes to.
#define ROUTE_WINDOW 32
#define ROUTE_MULTIPLIER 0x9e3779b1u
#define COMM_BYTES 16
#define PEEK_BYTES 256
// Stands for the cookie where the kernel has none: each attachment gets a copy of the program, with its cookie here.
#define COOKIE_PLACEHOLDER 0x3f65696b6f6f633f

// Leads the kprobe at `address` to its slot, but only in one batch: a store to `batch` hands the slot to another.
struct route {
  __u64 address;
  __u32 batch;
  __u32 slot;
};

struct slot {
  __u32 counting;
  // Of the uprobe link whose hits count here.
  __u32 generation;
  // Counted hits that came with interrupts off, where cpu-clock takes no samples. Kept only in a run that samples.
  __u64 masked_hits;
};

// One for each CPU and slot. A skipped hit (filtered out, or outside the run) is in no result, but costs as much.
struct counter {
  __u64 counted;
  __u64 skipped;
};

struct control {
  // The one flag that starts and stops every count.
  __u64 running;
  // Kprobe hits at an address that has no route at all.
  __u64 strays;
  // Descendants of the command for which the set of tasks had no room.
  __u64 untracked_tasks;
  // The process whose next exec starts the set of tasks; 0 once it has.
  __u64 launcher;
  // The time that a sample of observed hits spent in observe_hit().
  __u64 observed_samples;
  __u64 observed_nanoseconds;
  __u8 peeked[PEEK_BYTES];
};

enum feature {
  FILTER_PID = 1,
  FILTER_TID = 2,
  FILTER_CPU = 4,
  FILTER_COMM = 8,
  FILTER_CGROUP = 16,
  FILTER_TASKS = 32,
};

// An inode of 0 stands for the initial namespace, in which every task has an ID.
struct pid_namespace {
  __u64 device;
  __u64 inode;
};

// Fixed before loading, so that the verifier drops the code of every feature that is off.
struct settings {
  __u32 features;
  __u32 slot_capacity;
  __u32 pid;
  __u32 tid;
  __u64 comm[COMM_BYTES / 8];
  struct pid_namespace target_namespace;
  struct pid_namespace own_namespace;
};
