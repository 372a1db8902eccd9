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

type SpelledType = Pick<Parameter, 'type' | 'size'>;

/** A function's sites are mostly decoded together, and the signatures of a whole kernel would take 50 MB. */
const MOST_KEPT = 256;

export class Signatures {
  private known = new Map<number, Signature>();
  private readonly types = new Map<number, SpelledType>();

  constructor(private readonly btf: Btf) {}

  of(funcId: number): Signature {
    let signature = this.known.get(funcId);
    if (signature === undefined) {
      const { returnTypeId, params } = prototypeOf(this.btf, funcId);
      const named = params.at(-1)?.typeId === 0 ? params.slice(0, -1) : params;
      signature = {
        returnType: this.typeOf(returnTypeId).type,
        returnTypeId,
        params: named.map(({ name, typeId }) => {
          const { type, size } = this.typeOf(typeId);
          return { name, typeId, type, size };
        }),
      };
      if (this.known.size === MOST_KEPT) this.known = new Map();
      this.known.set(funcId, signature);
    }
    return signature;
  }

  private typeOf(typeId: number): SpelledType {
    let spelled = this.types.get(typeId);
    if (spelled === undefined) {
      spelled = { type: spellType(this.btf, typeId), size: sizeOf(this.btf, typeId) };
      this.types.set(typeId, spelled);
    }
    return spelled;
  }
}
