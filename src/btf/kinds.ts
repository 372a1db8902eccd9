// The constants and record shapes of BTF, as Linux 7.4 defines them in include/uapi/linux/btf.h.

export const BTF_MAGIC = 0xeb9f;
export const MAX_TYPE_ID = 0xfffff;
export const MAX_NAME_OFFSET = 0xffffff;
export const MAX_VLEN = 0xffffff;

export enum Kind {
  VOID,
  INT,
  PTR,
  ARRAY,
  STRUCT,
  UNION,
  ENUM,
  FWD,
  TYPEDEF,
  VOLATILE,
  CONST,
  RESTRICT,
  FUNC,
  FUNC_PROTO,
  VAR,
  DATASEC,
  FLOAT,
  DECL_TAG,
  TYPE_TAG,
  ENUM64,
  LOC_PARAM,
  LOC_PROTO,
  LOCSEC,
}

/** By kind: the words that follow a record's three-word head once, and once for each of its `vlen` elements. */
export const FIXED_WORDS: readonly number[] = [0, 1, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0];
export const ELEMENT_WORDS: readonly number[] = [0, 0, 0, 0, 3, 3, 2, 0, 0, 0, 0, 0, 0, 2, 0, 3, 0, 0, 0, 3, 1, 1, 3];

export const INT_SIGNED = 1;
export const INT_CHAR = 2;
export const INT_BOOL = 4;

export const LOC_SIGNED = 0x01;
export const LOC_CONST = 0x02;
export const LOC_ADDR = 0x04;
export const LOC_REG = 0x08;
export const LOC_DEREF = 0x10;
export const LOC_OFFSET = 0x20;
/** The register number that stands for DWARF's frame base, which BTF gives no way to compute. */
export const LOC_FRAME_BASE = 0xffffffff;
export const MAX_LOC_PARAM_SIZE = 16;

/** A LOCSEC is named by this and its ELF section: `inline.text`. */
export const LOCSEC_PREFIX = 'inline';

export function infoWord(kind: Kind, vlen: number, kindFlag = false): number {
  return ((kindFlag ? 0x80000000 : 0) | (kind << 24) | vlen) >>> 0;
}
