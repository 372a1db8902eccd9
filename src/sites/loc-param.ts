// Between a `Location` and the LOC_PARAM record that says the same.

import type { Btf } from '../btf/btf';
import {
  infoWord,
  Kind,
  LOC_ADDR,
  LOC_CONST,
  LOC_DEREF,
  LOC_FRAME_BASE,
  LOC_OFFSET,
  LOC_REG,
  LOC_SIGNED,
  MAX_LOC_PARAM_SIZE,
} from '../btf/kinds';
import type { Location } from './location';

function halves(value: bigint): [number, number] {
  return [Number(BigInt.asUintN(32, value)), Number(BigInt.asUintN(32, value >> 32n))];
}

function withOffset(flags: number, register: number, offset: bigint): number[] {
  if (offset === 0n) return [flags, register];
  const [low, high] = halves(offset);
  // Always SIGNED: without it, upstream's readers disagree on how an offset is extended.
  const head = [flags | LOC_OFFSET | LOC_SIGNED, register, low];
  return BigInt.asIntN(32, offset) === offset ? head : [...head, high];
}

function flagsAndValues(location: Location, size: number): number[] | null {
  switch (location.kind) {
    case 'register':
      return [LOC_REG, location.register];
    case 'pair':
      return [LOC_REG, location.low, location.high];
    case 'offset':
      return withOffset(LOC_REG, location.register, location.offset);
    case 'memory':
      return withOffset(LOC_REG | LOC_DEREF, location.register, location.offset);
    case 'constant': {
      if (size > 8) return null;
      const values = halves(BigInt.asUintN(size * 8, location.value)).slice(0, size > 4 ? 2 : 1);
      return [location.value < 0n ? LOC_CONST | LOC_SIGNED : LOC_CONST, ...values];
    }
    case 'address':
      return size === 8 && location.offset >= 0n ? [LOC_CONST | LOC_ADDR, ...halves(location.offset)] : null;
    case 'expression':
      return null;
  }
}

/** The record's words, or null if LOC_PARAM cannot say it. */
export function locParamRecord(location: Location, size: number): number[] | null {
  const payload = size >= 1 && size <= MAX_LOC_PARAM_SIZE ? flagsAndValues(location, size) : null;
  return payload && [0, infoWord(Kind.LOC_PARAM, payload.length - 1), size, ...payload];
}

/** Null for slot 0 and for the frame base, which cannot be computed without unwind tables. */
export function readLocParam(btf: Btf, id: number): Location | null {
  if (id === 0) return null;
  if (btf.kind(id) !== Kind.LOC_PARAM) throw btf.error(id, `type ${id} is used as a location but is no LOC_PARAM`);
  const [, , size, flags, ...values] = btf.record(id);
  const signed = (flags & LOC_SIGNED) !== 0;
  const number = (words: number[], bits: number): bigint => {
    const value = BigInt(words[0]) | (BigInt(words[1] ?? 0) << 32n);
    return signed ? BigInt.asIntN(bits, value) : value;
  };
  const form = flags & ~LOC_SIGNED;
  const count = values.length;
  if (
    (form === LOC_CONST || form === (LOC_CONST | LOC_ADDR)) &&
    size >= 1 &&
    size <= 8 &&
    count === (size > 4 ? 2 : 1)
  ) {
    const value = number(values, size * 8);
    return form === LOC_CONST ? { kind: 'constant', value } : { kind: 'address', offset: value };
  }
  const [register, ...rest] = values;
  let location: Location;
  if (flags === LOC_REG && count === 1) location = { kind: 'register', register };
  else if (flags === LOC_REG && count === 2) location = { kind: 'pair', low: register, high: rest[0] };
  else if (flags === (LOC_REG | LOC_DEREF) && count === 1) location = { kind: 'memory', register, offset: 0n };
  else if ((form & ~LOC_DEREF) === (LOC_REG | LOC_OFFSET) && (count === 2 || count === 3)) {
    location = { kind: form & LOC_DEREF ? 'memory' : 'offset', register, offset: number(rest, rest.length * 32) };
  } else
    throw btf.error(
      id,
      `LOC_PARAM ${id} has flags 0x${flags.toString(16)}, size ${size} and ${count} values, which is not legal`,
    );
  return register === LOC_FRAME_BASE ? null : location;
}

/** One for each slot of the LOC_PROTO. `known` keeps those that have been read, by id, for the next call. */
export function readLocProto(btf: Btf, id: number, known = new Map<number, Location | null>()): (Location | null)[] {
  if (btf.kind(id) !== Kind.LOC_PROTO)
    throw btf.error(id, `type ${id} is used as a site's locations but is no LOC_PROTO`);
  const locations = new Array<Location | null>(btf.vlen(id));
  for (let slot = 0; slot < locations.length; slot++) {
    const param = btf.word(id, 3 + slot);
    locations[slot] = known.get(param) ?? readLocParam(btf, param);
    known.set(param, locations[slot]);
  }
  return locations;
}
