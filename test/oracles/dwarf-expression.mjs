// Evaluates DWARF 5 location descriptions (section 2.6), as locations.c prints them, on a made-up machine.

const word = (value) => BigInt.asUintN(64, BigInt(value));

/** Of the generic type unless `bits` is given. Its comparisons and division are signed. */
const item = (value, { bits = 64, signed = true } = {}) => ({
  value: BigInt.asUintN(bits, BigInt(value)),
  bits,
  signed,
});
const numberOf = ({ value, bits, signed }) => (signed ? BigInt.asIntN(bits, value) : value);
const littleEndian = (hex) => BigInt(`0x0${Buffer.from(hex, 'hex').reverse().toString('hex')}`);

const UNARY = { 25: (a) => (a < 0n ? -a : a), 31: (a) => -a, 32: (a) => ~a };
const BINARY = {
  26: (a, b) => a.value & b.value,
  27: (a, b) => numberOf(a) / numberOf(b),
  28: (a, b) => a.value - b.value,
  29: (a, b) => a.value % b.value,
  30: (a, b) => a.value * b.value,
  33: (a, b) => a.value | b.value,
  34: (a, b) => a.value + b.value,
  36: (a, b) => (b.value > 63n ? 0n : a.value << b.value),
  37: (a, b) => (b.value > 63n ? 0n : a.value >> b.value),
  38: (a, b) => BigInt.asIntN(a.bits, a.value) >> (b.value > 63n ? 63n : b.value),
  39: (a, b) => a.value ^ b.value,
};
const COMPARISONS = {
  41: (a, b) => a === b,
  42: (a, b) => a >= b,
  43: (a, b) => a > b,
  44: (a, b) => a <= b,
  45: (a, b) => a < b,
  46: (a, b) => a !== b,
};
// biome-ignore format: a table
const OP = {
  addr: 0x03, deref: 0x06, const1u: 0x08, consts: 0x11, dup: 0x12, drop: 0x13, over: 0x14, pick: 0x15, swap: 0x16,
  rot: 0x17, plus_uconst: 0x23, lit0: 0x30, reg0: 0x50, breg0: 0x70, regx: 0x90, fbreg: 0x91, bregx: 0x92, piece: 0x93,
  deref_size: 0x94, call_frame_cfa: 0x9c, bit_piece: 0x9d, implicit_value: 0x9e, stack_value: 0x9f, entry_value: 0xa3,
  const_type: 0xa4, regval_type: 0xa5, deref_type: 0xa6, convert: 0xa8, GNU_uninit: 0xf0,
};

export class NotEvaluated extends Error {}

/**
 * The `size` bytes that the description stands for, as a number. `machine` has `registers`, `load(address, size)`,
 * and `frame`: the operations of `cfa` and `base`, and `atEntry` if the address is its host's first.
 */
export function evaluate(operations, size, machine) {
  let stack = [];
  let direct = null;
  let [pieces, filled] = [0n, 0n];
  const top = (depth = 0) => stack[stack.length - 1 - depth];
  const result = (bytes) => {
    if (direct === null && stack.length === 0) throw new NotEvaluated('an empty piece');
    return direct ?? machine.load(top().value, bytes);
  };
  const address = (inner) => evaluate([...inner, { code: OP.stack_value }], 8, machine);
  for (const operation of operations) {
    const { code } = operation;
    const [first, second] = [BigInt(operation.first ?? 0), BigInt(operation.second ?? 0)];
    const within = (base) => code >= base && code < base + 32;
    if (code === OP.addr || (code >= OP.const1u && code <= OP.consts)) stack.push(item(first));
    else if (within(OP.lit0)) stack.push(item(code - OP.lit0));
    else if (within(OP.reg0)) direct = machine.registers[code - OP.reg0];
    else if (within(OP.breg0)) stack.push(item(machine.registers[code - OP.breg0] + first));
    else if (code === OP.regx) direct = machine.registers[first];
    else if (code === OP.bregx) stack.push(item(machine.registers[first] + second));
    else if (code === OP.fbreg) stack.push(item(address(machine.frame.base) + first));
    else if (code === OP.call_frame_cfa) stack.push(item(address(machine.frame.cfa)));
    else if (code === OP.deref) stack.push(item(machine.load(stack.pop().value, 8)));
    else if (code === OP.deref_size || code === OP.deref_type) {
      stack.push(item(machine.load(stack.pop().value, Number(first)), operation));
    } else if (code === OP.plus_uconst) stack.push(item(top().value + first, stack.pop()));
    else if (code === OP.dup || code === OP.over || code === OP.pick) {
      stack.push(top(code === OP.pick ? Number(first) : Number(code === OP.over)));
    } else if (code === OP.drop) stack.pop();
    else if (code === OP.swap) stack.push(stack.pop(), stack.pop());
    else if (code === OP.rot) stack.splice(-2, 0, stack.pop());
    else if (code in UNARY) stack.push(item(UNARY[code](numberOf(top())), stack.pop()));
    else if (code in BINARY || code in COMPARISONS) {
      const [right, left] = [stack.pop(), stack.pop()];
      stack.push(
        code in BINARY
          ? item(BINARY[code](left, right), left)
          : item(COMPARISONS[code](numberOf(left), numberOf(right))),
      );
    } else if (code === OP.convert) stack.push(item(numberOf(stack.pop()), operation));
    else if (code === OP.regval_type) stack.push(item(machine.registers[first], operation));
    else if (code === OP.const_type) stack.push(item(littleEndian(operation.bytes), operation));
    else if (code === OP.implicit_value) direct = littleEndian(operation.bytes);
    else if (code === OP.stack_value) direct ??= word(numberOf(top()));
    else if (code === OP.entry_value && machine.frame.atEntry) stack.push(item(address(operation.nested)));
    else if (code === OP.piece || code === OP.bit_piece) {
      const bits = code === OP.piece ? first * 8n : first;
      pieces |= BigInt.asUintN(Number(bits), result(Math.ceil(Number(bits + second) / 8)) >> second) << filled;
      [filled, stack, direct] = [filled + bits, [], null];
    } else if (code !== OP.GNU_uninit) throw new NotEvaluated(`operation 0x${code.toString(16)}`);
  }
  return BigInt.asUintN(size * 8, filled > 0n ? pieces : result(size));
}

export function constantOf({ constant, bytes }) {
  return constant === undefined ? (bytes === undefined ? null : littleEndian(bytes)) : BigInt(constant);
}
