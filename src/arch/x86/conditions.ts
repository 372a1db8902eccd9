// Whether a conditional jump is taken, from its opcode and the flags.

const [CARRY, PARITY, ZERO, SIGN, OVERFLOW] = [0x1, 0x4, 0x40, 0x80, 0x800];

export const CONDITION_FLAGS = CARRY | PARITY | ZERO | SIGN | OVERFLOW;

/** Null unless the code begins with a `jcc` that has no prefix. */
export function branchTest([first, second]: Uint8Array): ((flags: number) => boolean) | null {
  const condition = first >> 4 === 0x7 ? first : first === 0x0f && second >> 4 === 0x8 ? second : null;
  if (condition === null) return null;
  return (flags) => {
    const has = (mask: number): boolean => (flags & mask) !== 0;
    const isLess = has(SIGN) !== has(OVERFLOW);
    // jo, jb, je, jbe, js, jp, jl and jle. The lowest bit negates each.
    const holds = [
      has(OVERFLOW),
      has(CARRY),
      has(ZERO),
      has(CARRY | ZERO),
      has(SIGN),
      has(PARITY),
      isLess,
      isLess || has(ZERO),
    ];
    return holds[(condition >> 1) & 7] !== ((condition & 1) === 1);
  };
}
