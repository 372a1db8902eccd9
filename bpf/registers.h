// The registers in a program's context, for the architecture that the object is built for.

#pragma once

#include <asm/ptrace.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

// The interpreter has the CPU's first 16 registers at its own 0, and any others here. See observe-layout.h.
#define UPPER_REGISTERS 48

#ifdef __TARGET_ARCH_arm64

// The kernel's struct pt_regs begins with it.
typedef struct user_pt_regs cpu_registers;

#define PROGRAM_COUNTER(regs) ((regs)->pc)
#define STACK_POINTER(regs) ((regs)->sp)
#define LINK_REGISTER(context) ((context)->regs[30])
// The register that holds, or points to, the return address of a function that has made no frame.
#define RETURN_PLACE(context) LINK_REGISTER(context)
#define KPROBE_ADDRESS(regs) ((regs)->pc)
#define CONDITION_FLAGS(regs) ((regs)->pstate)
#define MASKS_INTERRUPTS(regs) (((regs)->pstate & PSR_I_BIT) != 0)

// A context may only be read at constant offsets, so the registers are copied out one by one.
static __always_inline void save_registers(__u64 *to, const volatile cpu_registers *regs) {
#pragma unroll
  for (int number = 0; number < 31; number++) to[number < 16 ? number : UPPER_REGISTERS - 16 + number] = regs->regs[number];
  to[UPPER_REGISTERS + 15] = regs->sp;
}

#else

typedef struct pt_regs cpu_registers;

#define PROGRAM_COUNTER(regs) ((regs)->rip)
#define STACK_POINTER(regs) ((regs)->rsp)
#define RETURN_PLACE(regs) ((regs)->rsp)
// However the kernel implements a kprobe, it shows the state after an int3.
#define KPROBE_ADDRESS(regs) ((regs)->rip - 1)
#define CONDITION_FLAGS(regs) ((regs)->eflags)
#define MASKS_INTERRUPTS(regs) (!((regs)->eflags & X86_EFLAGS_IF))

static __always_inline void save_registers(__u64 *to, const volatile cpu_registers *regs) {
  to[0] = regs->rax;
  to[1] = regs->rdx;
  to[2] = regs->rcx;
  to[3] = regs->rbx;
  to[4] = regs->rsi;
  to[5] = regs->rdi;
  to[6] = regs->rbp;
  to[7] = regs->rsp;
  to[8] = regs->r8;
  to[9] = regs->r9;
  to[10] = regs->r10;
  to[11] = regs->r11;
  to[12] = regs->r12;
  to[13] = regs->r13;
  to[14] = regs->r14;
  to[15] = regs->r15;
}

#endif
