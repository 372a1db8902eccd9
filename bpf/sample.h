// The layouts that the sampler shares with the loader. src/trace/sample/tables.ts mirrors them, and a test compares the two.

#pragma once

#include <linux/types.h>

// Of each of the two stacks. It is the default of kernel.perf_event_max_stack.
#define SAMPLE_DEPTH 127
#define SAMPLE_BUCKETS 4096
#define SAMPLE_WORDS 65536

// One distinct stack. The kernel's addresses follow it, innermost first, and then the program's.
struct sample_stack {
  __u32 samples;
  // Ticks that fell due just before these samples, and never came.
  __u32 missed;
  // CLOCK_MONOTONIC at the first sample, which tells what the process had mapped.
  __u64 first_seen;
  // From here on it is the key.
  __u32 pid;
  __u8 kernel_depth;
  __u8 user_depth;
  __u16 is_idle_task;
  __u64 comm[2];
  // The word at the program's stack pointer: the return address of a function that has made no frame.
  __u64 stack_top;
};

#define SAMPLE_KEY_WORD 2
#define SAMPLE_HEAD_WORDS (sizeof(struct sample_stack) / 8)
#define SAMPLE_MOST_WORDS (SAMPLE_HEAD_WORDS + 2 * SAMPLE_DEPTH)

// Each CPU has two. It adds to one, while the loader reads and empties the other.
struct sample_table {
  __u32 used;
  // Samples for whose stack there was no room.
  __u32 untallied;
  // Ticks missed before those.
  __u64 missed;
  // By hash: where the latest stack with that hash begins, plus 1.
  __u32 buckets[SAMPLE_BUCKETS];
  // A sample is put together after the last stack, also when it cannot stay there.
  __u64 words[SAMPLE_WORDS + SAMPLE_MOST_WORDS];
};

// A cache line for each CPU.
struct sample_cpu {
  // Which table is being added to.
  __u32 side;
  // Odd while a sample is being taken.
  __u32 sequence;
  // When the next tick falls due, by the event's own measure.
  __u64 due;
  __u64 padding[6];
};

struct sample_settings {
  __u64 period;
  // Whether the period is in nanoseconds, and not in what the event counts.
  __u32 is_clock;
  // The loader. Its stacks are deep and all differ, so reading them would make ever more of them.
  __u32 unwalked_pid;
};
