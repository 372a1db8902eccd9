// The instructions that kprobes and uprobes refuse or mishandle, in Linux 6.1 and 6.12
// (arch/x86/kernel/kprobes/core.c and arch/x86/kernel/uprobes.c).

import { type Decoder, Flow, Prefix } from './decoder';

/** `mov ss` holds off the trap that would end the step. */
function loadsStackSegment(instruction: Decoder): boolean {
  return instruction.opcode === 0x8e && instruction.operation === 2;
}

/** A string instruction that repeats: it can be interrupted and started again, and then hits its probe again. */
export function isRepeated({ opcode, prefixes }: Decoder): boolean {
  return (prefixes & Prefix.Repeat) !== 0 && ((opcode >= 0xa4 && opcode <= 0xaf) || (opcode >= 0x6c && opcode <= 0x6f));
}

export function takesKprobe(instruction: Decoder): boolean {
  const { opcode, modrm, flow } = instruction;
  if (flow === Flow.Trap || opcode === 0xcd || opcode === 0xcf || loadsStackSegment(instruction)) return false;
  // Indirect calls and jumps are emulated, and only through a register.
  if (flow === Flow.IndirectCall || flow === Flow.IndirectJump) {
    return modrm >= 0xc0 && (instruction.prefixes & Prefix.AddressSize) === 0;
  }
  return !(opcode === 0x101 && (modrm & 0xf8) === 0xc0); // vmcall and its neighbours
}

/** Port I/O, interrupts, `hlt`, `cli` and `sti`. */
const PRIVILEGED_OPCODES = new Set([
  0x6c, 0x6d, 0x6e, 0x6f, 0xcc, 0xcd, 0xcf, 0xe4, 0xe5, 0xe6, 0xe7, 0xec, 0xed, 0xee, 0xef, 0xf1, 0xf4, 0xfa, 0xfb,
]);

export function takesUprobe(instruction: Decoder): boolean {
  const { opcode, prefixes, flow } = instruction;
  if ((prefixes & (Prefix.Lock | Prefix.IdleSegment)) !== 0) return false;
  // The kernel judges a vector instruction by its opcode byte as if that stood alone. So it refuses some, and takes
  // others for a branch or a nop and "emulates" them, which corrupts the target.
  if ((prefixes & Prefix.Vector) !== 0) return false;
  if (flow === Flow.Trap || PRIVILEGED_OPCODES.has(opcode) || loadsStackSegment(instruction)) return false;
  // `xchg %rax,%r8` is skipped as a nop.
  if (opcode === 0x90 && (instruction.rex & 1) !== 0) return false;
  // A step over `pushf` stores the trap flag; one over `syscall` may fork, or sleep, in the out-of-line slot.
  if (opcode === 0x9c || opcode === 0x105 || isRepeated(instruction)) return false;
  if (flow === Flow.Call || flow === Flow.Jump || flow === Flow.Branch) {
    // `loop`, `jrcxz` and `xbegin` are neither emulated nor given their target back.
    return (prefixes & Prefix.OperandSize) === 0 && opcode !== 0xc7 && (opcode & ~3) !== 0xe0;
  }
  return true;
}
