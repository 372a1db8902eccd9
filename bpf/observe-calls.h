// The calls that are under way: what pairs an exit with its entry.
//
// A call is known by its site's timer, by whose stack it is on, and by the stack pointer at its entry. That tells
// recursion, interrupts and threads apart, and follows a task to another CPU. No return address is touched.

#pragma once

#include <stdbool.h>

#include "observe-layout.h"

// The size of a value of it_obs_calls. With 0, the verifier drops all of this file.
const volatile __u32 observe_call_bytes = 0;
// Set if calls keep nothing, and a tally's key holds only the duration.
const volatile bool observe_only_times = false;

static __always_inline void observe_add(const struct observe_settings *settings, __u64 counter, __u64 amount) {
  __u32 index = bpf_get_smp_processor_id() * settings->counters_per_cpu + counter;
  __u64 *count = bpf_map_lookup_elem(&it_obs_counters, &index);

  if (count) __sync_fetch_and_add(count, amount);
}

// The calls under way in this task, and in the few others that hash alike.
static __always_inline __u64 *observe_calls_of(__u64 task) {
  __u32 index = task * 0x9e3779b97f4a7c15ULL >> (64 - OBSERVE_TASK_BITS);

  return bpf_map_lookup_elem(&it_obs_callers, &index);
}

// A program may move a stack to another of its threads, so there the question cannot be settled by the task.
static __always_inline bool observe_may_be_in_call(bool user) {
  __u64 *calls = user ? 0 : observe_calls_of(bpf_get_current_task());

  return !calls || *calls;
}

static __always_inline struct observe_call_key observe_key_of(__u32 timer, __u64 stack_pointer, bool user) {
  return (struct observe_call_key){
      .stack_owner = user ? bpf_get_current_pid_tgid() >> 32 : bpf_get_current_task(),
      .stack_pointer = stack_pointer,
      .timer = timer,
  };
}

// `call` already holds what the recipe has kept.
static __always_inline void observe_start_call(const struct observe_settings *settings, struct observe_call_key *key,
                                               struct observe_call *call, __u32 counter, __u32 resume) {
  __u64 *calls;

  call->task = bpf_get_current_task();
  call->counter = counter;
  call->resume = resume;
  call->epoch = settings->epoch;
  call->handed_on = 0;
  calls = observe_calls_of(call->task);
  observe_add(settings, counter + CALLS_STARTED, 1);
  call->began = bpf_ktime_get_ns();
  if (calls && bpf_map_update_elem(&it_obs_calls, key, call, BPF_ANY) == 0) __sync_fetch_and_add(calls, 1);
  else observe_add(settings, counter + CALLS_GIVEN_UP, 1);
}

// Returns when the call began, or 0 if another has closed it. Clearing that first makes a failed removal harmless.
static __always_inline __u64 observe_close_call(const struct observe_settings *settings, struct observe_call_key *key,
                                                struct observe_call *call, enum observe_call_counter fate) {
  __u64 began = __sync_lock_test_and_set(&call->began, 0);
  __u64 *calls = observe_calls_of(call->task);

  if (began != 0 && calls) {
    observe_add(settings, call->counter + fate, 1);
    __sync_fetch_and_add(calls, -1);
  }
  bpf_map_delete_elem(&it_obs_calls, key);
  return began;
}

// If probes were changed or skipped meanwhile, an exit may be that of a later call.
static __always_inline bool observe_was_steady(const struct observe_settings *settings, const struct observe_call *call) {
  return call->epoch == (__u32)settings->epoch && !(call->epoch & 1);
}

// If the call has finished, its recipe's second half runs next.
static __always_inline void observe_end_call(const struct observe_settings *settings, struct observe_scratch *scratch,
                                             struct observe_call_key *key, enum observe_ending ending) {
  struct observe_call *call = bpf_map_lookup_elem(&it_obs_calls, key);
  __u64 now, began;
  __u32 resume;

  if (!call) return;
  if (ending == ENDING_HAND_ON || (ending == ENDING_TAKE_OVER && call->handed_on)) {
    call->handed_on = ending == ENDING_HAND_ON;
    return;
  }
  if (ending != ENDING_FINISH || !observe_was_steady(settings, call)) {
    observe_close_call(settings, key, call, CALLS_GIVEN_UP);
    return;
  }
  now = bpf_ktime_get_ns();
  resume = call->resume;
  if (observe_call_bytes > sizeof(*call)) bpf_probe_read_kernel(&scratch->kept, observe_call_bytes, call);
  began = observe_close_call(settings, key, call, CALLS_FINISHED);
  if (began == 0) return;
  // The clock that probes may read can step back a little while the kernel adjusts it.
  scratch->registers[REGISTER_DURATION] = now > began ? now - began : 0;
  scratch->after_call = scratch->next_instruction;
  scratch->next_instruction = resume;
}

struct observe_departure {
  struct observe_settings *settings;
  __u64 task;
};

static long observe_bury_call(void *map, struct observe_call_key *key, struct observe_call *call,
                              struct observe_departure *departure) {
  if (call->task == departure->task) observe_close_call(departure->settings, key, call, CALLS_GIVEN_UP);
  return 0;
}

// The next task often gets both the task_struct and the stack of one that has died inside a call.
SEC("raw_tp/sched_process_free")
int it_obs_task_free(struct bpf_raw_tracepoint_args *context) {
  __u32 zero = 0;
  struct observe_departure departure = {bpf_map_lookup_elem(&it_obs_settings, &zero), context->args[0]};
  __u64 *calls = observe_calls_of(departure.task);

  if (departure.settings && calls && *calls) bpf_for_each_map_elem(&it_obs_calls, observe_bury_call, &departure, 0);
  return 0;
}
