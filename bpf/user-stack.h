// What a walk of frame pointers misses: the caller of a function that has made no frame.

#pragma once

#include "filters.h"
#include "registers.h"

// Nothing is mapped below this, and what lies this near to the stack pointer is the stack.
#define LOWEST_CODE 0x10000
#define STACK_REACH (1 << 20)

// Whether the kernel has the BTF that bpf_task_pt_regs() needs.
const volatile bool finds_user_registers = false;

// Of the current task, where it entered the kernel; 0 if that cannot be told.
static __always_inline __u64 saved_return_place(void) {
  return finds_user_registers ? RETURN_PLACE((cpu_registers *)bpf_task_pt_regs(bpf_get_current_task_btf())) : 0;
}

#ifdef LINK_REGISTER

// A signature takes the bits above the address.
static __always_inline __u64 user_stack_top(__u64 link) {
  link &= (1ull << 48) - 1;
  return link < LOWEST_CODE ? 0 : link;
}

// The second address is the link register's, which the loader keeps only where it is a caller's.
static __always_inline long kernel_stack(void *context, __u64 *into, __u32 size) {
  long bytes = bpf_get_stack(context, into + 1, size - 8, 0);
  __u64 place = into[1];
  into[0] = place;
  if (bytes <= 0) return bytes;
  // The kernel's code lies close together, so its upper bits stand in for the signature, whatever its width.
  __s64 distance = (__s64)((LINK_REGISTER((const volatile cpu_registers *)context) - place) << 28) >> 28;
  into[1] = place + distance;
  return bytes + 8;
}

#else

// The word at a program's stack pointer, if it may be a return address. Data would only split equal stacks.
static __always_inline __u64 user_stack_top(__u64 pointer) {
  __u64 word = 0;
  if (pointer != 0) bpf_probe_read_user(&word, sizeof(word), (void *)pointer);
  return (__s64)word < LOWEST_CODE || word - pointer + STACK_REACH < 2 * STACK_REACH ? 0 : word;
}

static __always_inline long kernel_stack(void *context, __u64 *into, __u32 size) {
  return bpf_get_stack(context, into, size, 0);
}

#endif
