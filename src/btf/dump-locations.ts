// The text that bpftool gives an argument location and a site's signature. Damaged records are shown, not refused.

import { hex } from '../base/text';
import type { Btf } from './btf';
import { Kind, LOC_ADDR, LOC_CONST, LOC_DEREF, LOC_FRAME_BASE, LOC_OFFSET, LOC_REG, LOC_SIGNED } from './kinds';
import { prototypeOf } from './types';

export const INVALID = '<invalid>';
const MAX_RAW_WORDS = 8;
const MAX_SIGNATURE = 1023;

export function hasKind(btf: Btf, id: number, kind: Kind): boolean {
  return id < btf.endId && btf.kind(id) === kind;
}

function rawWords(values: Uint32Array): string {
  const words = Array.from(values.subarray(0, MAX_RAW_WORDS), (word) => `0x${word.toString(16).padStart(8, '0')}`);
  return `raw=[${words.join(', ')}${values.length > MAX_RAW_WORDS ? ', ...' : ''}]`;
}

/** A signed constant is as wide as the parameter, and a signed offset as wide as its words. */
function numberOf(words: Uint32Array, flags: number, size: number): bigint {
  const stored = BigInt(words[0]) | (BigInt(words[1] ?? 0) << 32n);
  if ((flags & LOC_SIGNED) === 0) return stored;
  const bytes = flags & LOC_CONST && size > 0 && size <= 8 ? size : words.length * 4;
  return BigInt.asIntN(bytes * 8, stored);
}

/** `reg5`, `*(reg3 + 0x8)`, `const -0x1`; `id` is a slot of a LOC_PROTO. */
export function dumpedLocation(btf: Btf, id: number): string {
  if (id === 0) return '<unavailable>';
  if (!hasKind(btf, id, Kind.LOC_PARAM)) return INVALID;
  const record = btf.record(id);
  const flags = record[3];
  const values = record.subarray(4);
  const registerCount = flags === LOC_REG ? Math.max(1, values.length) : flags & LOC_REG ? 1 : 0;
  const numberWords = values.length - registerCount;
  const hasNumber = (flags & (LOC_CONST | LOC_OFFSET)) !== 0;
  if (registerCount > 2 || (hasNumber ? numberWords < 1 || numberWords > 2 : numberWords !== 0))
    return rawWords(values);

  const names = Array.from(values.subarray(0, registerCount), (word) =>
    word === LOC_FRAME_BASE ? 'fbreg' : `reg${word}`,
  );
  let text = names.join(', ');
  if (hasNumber) {
    const value = numberOf(values.subarray(registerCount), flags, record[2]);
    const label = flags & LOC_ADDR ? 'address ' : flags & LOC_CONST ? 'const ' : '';
    text = label + (text === '' ? hex(value) : `${text} ${value < 0n ? `- ${hex(-value)}` : `+ ${hex(value)}`}`);
  }
  return flags & LOC_DEREF ? `*(${text})` : text;
}

/** `name(p1 [reg5], p2 [<unavailable>])`. */
export function signatureText(btf: Btf, funcId: number, locProtoId: number): string {
  if (!hasKind(btf, funcId, Kind.FUNC) || !hasKind(btf, locProtoId, Kind.LOC_PROTO)) return INVALID;
  const protoId = btf.sizeOrType(funcId);
  if (!hasKind(btf, protoId, Kind.FUNC_PROTO) || btf.vlen(protoId) !== btf.vlen(locProtoId)) return INVALID;
  const { params } = prototypeOf(btf, protoId);
  if (params.slice(0, -1).some(({ typeId }) => typeId === 0)) return INVALID;
  const parts = params.map(({ name, typeId }, index) =>
    typeId === 0 ? '...' : `${name || '(anon)'} [${dumpedLocation(btf, btf.word(locProtoId, 3 + index))}]`,
  );
  const text = `${btf.name(funcId) || '(anon)'}(${parts.join(', ')})`;
  return text.length > MAX_SIGNATURE ? `${text.slice(0, MAX_SIGNATURE - 3)}...` : text;
}
