// What a walk of a program's frame pointers misses: the caller of a function that has made no frame.

#pragma once

#include <asm/ptrace.h>

#include "filters.h"

// Nothing is mapped below this, and what lies this near to the stack pointer is the stack.
#define LOWEST_CODE 0x10000
#define STACK_REACH (1 << 20)

// Whether the kernel has the BTF that bpf_task_pt_regs() needs.
const volatile bool finds_user_registers = false;

// Where the current task entered the kernel; 0 if that cannot be told.
static __always_inline __u64 saved_stack_pointer(void) {
  return finds_user_registers ? ((struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf()))->rsp : 0;
}

// The word at a program's stack pointer, if it may be a return address. Data would only split equal stacks.
static __always_inline __u64 user_stack_top(__u64 pointer) {
  __u64 word = 0;
  if (pointer != 0) bpf_probe_read_user(&word, sizeof(word), (void *)pointer);
  return (__s64)word < LOWEST_CODE || word - pointer + STACK_REACH < 2 * STACK_REACH ? 0 : word;
}
