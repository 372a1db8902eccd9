// Network byte order and IP addresses.

import { isIP, SocketAddress } from 'node:net';
import { byteOrderOf, decodedType, integerType } from './c-types';
import { describe, Misfit, type Operand, scalarOf, typeBehind, typeOf, valueAt } from './operand';
import { bitsAt, constant, extend, operation, swapped, type Term } from './term';
import type { SourceSpan } from './tokens';

/** The operand with its big-endian numbers standing for their values. */
export function byValue(operand: Operand): Operand {
  if (operand.kind === 'object') return { ...operand, type: decodedType(operand.type) };
  if (operand.kind !== 'value' || byteOrderOf(operand.type) !== 'raw') return operand;
  return { ...operand, type: decodedType(operand.type), term: swapped(operand.term, operand.type.size) };
}

const isDecoded = (operand: Operand): boolean => byteOrderOf(typeOf(operand)) === 'decoded';

/**
 * Applies an operator so that both byte orders never meet: beside a decoded number a raw one is decoded too, and the
 * result remembers that, which `ntop(ip_hdr(skb)->saddr & 0xffffff00)` needs.
 */
export function inOneOrder(operands: readonly Operand[], apply: (...operands: Operand[]) => Operand): Operand {
  if (!operands.some(isDecoded)) return apply(...operands);
  const result = apply(...operands.map(byValue));
  if (result.kind !== 'value' || result.type.kind !== 'integer' || result.type.role === 'bool') return result;
  return { ...result, type: { ...result.type, bigEndian: 'decoded' } };
}

export function applyNtoh(span: SourceSpan, size: 2 | 4, operand: Operand): Operand {
  const { type, term } = scalarOf(operand);
  const order = byteOrderOf(type);
  if (type.kind !== 'integer' || (order !== undefined && type.size !== size)) {
    throw new Misfit(operand, `A number of ${size * 8} bits is needed here, and this is ${describe(operand)}.`);
  }
  const plain = integerType(size, false);
  // On a constant it can only be meant as htons().
  const bigEndian = order !== undefined ? 'decoded' : term.kind === 'constant' ? 'raw' : null;
  return valueAt(span, bigEndian ? { ...plain, bigEndian } : plain, order === 'decoded' ? term : swapped(term, size));
}

export function applyNtop({ start, end }: SourceSpan, operand: Operand): Operand {
  const own = typeOf(operand);
  const type = typeBehind(operand);
  // Two of these have the size of an IPv6 address, and would pass for one.
  if (type?.kind === 'record' && type.tag?.startsWith('sockaddr')) {
    const advice = 'Give it the sin_addr of a struct sockaddr_in, or the sin6_addr of a struct sockaddr_in6.';
    throw new Misfit(operand, `ntop() needs the address alone, and this is ${describe(operand)}.`, () => advice);
  }
  const size = type?.size;
  if ((size !== 4 && size !== 16) || type?.kind === 'float') {
    throw new Misfit(operand, `ntop() needs an address of 4 or 16 bytes, and this is ${describe(operand)}.`);
  }
  const ip = (low: Term, high: Term): Operand => ({ kind: 'ip', words: [constant(size), low, high], start, end });
  if (operand.kind === 'value' && type === own) {
    return ip(byteOrderOf(own) === 'decoded' ? swapped(operand.term, 4) : extend(operand.term, 32, false), constant(0));
  }
  const place = operand.kind === 'object' && type === own ? operand.place : { address: scalarOf(operand).term };
  if (size === 4) return ip(bitsAt(place, 0, 32, false), constant(0));
  return ip(bitsAt(place, 0, 64, false), bitsAt(place, 64, 64, false));
}

function bytesOfIpv6(address: string): number[] {
  const bytesOf = (group: string): number[] =>
    group.includes('.') ? group.split('.').map(Number) : [...Buffer.from(group.padStart(4, '0'), 'hex')];
  const [head, tail = []] = new SocketAddress({ address, family: 'ipv6' }).address
    .split('::')
    .map((half) => half.split(':').filter(Boolean).flatMap(bytesOf));
  return [...head, ...Buffer.alloc(16 - head.length - tail.length), ...tail];
}

/** Whether the words of an `ip` operand are the address in quotes. */
export function ipEquals(words: readonly Term[], literal: SourceSpan & { readonly bytes: Buffer }): Term {
  const text = literal.bytes.toString();
  const version = text.includes('%') ? 0 : isIP(text);
  if (version === 0)
    throw new Misfit(literal, 'This is not an IP address.', () => 'Write it like "10.0.0.1" or "::1".');
  const bytes = Buffer.from(version === 4 ? text.split('.').map(Number) : bytesOfIpv6(text));
  const padded = Buffer.concat([bytes], 16);
  return [bytes.length, padded.readBigUInt64LE(0), padded.readBigUInt64LE(8)]
    .map((wanted, index) => operation('eq', words[index], constant(wanted)))
    .reduce((all, same) => operation('both', all, same));
}
