// The instruction set and the maps of the interpreter in observe.h. src/expr/instructions.ts and
// src/trace/observe/maps.ts mirror them.

#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define OBSERVE_REGISTERS 64
#define OBSERVE_RECORD_BYTES 4096
#define OBSERVE_STACK_BYTES (127 * 8)
#define OBSERVE_STAMP_SHIFT 10
#define OBSERVE_COMM_BYTES 16
#define OBSERVE_MAX_STEPS (1 << 23)
// Each CPU starts its search for a free scratch area at areas of its own. The kernel runs one kprobe program at a time
// on a CPU, but a uprobe's can be preempted, and holds its area meanwhile: a busy program needs one for each thread.
#define OBSERVE_AREAS_PER_CPU 2
#define OBSERVE_SPARE_AREAS 256
// Nothing is mapped here, and trying would cost a page fault.
#define OBSERVE_NULL_PAGE 4096
#define OBSERVE_TASK_BITS 14

enum observe_opcode {
  OP_END,
  // target = left OP (right + immediate), unknown if either is.
  OP_ADD,
  OP_SUB,
  OP_MUL,
  OP_DIV,
  OP_MOD,
  OP_SIGNED_DIV,
  OP_SIGNED_MOD,
  OP_AND,
  OP_OR,
  OP_XOR,
  OP_SHL,
  OP_SHR,
  OP_SAR,
  OP_EQ,
  OP_NE,
  OP_LT,
  OP_LE,
  OP_GT,
  OP_GE,
  OP_BELOW,
  OP_ABOVE,
  OP_SIGN_EXTEND, // keeps the low `right` bits
  OP_FLOOR_POWER, // the greatest power of two in `left`; if `right` is set, in its magnitude and with its sign
  OP_BOTH, // three-valued: false && unknown is false
  OP_EITHER,
  OP_LOAD, // target = the `size` bytes at left + immediate
  OP_TASK, // target = enum observe_task
  OP_PEEK, // target = the record's word at `offset`, unknown if `field` is
  OP_KEPT, // the same, from what the call's entry has kept
  // The rest have no target.
  OP_SKIP_IF, // skips `offset` instructions if `left` is known to equal the immediate
  OP_VERDICT, // counts `left` as true, false or unknown from counter `immediate` on; skips unless it is true
  OP_BEGIN, // clears `offset` bytes of the record and names its owner
  // These fill the record at `offset`, or else mark `field` as unknown.
  OP_STORE,
  OP_COPY, // `size` bytes, or `right` if that is fewer and not REGISTER_ZERO
  OP_STRING, // of at most `right` characters, unless that is REGISTER_ZERO
  OP_COMM,
  OP_STACK,
  OP_USER_STACK, // the process ID, the word at its stack pointer, and then addresses
  OP_RECALL, // `size` bytes that were kept at offset `immediate`, as field `right`
  // These bump counter `immediate` when there is no room.
  OP_TALLY, // if `size` is set, it also adds `left` to the group's sum, or else to the counter after that one
  OP_SEND,
  // A timed call. `left` is the stack pointer, and the immediate's low half is the site's timer.
  OP_START_CALL, // keeps the record and skips the exit's `offset` instructions; the high half is the first counter
  OP_END_CALL, // as `size` says, running those if it finishes; the high half leads to the entry's stack pointer
  OP_RETURN, // the last of the exit's instructions
  // Each heads a slot that does nothing else, in a run that only times calls, and is run without the interpreter.
  OP_QUICK_START, // stands for the OP_END_CALL that gives up and the OP_START_CALL after it, whose immediate it has
  OP_QUICK_END, // stands for an OP_END_CALL that finishes, and for the exit's instructions
};

// Where a tail call is followed, the caller hands the call on, and its callee gives up any that it was not handed.
enum observe_ending { ENDING_FINISH, ENDING_GIVE_UP, ENDING_HAND_ON, ENDING_TAKE_OVER };

enum observe_call_counter { CALLS_STARTED, CALLS_FINISHED, CALLS_GIVEN_UP };
// The counters of the call's tally come next.
#define OBSERVE_CALL_COUNTERS 3

enum observe_task { TASK_PID, TASK_TID, TASK_CPU, TASK_TIME, TASK_UID, TASK_POINTER };

// Registers 0 to 15 hold the probed CPU's, by DWARF number. Where it has 32, the others are in 48 to 63, which a recipe
// that reads none of them may use freely. REGISTER_PROBE is the probed instruction's address.
enum observe_register { REGISTER_ZERO = 16, REGISTER_UNKNOWN, REGISTER_PROBE, REGISTER_DURATION, REGISTER_FLAGS };

struct observe_instruction {
  __u8 opcode;
  __u8 target;
  __u8 left;
  __u8 right;
  __u16 offset;
  __u8 size;
  __u8 field;
  __u64 immediate;
};

struct observe_settings {
  __u64 counters_per_cpu;
  __u64 group_limit;
  // A new group takes its number from it_obs_free at `group_claims`, if that is below `group_grants`.
  __u64 group_claims;
  __u64 group_grants;
  // A call is timed only within one even epoch. The loader makes it odd while it changes probes.
  __u64 epoch;
};

struct observe_slot {
  // Instruction 0 is always OP_END.
  __u64 first_instruction;
  // Hits that found no scratch area free.
  __u64 crowded_out;
  // For a hit that the filters leave out. It may still end a call, whose task has changed its name or its CPU.
  __u64 first_if_uncounted;
};

// A tally's key, or an event.
struct observe_record {
  __u32 owner;
  // In the reader's copy of a key: when the group was first seen, which tells what its process had mapped.
  __u32 stamp;
  __u64 unknown_fields;
  // Offsets count from the record's start. The slack lets the verifier see that any field fits at any offset.
  __u8 fields[OBSERVE_RECORD_BYTES + OBSERVE_STACK_BYTES];
};

struct observe_call_key {
  __u64 stack_owner;
  __u64 stack_pointer;
  __u64 timer;
};

// It starts like a record, and the values that are kept follow it.
struct observe_call {
  __u64 owner;
  __u64 unknown_fields;
  __u64 began;
  __u64 task;
  __u32 counter;
  __u32 resume;
  __u32 epoch;
  __u32 handed_on;
};

struct observe_scratch {
  __u64 busy;
  __u64 next_instruction;
  __u64 after_call;
  __u64 unknown_registers;
  __u64 registers[OBSERVE_REGISTERS];
  struct observe_record record;
  struct observe_record kept;
};

// The loader sets every size that is given as 1, 8 or 4096 here.
#define OBSERVE_ARRAY(name, bytes)     \
  struct {                             \
    __uint(type, BPF_MAP_TYPE_ARRAY);  \
    __uint(map_flags, BPF_F_MMAPABLE); \
    __uint(max_entries, 1);            \
    __uint(key_size, sizeof(__u32));   \
    __uint(value_size, bytes);         \
  } name SEC(".maps")

OBSERVE_ARRAY(it_obs_settings, sizeof(struct observe_settings));
OBSERVE_ARRAY(it_obs_slots, sizeof(struct observe_slot));
OBSERVE_ARRAY(it_obs_code, sizeof(struct observe_instruction));
// CPU by CPU: one counter for each group, in a timed run one sum for each, then those that the recipes name.
OBSERVE_ARRAY(it_obs_counters, sizeof(__u64));
// Each group's key, by the group's number.
OBSERVE_ARRAY(it_obs_keys, 8);
// A ring of the group numbers that are free, which the loader fills.
OBSERVE_ARRAY(it_obs_free, sizeof(__u64));

// How many calls are under way, by a hash of the task.
OBSERVE_ARRAY(it_obs_callers, sizeof(__u64));

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(struct observe_call_key));
  __uint(value_size, sizeof(struct observe_call));
} it_obs_calls SEC(".maps");

// Each group's number, by its key.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __uint(key_size, 8);
  __uint(value_size, sizeof(__u32));
} it_obs_groups SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 4096);
} it_obs_events SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct observe_scratch));
} it_obs_scratch SEC(".maps");
