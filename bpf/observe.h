// The interpreter behind --by, --hist, --where, --events, --latency and -K. src/expr compiles a recipe for each slot.
//
// All state lives in a map and one bpf_loop() turn runs one instruction, so the verifier sees a single short body
// however long the recipes are. Everything that user space reads or writes is mmapped: a map system call would
// suppress the probes on its CPU while it runs.

#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "observe-calls.h"
#include "observe-layout.h"
#include "registers.h"
#include "user-stack.h"

struct observe_frame {
  void *context;
  struct observe_settings *settings;
  struct observe_scratch *scratch;
  // Set for a program, whose pointers must never lead into the kernel.
  __u64 user;
};

// Keeps the compiler from dropping or reshaping a bound that the verifier has to see.
#define observe_opaque(value) asm volatile("" : "+r"(value))

static __always_inline __u64 observe_masked(__u64 value, __u64 mask) {
  observe_opaque(value);
  return value & mask;
}

static __always_inline int observe_in_kernel(const struct observe_frame *frame, __u64 address) {
  return (__s64)address < 0 && !frame->user;
}

static __always_inline int observe_read(const struct observe_frame *frame, void *to, __u32 size, __u64 address) {
  if (address < OBSERVE_NULL_PAGE) return 0;
  if (observe_in_kernel(frame, address)) return bpf_probe_read_kernel(to, size, (void *)address) == 0;
  return bpf_probe_read_user(to, size, (void *)address) == 0;
}

static __always_inline int observe_read_string(const struct observe_frame *frame, void *to, __u32 size, __u64 address) {
  if (address < OBSERVE_NULL_PAGE) return 0;
  if (observe_in_kernel(frame, address)) return bpf_probe_read_kernel_str(to, size, (void *)address) > 0;
  return bpf_probe_read_user_str(to, size, (void *)address) > 0;
}

// BPF has no memset of a variable length, but a read that is refused clears its whole buffer.
static __always_inline void observe_clear(void *to, __u32 size) {
  bpf_probe_read_kernel(to, size, 0);
}

static __always_inline __u64 observe_with_sign(__u64 value, __u64 sign_from) {
  __u64 sign = (__s64)sign_from >> 63;

  return (value ^ sign) - sign;
}

static __always_inline __u64 observe_magnitude(__u64 value) {
  return observe_with_sign(value, value);
}

static __always_inline __u64 observe_floor_power(__u64 value) {
  value |= value >> 1;
  value |= value >> 2;
  value |= value >> 4;
  value |= value >> 8;
  value |= value >> 16;
  value |= value >> 32;
  return value - (value >> 1);
}

// Returns whether the result is defined.
static __always_inline int observe_calculate(__u8 opcode, __u64 left, __u64 right, __u64 *result) {
  if (opcode >= OP_DIV && opcode <= OP_SIGNED_MOD && right == 0) return 0;
  if (opcode >= OP_SHL && opcode <= OP_SAR && right > 63) return 0;
  switch (opcode) {
    case OP_ADD: *result = left + right; break;
    case OP_SUB: *result = left - right; break;
    case OP_MUL: *result = left * right; break;
    case OP_DIV: *result = left / right; break;
    case OP_MOD: *result = left % right; break;
    case OP_SIGNED_DIV:
      *result = observe_with_sign(observe_magnitude(left) / observe_magnitude(right), left ^ right);
      break;
    case OP_SIGNED_MOD: *result = observe_with_sign(observe_magnitude(left) % observe_magnitude(right), left); break;
    case OP_AND: *result = left & right; break;
    case OP_OR: *result = left | right; break;
    case OP_XOR: *result = left ^ right; break;
    case OP_SHL: *result = left << right; break;
    case OP_SHR: *result = left >> right; break;
    case OP_SAR: *result = (__s64)left >> right; break;
    case OP_EQ: *result = left == right; break;
    case OP_NE: *result = left != right; break;
    case OP_LT: *result = (__s64)left < (__s64)right; break;
    case OP_LE: *result = (__s64)left <= (__s64)right; break;
    case OP_GT: *result = (__s64)left > (__s64)right; break;
    case OP_GE: *result = (__s64)left >= (__s64)right; break;
    case OP_BELOW: *result = left < right; break;
    case OP_ABOVE: *result = left > right; break;
    case OP_SIGN_EXTEND: *result = (__s64)(left << (64 - right)) >> (64 - right); break;
    case OP_FLOOR_POWER:
      *result =
          right ? observe_with_sign(observe_floor_power(observe_magnitude(left)), left) : observe_floor_power(left);
      break;
    default: return 0;
  }
  return 1;
}

static __always_inline __u64 observe_task(__u64 which) {
  switch (which) {
    case TASK_PID: return bpf_get_current_pid_tgid() >> 32;
    case TASK_TID: return (__u32)bpf_get_current_pid_tgid();
    case TASK_CPU: return bpf_get_smp_processor_id();
    case TASK_UID: return (__u32)bpf_get_current_uid_gid();
    case TASK_POINTER: return bpf_get_current_task();
    default: return bpf_ktime_get_ns();
  }
}

// Returns -1 if there is no room. Two CPUs that meet a new key at once each get a group, and the reader merges them.
static __always_inline __s64 observe_group_of(struct observe_settings *settings, struct observe_record *key) {
  __u32 *found = bpf_map_lookup_elem(&it_obs_groups, key);
  __u64 grants, claim, *number;
  __u32 place, group;

  if (found) return *found;
  // Read before claiming: the loader leaves the places of claims that came too early unfilled.
  grants = *(volatile __u64 *)&settings->group_grants;
  if (settings->group_claims >= grants) return -1;
  claim = __sync_fetch_and_add(&settings->group_claims, 1);
  place = claim % settings->group_limit;
  number = bpf_map_lookup_elem(&it_obs_free, &place);
  if (claim >= grants || !number) return -1;
  group = *number;
  // The key is written first, because the reader takes a count above 0 to mean that it is whole.
  key->stamp = (bpf_ktime_get_ns() >> OBSERVE_STAMP_SHIFT) + 1;
  long failure = bpf_map_update_elem(&it_obs_keys, &group, key, BPF_ANY);
  key->stamp = 0;
  if (failure) return -1;
  bpf_map_update_elem(&it_obs_groups, key, &group, BPF_NOEXIST);
  return group;
}

// A kernel thread has no addresses.
static __always_inline void observe_user_stack(void *context, __u64 *words) {
  words[0] = current_ids(&settings.own_namespace) >> 32;
  long bytes = bpf_get_stack(context, words + 2, OBSERVE_STACK_BYTES - 16, BPF_F_USER_STACK);
  words[1] = bytes > 0 ? user_stack_top(saved_return_place()) : 0;
}

static __always_inline __u64 observe_set_bit(__u64 bits, __u8 bit, __u64 value) {
  return (bits & ~(1ULL << (bit & 63))) | value << (bit & 63);
}

static __always_inline __u64 observe_is_known(const struct observe_scratch *scratch, __u8 index) {
  return ~scratch->unknown_registers >> (index & 63) & 1;
}

static __always_inline void observe_pair(const struct observe_frame *frame, const struct observe_instruction *step,
                                         __u64 stack_pointer) {
  struct observe_scratch *scratch = frame->scratch;
  struct observe_call_key key;

  if (step->opcode == OP_END_CALL) {
    if (!observe_may_be_in_call(frame->user)) return;
    key = observe_key_of(step->immediate, stack_pointer + ((__s64)step->immediate >> 32), frame->user);
    observe_end_call(frame->settings, scratch, &key, step->size);
    return;
  }
  key = observe_key_of(step->immediate, stack_pointer, frame->user);
  observe_start_call(frame->settings, &key, (struct observe_call *)&scratch->record, step->immediate >> 32,
                     scratch->next_instruction);
  scratch->next_instruction += step->offset;
}

// Runs an instruction that has no target.
static __always_inline void observe_act(const struct observe_frame *frame, const struct observe_instruction *step,
                                        __u64 left, int known) {
  struct observe_settings *settings = frame->settings;
  struct observe_scratch *scratch = frame->scratch;
  struct observe_record *record = &scratch->record;
  __u64 offset = observe_masked(step->offset, OBSERVE_RECORD_BYTES - 8);
  void *field = (void *)record + offset;
  __u64 address = left + step->immediate;

  switch (step->opcode) {
    case OP_SKIP_IF:
      if (known && left == step->immediate) scratch->next_instruction += step->offset;
      return;
    case OP_VERDICT:
      observe_add(settings, step->immediate + (known ? left == 0 : 2), 1);
      if (!known || left == 0) scratch->next_instruction += step->offset;
      return;
    case OP_BEGIN:
      observe_clear(record, offset);
      record->owner = step->immediate;
      return;
    case OP_TALLY: {
      __s64 group = observe_group_of(settings, record);

      if (step->size) observe_add(settings, group < 0 ? step->immediate + 1 : settings->group_limit + group, left);
      observe_add(settings, group < 0 ? step->immediate : group, 1);
      return;
    }
    case OP_SEND:
      // The reader polls: a wake-up for each event would be more work for the probes to hit.
      if (bpf_ringbuf_output(&it_obs_events, record, offset, BPF_RB_NO_WAKEUP))
        observe_add(settings, step->immediate, 1);
      return;
    case OP_START_CALL:
    case OP_END_CALL:
      if (observe_call_bytes) observe_pair(frame, step, left);
      return;
    case OP_RETURN: scratch->next_instruction = scratch->after_call; return;
    case OP_RECALL:
      bpf_probe_read_kernel(field, step->size,
                            (void *)&scratch->kept + observe_masked(step->immediate, OBSERVE_RECORD_BYTES - 8));
      known = ~scratch->kept.unknown_fields >> (step->right & 63) & 1;
      break;
    case OP_STORE:
      // What an unknown register holds must not tell two keys apart.
      *(__u64 *)field = known ? left : 0;
      break;
    case OP_COPY: {
      __u64 length = scratch->registers[observe_masked(step->right, OBSERVE_REGISTERS - 1)];
      __u64 size = step->size;

      if (step->right != REGISTER_ZERO) {
        observe_clear(field, (step->size + 7) & ~7);
        if (length < size) size = length;
      }
      // An empty string's pointer may lead nowhere.
      known = known && observe_is_known(scratch, step->right) &&
              (size == 0 || observe_read(frame, field, observe_masked(size, 0xff), address));
      break;
    }
    case OP_STRING: {
      __u64 length = scratch->registers[observe_masked(step->right, OBSERVE_REGISTERS - 1)];
      __u64 size = step->right != REGISTER_ZERO && length < step->size ? length + 1 : step->size;

      observe_clear(field, (step->size + 7) & ~7);
      known = known && observe_is_known(scratch, step->right) &&
              observe_read_string(frame, field, observe_masked(size, 0xff), address);
      break;
    }
    case OP_COMM:
      observe_clear(field, OBSERVE_COMM_BYTES);
      known = bpf_get_current_comm(field, OBSERVE_COMM_BYTES) == 0;
      break;
    case OP_STACK: known = kernel_stack(frame->context, field, OBSERVE_STACK_BYTES) > 0; break;
    case OP_USER_STACK:
      observe_user_stack(frame->context, field);
      known = 1;
      break;
    default: return;
  }
  record->unknown_fields = observe_set_bit(record->unknown_fields, step->field, !known);
}

static long observe_step(__u32 turn, struct observe_frame *frame) {
  struct observe_scratch *scratch = frame->scratch;
  __u32 index = scratch->next_instruction++;
  const struct observe_instruction *step = bpf_map_lookup_elem(&it_obs_code, &index);
  __u64 left, right, left_known, right_known, known, result = 0;

  if (!step || step->opcode == OP_END) return 1;
  left = scratch->registers[observe_masked(step->left, OBSERVE_REGISTERS - 1)];
  left_known = observe_is_known(scratch, step->left);
  if (step->opcode >= OP_SKIP_IF) {
    observe_act(frame, step, left, left_known);
    return 0;
  }
  right = scratch->registers[observe_masked(step->right, OBSERVE_REGISTERS - 1)] + step->immediate;
  right_known = observe_is_known(scratch, step->right);
  known = left_known & right_known;

  // The operands of OP_BOTH and OP_EITHER are 0 or 1 when they are known.
  switch (step->opcode) {
    case OP_BOTH:
      result = known & left & right;
      known |= (left_known & ~left) | (right_known & ~right);
      break;
    case OP_EITHER:
      result = (left_known & left) | (right_known & right);
      known |= result;
      break;
    case OP_LOAD: {
      __u64 size = observe_masked(step->size - 1, 7) + 1;

      known = known && observe_read(frame, &result, size, left + right);
      break;
    }
    case OP_TASK: result = observe_task(right); break;
    case OP_PEEK:
      result = *(__u64 *)((void *)&scratch->record + observe_masked(step->offset, OBSERVE_RECORD_BYTES - 8));
      known = ~scratch->record.unknown_fields >> (step->field & 63) & 1;
      break;
    case OP_KEPT:
      result = *(__u64 *)((void *)&scratch->kept + observe_masked(step->offset, OBSERVE_RECORD_BYTES - 8));
      known = ~scratch->kept.unknown_fields >> (step->field & 63) & 1;
      break;
    default: known &= observe_calculate(step->opcode, left, right, &result);
  }
  scratch->registers[observe_masked(step->target, OBSERVE_REGISTERS - 1)] = result;
  scratch->unknown_registers = observe_set_bit(scratch->unknown_registers, step->target, known ^ 1);
  return 0;
}

// Preemption does not unwind in order as interrupts do, so each area has a flag rather than the CPU a depth.
static __always_inline struct observe_scratch *observe_claim_scratch(bool user) {
  __u32 first = bpf_get_smp_processor_id() * OBSERVE_AREAS_PER_CPU;

#pragma nounroll
  for (__u32 turn = 0; turn < (user ? OBSERVE_SPARE_AREAS : OBSERVE_AREAS_PER_CPU); turn++) {
    __u32 area = first + turn;
    struct observe_scratch *scratch = bpf_map_lookup_elem(&it_obs_scratch, &area);

    if (scratch && __sync_val_compare_and_swap(&scratch->busy, 0, 1) == 0) return scratch;
  }
  return 0;
}

static __always_inline void observe_quick_start(const struct observe_settings *settings, __u32 index, __u64 immediate,
                                                __u64 stack_pointer, bool user) {
  struct observe_call_key key = observe_key_of(immediate, stack_pointer, user);
  struct observe_call *left_open = observe_may_be_in_call(user) ? bpf_map_lookup_elem(&it_obs_calls, &key) : 0;
  struct observe_call call = {};

  if (left_open) observe_close_call(settings, &key, left_open, CALLS_GIVEN_UP);
  // The exit's instructions come after the two that this stands for, and serve an exit that is interpreted.
  observe_start_call(settings, &key, &call, immediate >> 32, index + 3);
}

static __always_inline void observe_quick_end(struct observe_settings *settings, __u64 immediate, __u64 stack_pointer,
                                              bool user) {
  struct observe_call_key key = observe_key_of(immediate, stack_pointer + ((__s64)immediate >> 32), user);
  struct observe_call *call = observe_may_be_in_call(user) ? bpf_map_lookup_elem(&it_obs_calls, &key) : 0;

  if (!call) return;
  __u64 now = bpf_ktime_get_ns();
  __u32 resume = call->resume, without_room = call->counter + OBSERVE_CALL_COUNTERS;
  const struct observe_instruction *begin = bpf_map_lookup_elem(&it_obs_code, &resume);
  bool finishes = observe_was_steady(settings, call);
  __u64 began = observe_close_call(settings, &key, call, finishes ? CALLS_FINISHED : CALLS_GIVEN_UP);

  if (!finishes || began == 0 || !begin) return;
  __u64 duration = now > began ? now - began : 0;
  // A record's header, the bucket, and the loader's spare bytes.
  struct {
    __u32 owner, stamp;
    __u64 unknown_fields, bucket, spare[2];
  } record = {.owner = begin->immediate, .bucket = observe_floor_power(duration)};
  __s64 group = observe_group_of(settings, (struct observe_record *)&record);

  observe_add(settings, group < 0 ? without_room + 1 : settings->group_limit + group, duration);
  observe_add(settings, group < 0 ? without_room : group, 1);
}

// Spares the commonest timed slots a scratch area and about ten turns of the interpreter. Says whether it has run one.
static __always_inline bool observe_quickly(struct observe_settings *settings, __u32 index, __u64 stack_pointer,
                                            bool user) {
  __u32 place = index;
  const struct observe_instruction *first = bpf_map_lookup_elem(&it_obs_code, &place);

  if (!first) return false;
  if (first->opcode == OP_QUICK_START) observe_quick_start(settings, index, first->immediate, stack_pointer, user);
  else if (first->opcode == OP_QUICK_END) observe_quick_end(settings, first->immediate, stack_pointer, user);
  else return false;
  return true;
}

// Runs the recipes of a slot that has just been hit.
static __always_inline void observe_hit(void *context, const cpu_registers *regs, __u32 slot_index, __u64 address,
                                        bool user, bool counted) {
  __u32 zero = 0;
  struct observe_settings *settings = bpf_map_lookup_elem(&it_obs_settings, &zero);
  struct observe_slot *slot = bpf_map_lookup_elem(&it_obs_slots, &slot_index);
  struct observe_frame frame = {.context = context, .settings = settings, .user = user};
  struct observe_scratch *scratch;

  if (!settings || !slot) return;
  if (!counted && (!slot->first_if_uncounted || !observe_may_be_in_call(user))) return;
  __u32 first = counted ? slot->first_instruction : slot->first_if_uncounted;
  if (observe_only_times && observe_quickly(settings, first, STACK_POINTER(regs), user)) return;
  scratch = observe_claim_scratch(user);
  if (!scratch) {
    if (counted) __sync_fetch_and_add(&slot->crowded_out, 1);
    if (slot->first_if_uncounted) __sync_fetch_and_add(&settings->epoch, 2);
    return;
  }
  frame.scratch = scratch;
  save_registers(scratch->registers, regs);
  scratch->registers[REGISTER_PROBE] = address;
  scratch->registers[REGISTER_FLAGS] = CONDITION_FLAGS(regs);
  scratch->unknown_registers = 1ULL << REGISTER_UNKNOWN;
  scratch->next_instruction = first;
  bpf_loop(OBSERVE_MAX_STEPS, observe_step, &frame, 0);
  scratch->busy = 0;
}
