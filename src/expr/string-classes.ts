// The strings of C++ and Rust, which keep a pointer and a length.

import { reach } from './access';
import type { CType } from './c-types';
import { memberNames } from './members';
import { type Operand, scalarOf, typeOf } from './operand';
import { choice, constant, operation, type Term } from './term';

interface StringClass {
  readonly name: RegExp;
  /** The members that lead to each. */
  readonly data: readonly string[];
  readonly length: readonly string[];
}

/** As libstdc++ and Rust's standard library lay them out. */
const CLASSES: readonly StringClass[] = [
  { name: /^(std::(__cxx11::)?)?basic_string<char[,>]/, data: ['_M_dataplus', '_M_p'], length: ['_M_string_length'] },
  { name: /^(std::)?basic_string_view<char[,>]/, data: ['_M_str'], length: ['_M_len'] },
  { name: /^&(mut )?str$/, data: ['data_ptr'], length: ['length'] },
  { name: /^(alloc::string::)?String$/, data: ['vec', 'buf'], length: ['vec', 'len'] },
];

/** An empty string's pointer may lead nowhere, and the interpreter reads one byte even of that. */
const SURELY_MAPPED: Term = { kind: 'address', section: null, offset: 0n };

/** Rust wraps a vector's pointer in structs whose names change from release to release. */
function wayToPointer(type: CType | null): string[] | null {
  if (type?.kind !== 'record') return type?.kind === 'pointer' ? [] : null;
  for (const field of type.fields) {
    const way = wayToPointer(field.type);
    if (way !== null) return [field.name, ...way];
  }
  return null;
}

/** The characters of such a string, or of one that is pointed or referred to. Any other operand stays as it is. */
export function asString(operand: Operand): Operand {
  const own = typeOf(operand);
  const type = own?.kind === 'pointer' ? own.target() : own;
  if (type?.kind !== 'record') return operand;
  const found = CLASSES.find(({ name, length }) => name.test(type.tag) && memberNames(type).includes(length[0]));
  if (found === undefined) return operand;
  const holder = reach(operand, ...found.data);
  const data = scalarOf(reach(holder, ...(wayToPointer(typeOf(holder)) ?? []))).term;
  const length = scalarOf(reach(operand, ...found.length)).term;
  const address = choice(operation('eq', length, constant(0)), SURELY_MAPPED, data);
  return {
    kind: 'text',
    text: { address, length, limit: Number.POSITIVE_INFINITY },
    start: operand.start,
    end: operand.end,
  };
}
