// The meaning of the terms of src/expr/term.ts, on the host. The VM tests hold the real interpreter to the same answers.

const signed = (word) => BigInt.asIntN(64, word);
const OPERATIONS = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => (b === 0n ? null : a / b),
  mod: (a, b) => (b === 0n ? null : a % b),
  'signed-div': (a, b) => (b === 0n ? null : signed(a) / signed(b)),
  'signed-mod': (a, b) => (b === 0n ? null : signed(a) % signed(b)),
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  shl: (a, b) => (b > 63n ? null : a << b),
  shr: (a, b) => (b > 63n ? null : a >> b),
  sar: (a, b) => (b > 63n ? null : signed(a) >> b),
  eq: (a, b) => a === b,
  ne: (a, b) => a !== b,
  lt: (a, b) => signed(a) < signed(b),
  le: (a, b) => signed(a) <= signed(b),
  gt: (a, b) => signed(a) > signed(b),
  ge: (a, b) => signed(a) >= signed(b),
  below: (a, b) => a < b,
  above: (a, b) => a > b,
  'sign-extend': (a, b) => BigInt.asIntN(Number(b), a),
};

/** Null for unknown. `machine` has `registers` and `load(address, size)`, and may have `linkBase` and `text(text)`. */
export function wordOf(term, machine) {
  if (term.kind === 'constant') return term.value;
  if (term.kind === 'register') return BigInt.asUintN(64, machine.registers[term.register]);
  if (term.kind === 'address') return BigInt.asUintN(64, machine.linkBase + term.offset);
  if (term.kind === 'text-equals') {
    const text = machine.text(term.text);
    return text && BigInt(text.equals(term.bytes));
  }
  if (term.kind === 'load') {
    const address = wordOf(term.address, machine);
    return address === null ? null : machine.load(address, term.size);
  }
  if (term.kind === 'choice') {
    const condition = wordOf(term.condition, machine);
    return condition === null ? null : wordOf(condition === 1n ? term.ifTrue : term.ifFalse, machine);
  }
  if (term.kind !== 'operation') return null;
  const sides = [wordOf(term.left, machine), wordOf(term.right, machine)];
  const settling = { both: 0n, either: 1n }[term.operator];
  if (sides.includes(settling)) return settling;
  if (sides.includes(null)) return null;
  const result = settling === undefined ? OPERATIONS[term.operator](...sides) : sides[0];
  return result === null ? null : BigInt.asUintN(64, BigInt(result));
}
