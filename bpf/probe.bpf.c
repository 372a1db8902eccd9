// The probe program: a thin entry for each mechanism finds the slot, and one shared body filters and counts.
//
// It uses no CO-RE and no kernel type, so libbpf never parses the kernel's BTF, which may be newer than libbpf.
// Plain counting touches only arrays, whose lookups the verifier inlines and which the loader reads and writes
// through mmap: the kernel drops the hits on a CPU that is inside a map system call.

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "filters.h"
#include "probe.h"
#include "registers.h"

// One observed hit in this many is timed, for the overhead estimate.
#define TIMING_PERIOD 64

const volatile __u32 route_shift = 0;
const volatile bool counts_masked_hits = false;
const volatile bool has_cookies = true;
const volatile bool never = false;

SHARED_ARRAY(it_routes, struct route);
SHARED_ARRAY(it_slots, struct slot);
SHARED_ARRAY(it_counters, struct counter);
SHARED_ARRAY(it_execs, __u64);

// observe.bpf.c builds this file a second time, so that plain counting pays nothing for it, not even when loading.
#ifdef OBSERVE
#include "observe.h"
#endif

// The kernel runs one kprobe or perf program at a time on a CPU, but a uprobe's can be preempted by another.
static __always_inline void increment(__u64 *count, bool preemptible) {
  if (preemptible) __sync_fetch_and_add(count, 1);
  else ++*count;
}

static __always_inline void hit(cpu_registers *context, __u32 slot, __u64 address, bool user) {
  __u32 cpu = bpf_get_smp_processor_id();
  struct control *control = element(&it_control, 0);
  struct slot *state = element(&it_slots, slot);
  struct counter *counter = element(&it_counters, cpu * settings.slot_capacity + slot);
  if (!control || !state || !counter) return;

  bool counted = control->running && state->counting && passes_filters(cpu);
  increment(counted ? &counter->counted : &counter->skipped, user);
  if (counts_masked_hits && counted && MASKS_INTERRUPTS(context)) __sync_fetch_and_add(&state->masked_hits, 1);

#ifdef OBSERVE
  if (!counted && !(observe_call_bytes && control->running)) return;
  __u64 began = counted && counter->counted % TIMING_PERIOD == 0 ? bpf_ktime_get_ns() : 0;
  observe_hit(context, context, slot, address, user, counted);
  if (began == 0) return;
  __sync_fetch_and_add(&control->observed_nanoseconds, bpf_ktime_get_ns() - began);
  __sync_fetch_and_add(&control->observed_samples, 1);
#endif
}

// A free place does not end the search, so routes can be removed without tombstones.
static __always_inline struct route *find_route(__u64 address, __u32 batch) {
  __u32 home = ((__u32)address * ROUTE_MULTIPLIER) >> route_shift;
  bool known = false;
#pragma nounroll
  for (__u32 step = 0; step < ROUTE_WINDOW; step++) {
    struct route *route = element(&it_routes, home + step);
    if (!route || route->address != address) continue;
    if (route->batch == batch) return route;
    known = true;
  }
  struct control *control = element(&it_control, 0);
  if (control && !known) __sync_fetch_and_add(&control->strays, 1);
  return NULL;
}

// The verifier never reaches the call on a kernel that lacks the helper.
static __always_inline __u64 cookie_of(void *context) {
  if (has_cookies) return bpf_get_attach_cookie(context);
  __u64 cookie = COOKIE_PLACEHOLDER;
  // Or the compiler would work with its halves.
  asm volatile("" : "+r"(cookie));
  return cookie;
}

// Every entry returns 0, which tells perf to record no sample.

// The cookie is the batch. All of a batch's points share one event, so only the address tells them apart.
SEC("kprobe")
int it_kprobe(cpu_registers *context) {
  __u64 address = KPROBE_ADDRESS(context);
  struct route *route = find_route(address, cookie_of(context));
  if (route) hit(context, route->slot, address, false);
  return 0;
}

// The cookie is the slot. A perf event's context begins with the registers.
SEC("perf_event")
int it_breakpoint(cpu_registers *context) {
  hit(context, cookie_of(context), PROGRAM_COUNTER(context), false);
  return 0;
}

// From Linux 6.13 a program's stack is kept for each CPU, although a uprobe's can be preempted by another that then
// overwrites it. The kernel leaves that out if it sees a tail call, which it looks for before it drops dead code.
static __always_inline void keep_task_stack(void *context) {
  if (never) bpf_tail_call(context, NULL, 0);
}

// The cookie has the slot in its low half and the link's generation in its high one. The kernel takes long to remove a
// link, and one that its slot no longer names must not count.
static __always_inline int uprobe_hit(cpu_registers *context) {
  keep_task_stack(context);
  __u64 cookie = cookie_of(context);
  struct slot *state = element(&it_slots, cookie);
  if (state && state->generation == cookie >> 32) hit(context, cookie, PROGRAM_COUNTER(context), true);
  return 0;
}

SEC("uprobe")
int it_uprobe(cpu_registers *context) {
  return uprobe_hit(context);
}

// The same again, because a program's attach type is fixed when it is loaded.
SEC("uprobe")
int it_uprobe_multi(cpu_registers *context) {
  return uprobe_hit(context);
}

static __always_inline void add_task(__u64 task) {
  __u8 present = 1;
  if (bpf_map_update_elem(&it_tasks, &task, &present, BPF_ANY) == 0) return;
  struct control *control = element(&it_control, 0);
  if (control) __sync_fetch_and_add(&control->untracked_tasks, 1);
}

SEC("raw_tp/sched_process_exec")
int it_task_exec(struct bpf_raw_tracepoint_args *context) {
  struct control *control = element(&it_control, 0);
  if (!control || control->launcher == 0) return 0;
  if (current_ids(&settings.own_namespace) >> 32 != control->launcher) return 0;
  control->launcher = 0;
  add_task(context->args[0]);
  return 0;
}

// Counts the execs in which another thread takes the place of the first one of the process that is traced.
SEC("raw_tp/sched_process_exec")
int it_thread_exec(struct bpf_raw_tracepoint_args *context) {
  __u32 former_id = context->args[1];
  __u32 process = current_ids(&settings.target_namespace) >> 32;
  bool traced = process != 0 && (process == settings.pid || process == settings.tid);
  __u64 *count = element(&it_execs, 0);
  if (count && traced && former_id != (__u32)bpf_get_current_pid_tgid()) __sync_fetch_and_add(count, 1);
  return 0;
}

static __always_inline int follow_fork(struct bpf_raw_tracepoint_args *context) {
  __u64 parent = context->args[0];
  __u64 child = context->args[1];
  bool has_parent = bpf_map_lookup_elem(&it_tasks, &parent);
  bool has_child = bpf_map_lookup_elem(&it_tasks, &child);
  if (has_parent && !has_child) add_task(child);
  // In case the removal of an earlier task at this address was missed.
  else if (has_child && !has_parent) bpf_map_delete_elem(&it_tasks, &child);
  return 0;
}

// On Linux 7.3 a task can be preempted inside a tracepoint's program, which the kernel then skips for others on that CPU.
// So three take turns at each fork. The later ones seldom find work, and so are seldom preempted.
#define FORK_PROGRAM(name)                                                                                             \
  SEC("raw_tp/sched_process_fork")                                                                                     \
  int name(struct bpf_raw_tracepoint_args *context) {                                                                  \
    return follow_fork(context);                                                                                       \
  }

FORK_PROGRAM(it_task_fork)
FORK_PROGRAM(it_task_fork2)
FORK_PROGRAM(it_task_fork3)

// Not sched_process_exit, which fires before the task has closed its files.
SEC("raw_tp/sched_process_free")
int it_task_free(struct bpf_raw_tracepoint_args *context) {
  __u64 task = context->args[0];
  if (bpf_map_lookup_elem(&it_tasks, &task)) bpf_map_delete_elem(&it_tasks, &task);
  return 0;
}

// Never attached: the loader runs it to see the instruction at a probe's address, which the metadata does not hold.
SEC("raw_tp")
int it_peek(struct bpf_raw_tracepoint_args *context) {
  struct control *control = element(&it_control, 0);
  return control && bpf_probe_read_kernel(control->peeked, PEEK_BYTES, (void *)context->args[0]) == 0;
}
