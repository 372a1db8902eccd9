// The sampler: adds up the stacks that a perf event interrupts. It is an object of its own, so that a run that only
// counts neither loads it nor allocates its tables.
//
// The tables are arrays that the loader reads through mmap, because the kernel drops both samples and kprobe hits on a
// CPU that is inside a map system call. Samples do not nest, so a CPU's table needs no lock.

#include <asm/ptrace.h>
#include <linux/bpf_perf_event.h>

#include "filters.h"
#include "sample.h"
#include "user-stack.h"

#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ull

const volatile struct sample_settings sampling = {};

SHARED_ARRAY(it_sample_cpus, struct sample_cpu);
SHARED_ARRAY(it_samples, struct sample_table);

// Keeps the compiler from dropping or reshaping a bound that the verifier has to see.
#define opaque(value) asm volatile("" : "+r"(value))

// A tick is missed when interrupts stay off or the hypervisor withholds the CPU for a whole period, when perf throttles
// the event, and when it comes inside another BPF program.
static __always_inline __u64 missed_ticks(struct bpf_perf_event_data *context, struct sample_cpu *cpu) {
  struct bpf_perf_event_value event = {};
  if (!sampling.is_clock) bpf_perf_prog_read_value(context, &event, sizeof(event));
  __u64 now = sampling.is_clock ? bpf_ktime_get_ns() : event.counter;
  // No tick comes early, so the earliest one shows the phase best.
  __u64 due = cpu->due == 0 || now < cpu->due ? now : cpu->due;
  __u64 missed = (now - due) / sampling.period;
  cpu->due = due + (missed + 1) * sampling.period;
  return missed;
}

static __always_inline __u64 take_addresses(void *context, __u64 *into, __u64 flags) {
  long bytes = flags ? bpf_get_stack(context, into, SAMPLE_DEPTH * 8, flags) : kernel_stack(context, into, SAMPLE_DEPTH * 8);
  __u64 depth = (__u64)bytes / 8;
  opaque(depth);
  return depth <= SAMPLE_DEPTH ? depth : 0;
}

// Read from memory for each loop, so that the verifier carries no length from one loop into the next.
static __always_inline __u64 length_of(const volatile struct sample_stack *stack) {
  return SAMPLE_HEAD_WORDS + (stack->kernel_depth & SAMPLE_DEPTH) + (stack->user_depth & SAMPLE_DEPTH);
}

static __always_inline __u32 bucket_of(const __u64 *words) {
  __u64 hash = 0;
  __u64 length = length_of((void *)words);
#pragma nounroll
  for (__u64 index = SAMPLE_KEY_WORD; index < length; index++) hash = (hash ^ hash >> 32 ^ words[index]) * HASH_MULTIPLIER;
  return (hash >> 40) % SAMPLE_BUCKETS;
}

static __always_inline bool are_equal(const __u64 *words, const __u64 *other) {
  __u64 difference = 0;
  __u64 length = length_of((void *)words);
#pragma nounroll
  for (__u64 index = SAMPLE_KEY_WORD; index < length; index++) difference |= words[index] ^ other[index];
  return difference == 0;
}

static __always_inline void tally(struct bpf_perf_event_data *context, struct sample_table *table, __u64 missed) {
  __u64 used = table->used;
  opaque(used);
  if (used > SAMPLE_WORDS) return;
  __u64 *words = &table->words[used];
  struct sample_stack *stack = (void *)words;
  __u64 kernel_depth = take_addresses(context, words + SAMPLE_HEAD_WORDS, 0);
  __u32 pid = current_ids(&settings.own_namespace) >> 32;
  __u64 *user = words + SAMPLE_HEAD_WORDS + kernel_depth;
  __u64 user_depth = pid == sampling.unwalked_pid ? 0 : take_addresses(context, user, BPF_F_USER_STACK);
  stack->kernel_depth = kernel_depth;
  stack->user_depth = user_depth;
  stack->pid = pid;
  stack->is_idle_task = bpf_get_current_pid_tgid() == 0;
  stack->comm[0] = stack->comm[1] = 0;
  bpf_get_current_comm(stack->comm, sizeof(stack->comm));
  __u64 pointer = RETURN_PLACE(&context->regs);
  opaque(pointer);
  stack->stack_top = user_depth > 0 ? user_stack_top(kernel_depth > 0 ? saved_return_place() : pointer) : 0;

  __u32 *bucket = &table->buckets[bucket_of(words)];
  __u64 known = (__u64)*bucket - 1;
  opaque(known);
  if (known <= SAMPLE_WORDS && are_equal(words, &table->words[known])) {
    stack = (void *)&table->words[known];
    stack->samples++;
    stack->missed += missed;
    return;
  }
  if (used + length_of(stack) > SAMPLE_WORDS) {
    table->untallied++;
    table->missed += missed;
    return;
  }
  // A stack that loses its bucket is entered again when it next comes, and the loader adds the two up.
  stack->samples = 1;
  stack->missed = missed;
  stack->first_seen = bpf_ktime_get_ns();
  *bucket = used + 1;
  table->used = used + length_of(stack);
}

// The cookie is the CPU's place among those that are sampled. Returning 0 tells perf to record nothing.
SEC("perf_event")
int it_sample(struct bpf_perf_event_data *context) {
  __u32 place = bpf_get_attach_cookie(context);
  struct control *control = element(&it_control, 0);
  struct sample_cpu *cpu = element(&it_sample_cpus, place);
  if (!control || !cpu) return 0;
  __u64 missed = missed_ticks(context, cpu);
  if (!control->running || !passes_filters(bpf_get_smp_processor_id())) return 0;

  // The loader changes the side and then looks at the sequence, so one of the two sees what the other has done.
  __sync_fetch_and_add(&cpu->sequence, 1);
  struct sample_table *table = element(&it_samples, place * 2 + *(volatile __u32 *)&cpu->side);
  if (table) tally(context, table, missed);
  __sync_fetch_and_add(&cpu->sequence, 1);
  return 0;
}
