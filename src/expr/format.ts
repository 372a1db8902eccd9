// Turns the bytes of a value into text, by its type.

import { isUtf8 } from 'node:buffer';
import { SocketAddress } from 'node:net';
import { hex, printable } from '../base/text';
import type { CType, IntegerType, RecordType } from './c-types';
import { type RustEnum, rustEnumOf } from './rust-enums';
import { MAX_TEXT_LENGTH } from './term';

export interface ValueStyle {
  /** Whether strings get quotes, which they need among other values. */
  readonly quoted: boolean;
  /** `symbol+0x10` for an address in the traced image, whose number would give away where it was loaded. */
  readonly nameAddress: (address: bigint) => string | null;
}

/** Up to the first NUL. */
export function formatText(field: Buffer, quoted: boolean): string {
  const end = field.indexOf(0);
  return formatCharacters(end < 0 ? field : field.subarray(0, end), quoted);
}

/** Different bytes give different text: backslashes are doubled, and what is not printable UTF-8 is spelled out. */
export function formatCharacters(whole: Buffer, quoted: boolean): string {
  const bytes = whole.subarray(0, MAX_TEXT_LENGTH);
  const valid = isUtf8(bytes);
  let text = bytes.toString(valid ? 'utf8' : 'latin1').replace(quoted ? /["\\]/g : /\\/g, '\\$&');
  if (!valid) text = text.replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`);
  text = printable(text);
  return `${quoted ? `"${text}"` : text}${whole.length > bytes.length ? '…' : ''}`;
}

export function formatIp(bytes: Buffer): string {
  if (bytes.length === 4) return bytes.join('.');
  const address = bytes.toString('hex').replace(/.{4}(?!$)/g, '$&:');
  return new SocketAddress({ address, family: 'ipv6' }).address;
}

function readBits(bytes: Buffer, offset: number, bits: number): bigint {
  if (offset === 0 && bytes.length >= 8 && bits <= 64) return BigInt.asUintN(bits, bytes.readBigUInt64LE(0));
  let value = 0n;
  const last = Math.min(Math.ceil((offset + bits) / 8), bytes.length) - 1;
  for (let at = last; at >= offset >> 3; at--) value = (value << 8n) | BigInt(bytes[at]);
  return BigInt.asUintN(bits, value >> BigInt(offset & 7));
}

function formatInteger(type: IntegerType, raw: bigint, bits: number, style: ValueStyle): string {
  const value = type.signed ? BigInt.asIntN(bits, raw) : raw;
  if (type.role === 'bool' && raw <= 1n) return String(raw === 1n);
  const enumerator = type.enumerators.find((candidate) => candidate.value === value);
  if (enumerator !== undefined) return printable(enumerator.name);
  // The kernel keeps code addresses in unsigned longs as often as in pointers.
  return (bits === 64 && !type.signed ? style.nameAddress(value) : null) ?? String(value);
}

function formatMembers(type: RecordType, bytes: Buffer, style: ValueStyle): string {
  const shown = type.fields.filter((field) => field.type.size > 0 && (field.name !== '' || field.bitSize === 0));
  const members = shown.map(({ name, type, bitOffset, bitSize }) => {
    const text =
      bitSize > 0 && type.kind === 'integer'
        ? formatInteger(type, readBits(bytes, bitOffset, bitSize), bitSize, style)
        : formatValue(type, bytes.subarray(bitOffset >> 3, (bitOffset >> 3) + type.size), style);
    return name === '' ? text : `${printable(name)}=${text}`;
  });
  return `{${members.join(', ')}}`;
}

/** `None`, `Some(5)`, `Move{x=1, y=2}`. Null if the tag names no variant. */
function formatVariant({ tag, variants }: RustEnum, bytes: Buffer, style: ValueStyle): string | null {
  const found = tag && readBits(bytes, tag.bitOffset, tag.type.size * 8);
  const variant = variants.find(({ value }) => value === found) ?? variants.find(({ value }) => value === null);
  if (variant === undefined) return null;
  const [name, { type }] = [printable(variant.name), variant];
  if (type.kind !== 'record' || type.fields.length === 0) return name;
  if (!type.fields.every((field) => /^__\d+$/.test(field.name))) return name + formatMembers(type, bytes, style);
  const inSourceOrder = [...type.fields].sort(
    (left, right) => Number(left.name.slice(2)) - Number(right.name.slice(2)),
  );
  const values = inSourceOrder.map((field) =>
    field.type.size === 0 ? '()' : formatValue(field.type, bytes.subarray(field.bitOffset >> 3), style),
  );
  return `${name}(${values.join(', ')})`;
}

/** `bytes` starts with the value, and may go on past it. */
export function formatValue(type: CType, bytes: Buffer, style: ValueStyle): string {
  switch (type.kind) {
    case 'integer': {
      const ordered = type.bigEndian === 'decoded' ? Buffer.from(bytes.subarray(0, type.size)).reverse() : bytes;
      return formatInteger(type, readBits(ordered, 0, type.size * 8), type.size * 8, style);
    }
    case 'pointer': {
      const address = readBits(bytes, 0, 64);
      return style.nameAddress(address) ?? hex(address);
    }
    case 'record': {
      const [rustEnum, inner] = [rustEnumOf(type), { ...style, quoted: true }];
      const variant = rustEnum && formatVariant(rustEnum, bytes, inner);
      return variant ?? formatMembers(type, bytes, inner);
    }
    case 'array': {
      const { element, count } = type;
      const whole = bytes.subarray(0, type.size);
      if (element.kind === 'integer' && element.role === 'char') return formatText(whole, style.quoted);
      if (element.kind === 'integer' && element.size === 1 && !element.signed && element.role !== 'bool') {
        return whole.toString('hex').replace(/..(?!$)/g, '$&:');
      }
      const at = (index: number): Buffer => whole.subarray(index * element.size, (index + 1) * element.size);
      const inner = { ...style, quoted: true };
      return `[${Array.from({ length: count }, (_, index) => formatValue(element, at(index), inner)).join(', ')}]`;
    }
    default:
      if (type.kind === 'float' && type.size === 8 && bytes.length >= 8) return String(bytes.readDoubleLE(0));
      if (type.kind === 'float' && type.size === 4 && bytes.length >= 4) return formatFloat(bytes.readFloatLE(0));
      return hex(readBits(bytes, 0, type.size * 8));
  }
}

/** With the fewest digits that name this float and no other. */
function formatFloat(value: number): string {
  for (let digits = 1; digits < 9; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) === value) return String(rounded);
  }
  return String(Number(value.toPrecision(9)));
}
