// A function's signature from its BTF, decoded once however many sites it has.

import type { Btf } from '../btf/btf';
import { prototypeOf, sizeOf, spellType } from '../btf/types';
import type { Parameter } from './model';

export interface Signature {
  readonly returnType: string;
  readonly returnTypeId: number;
  /** Without a variadic tail. */
  readonly params: readonly Omit<Parameter, 'location'>[];
}

/** A function's sites are mostly decoded together, and the signatures of a whole kernel would take 50 MB. */
const MOST_KEPT = 256;

export class Signatures {
  private readonly known = new Map<number, Signature>();

  constructor(private readonly btf: Btf) {}

  of(funcId: number): Signature {
    let signature = this.known.get(funcId);
    if (signature === undefined) {
      const { btf } = this;
      const { returnTypeId, params } = prototypeOf(btf, funcId);
      const named = params.at(-1)?.typeId === 0 ? params.slice(0, -1) : params;
      signature = {
        returnType: spellType(btf, returnTypeId),
        returnTypeId,
        params: named.map(({ name, typeId }) => ({
          name,
          typeId,
          type: spellType(btf, typeId),
          size: sizeOf(btf, typeId),
        })),
      };
      if (this.known.size === MOST_KEPT) this.known.clear();
      this.known.set(funcId, signature);
    }
    return signature;
  }
}
