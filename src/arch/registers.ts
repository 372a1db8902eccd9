// DWARF register numbers, as each architecture's ABI assigns them.

/** The same union as the site model's `Architecture`, which this layer may not import. */
type Architecture = 'x86-64' | 'arm64';

const GENERAL_REGISTERS: Readonly<Record<Architecture, readonly string[]>> = {
  'x86-64': 'rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15'.split(' '),
  arm64: [...Array.from({ length: 31 }, (_, number) => `x${number}`), 'sp'],
};

/** The registers that a probe can read are numbered from 0 up to, and not including, this. */
export function generalRegisterCount(architecture: Architecture): number {
  return GENERAL_REGISTERS[architecture].length;
}

export function stackPointer(architecture: Architecture): number {
  return architecture === 'x86-64' ? 7 : 31;
}

export function framePointer(architecture: Architecture): number {
  return architecture === 'x86-64' ? 6 : 29;
}

/** Where a function finds its first integers and pointers, in order. */
export function argumentRegisters(architecture: Architecture): readonly number[] {
  return architecture === 'x86-64' ? [5, 4, 1, 2, 8, 9] : [0, 1, 2, 3, 4, 5, 6, 7];
}

/** Where a function leaves an integer or a pointer that it returns. */
export function resultRegister(architecture: Architecture): number {
  return GENERAL_REGISTERS[architecture].indexOf(architecture === 'x86-64' ? 'rax' : 'x0');
}

/** What another tracer calls a general register or the program counter. */
export function tracerRegisterName(
  architecture: Architecture,
  register: number | 'counter',
  tracer: 'tracefs' | 'bpftrace',
): string {
  if (register === 'counter') return architecture === 'x86-64' ? 'ip' : 'pc';
  const name = GENERAL_REGISTERS[architecture][register];
  if (architecture === 'x86-64') return name.replace(/^r(?=\D)/, '');
  return tracer === 'bpftrace' ? name.replace('x', 'r') : name;
}

/** The 64-bit name (`rdi`, `x0`), or `regN` for a number that the ABI does not give to a common register. */
export function registerName(architecture: Architecture, register: number): string {
  const general = GENERAL_REGISTERS[architecture][register];
  if (general !== undefined) return general;
  if (architecture === 'x86-64') {
    if (register === 16) return 'rip';
    if (register >= 17 && register <= 32) return `xmm${register - 17}`;
  } else if (register >= 64 && register <= 95) {
    return `v${register - 64}`;
  }
  return `reg${register}`;
}
