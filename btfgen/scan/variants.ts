// One call of a C++ function can pass through several pieces of code that all have its name and line, and must count at
// exactly one. Under the Itanium ABI a thunk leads to the function; a deleting destructor (D0) calls the complete-object
// one (D1), which may call the base-object one (D2); and a constructor's C1 may call its C2. Any of them may have the
// next inlined into it.

import type { Unit } from '../../src/dwarf/unit';
import type { FunctionSymbol } from '../image/function-symbols';
import type { MappedImage } from '../image/mapped-image';
import { addCaveat, bodyAt } from './made-up-scopes';
import type { OriginReader } from './origins';
import { type Origin, type Scope, SPLIT_TAIL } from './scope';
import { type Departure, transfersFrom } from './straight-runs';
import { familyOf, isSharedSymbol, isTailName, namesOf, symbolStem, thunkTarget, variantNumber } from './symbol-names';

const VARIANT = 'abi-variant';
/** clang's minimal debug information has no classes, so a destructor may be unqualified. */
const STRUCTOR = /(?:^|::)~[^:]*$|(?:^|::)([^:]+)::\1$/;
const DELETING = 0;
/** GCC describes every inlined variant as this one. */
const UNIFIED = 4;
const UNKNOWN = -1;

function isSameSource(left: Origin, right: Origin): boolean {
  return left.name === right.name && left.line === right.line && left.file === right.file;
}

function holds({ ranges }: Scope, address: number): boolean {
  return ranges.some((begin, at) => at % 2 === 0 && address >= begin && address < ranges[at + 1]);
}

/** A function's own tail, inlined back into it. */
export function isOwnTail({ leftOut, origin, parent }: Scope): boolean {
  return leftOut === SPLIT_TAIL && parent?.origin.functionIndex === origin.functionIndex;
}

/** Whether an instance stands for no call in the source, but is more of its parent. */
export function continuesParent(scope: Scope): boolean {
  return scope.parent !== null && (scope.leftOut === VARIANT || isOwnTail(scope));
}

interface Variant {
  /** Empty when the mangled name is not known. */
  readonly family: string;
  readonly number: number;
}

interface SymbolIndex {
  /** By the name of their target. */
  readonly thunks: Map<string, FunctionSymbol[]>;
  /** By family: the highest variant that has a symbol. */
  readonly lastVariants: Map<string, number>;
}

export class Variants {
  private index: SymbolIndex | null = null;
  /** The unit's bodies of which a thunk holds a copy. */
  private copied: Scope[][] = [];
  private byGcc = false;
  /** Only a shared library calls its own functions through the PLT. */
  private readonly isLibrary: boolean;

  constructor(
    private readonly image: MappedImage,
    private readonly origins: OriginReader,
  ) {
    this.isLibrary = image.kind === 'program' && !image.sections.some(({ name }) => name === '.interp');
  }

  /** Before planning. GCC inlines a function into its thunks and describes none of that, so each gets a body here. */
  addThunks(unit: Unit, bodies: Scope[][]): void {
    const { image } = this;
    this.copied = [];
    this.byGcc = unit.producer.startsWith('GNU');
    if (!this.byGcc || this.symbols.thunks.size === 0) return;
    const withInstances = new Set(bodies.filter((body) => body.length > 1).map(([root]) => root.entry));
    for (const body of [...bodies]) {
      const [{ entry, origin }] = body;
      const symbol = image.functionAt(entry);
      if (symbol === null || isTailName(symbol.name)) continue;
      const names = this.ownNames(unit, origin, symbol).filter((name) => name === symbolStem(name));
      for (const thunk of new Set(names.flatMap((name) => this.symbols.thunks.get(name) ?? []))) {
        if (withInstances.has(thunk.start) || this.leadsOn(thunk, familyOf(names[0]))) continue;
        bodies.push([bodyAt(thunk, origin)]);
        this.copied.push(body);
      }
    }
  }

  /** After planning: leaves out all but one scope of each chain. */
  leaveOut(unit: Unit, bodies: readonly (readonly Scope[])[]): void {
    for (const body of bodies) {
      const [root] = body;
      const symbol = this.image.functionAt(root.entry);
      if (symbol !== null && root.argumentsAt >= 0 && namesOf(symbol).every((name) => thunkTarget(name) !== null))
        root.leftOut ??= VARIANT;
      this.leaveOutStructors(unit, body);
    }
    for (const body of this.copied) addCaveat(body.slice(1), 'copied-into-thunk');
  }

  private get symbols(): SymbolIndex {
    if (this.index !== null) return this.index;
    const index: SymbolIndex = { thunks: new Map(), lastVariants: new Map() };
    for (const symbol of this.image.functions) {
      for (const name of namesOf(symbol)) {
        if (!name.startsWith('_Z') || isTailName(name)) continue;
        const target = thunkTarget(name);
        if (target !== null && index.thunks.get(target)?.push(symbol) === undefined) index.thunks.set(target, [symbol]);
        const number = this.isLibrary ? variantNumber(name) : UNKNOWN;
        if (number > (index.lastVariants.get(familyOf(name)) ?? DELETING))
          index.lastVariants.set(familyOf(name), number);
      }
    }
    this.index = index;
    return index;
  }

  /** Those of a symbol's names that are this function's, where identical functions were folded. */
  private ownNames(unit: Unit, origin: Origin, symbol: FunctionSymbol): string[] {
    const names = namesOf(symbol);
    if (!isSharedSymbol(symbol)) return names;
    const family = familyOf(this.origins.linkageNameOf(unit, origin));
    const own = names.filter((name) => familyOf(name) === family);
    return own.length > 0 ? own : names;
  }

  /** The names of the function that a transfer enters; null if it goes through a pointer or the PLT. */
  private entered({ target }: Departure): string[] | null {
    const symbol = target === null ? null : this.image.functionAt(target);
    // mold gives PLT entries symbols.
    if (symbol === null || symbol.name.includes('$plt')) return null;
    return symbol.start === target ? namesOf(symbol).filter((name) => !isTailName(name)) : [];
  }

  /** A call of itself that no branch guards cannot be the function's own recursion. */
  private leadsOn(thunk: FunctionSymbol, family: string): boolean {
    const isOwn = (name: string): boolean => familyOf(thunkTarget(name) ?? name) === family;
    return transfersFrom(this.image, thunk.start)?.some((transfer) => this.entered(transfer)?.some(isOwn)) ?? true;
  }

  private variantOf(unit: Unit, { parent, entry, origin }: Scope): Variant {
    const symbol = parent === null ? this.image.functionAt(entry) : null;
    const names = symbol === null ? [this.origins.linkageNameOf(unit, origin)] : this.ownNames(unit, origin, symbol);
    const number = Math.max(...names.map(variantNumber));
    return { family: familyOf(names[0]), number: symbol === null && number === UNIFIED ? UNKNOWN : number };
  }

  private leaveOutStructors(unit: Unit, body: readonly Scope[]): void {
    const variants = new Map<Scope | null, Variant>();
    /** For each variant: the scopes directly inside it, and the one of them that is the next variant. */
    const children = new Map<Scope | null, Scope[]>();
    const inlinedNext = new Map<Scope, Scope>();
    for (const scope of body) {
      const { parent, origin } = scope;
      children.get(parent)?.push(scope);
      if (!STRUCTOR.test(origin.name)) continue;
      const variant = this.variantOf(unit, scope);
      variants.set(scope, variant);
      children.set(scope, []);
      const outer = variants.get(parent);
      if (parent === null || outer === undefined || !isSameSource(origin, parent.origin)) continue;
      // A variant calls the next before it does anything else, which a recursion or another instance of a template
      // (the destructor of a vector's vectors) does not.
      const isNext =
        outer.number === DELETING ||
        (outer.number !== UNKNOWN && variant.number > outer.number && variant.family === outer.family) ||
        (scope.entry === parent.entry && origin.functionIndex === parent.origin.functionIndex);
      if (!isNext) continue;
      if (scope.leftOut !== SPLIT_TAIL) inlinedNext.set(parent, scope);
      scope.leftOut ??= VARIANT;
    }
    // Where the innermost calls the next out of line, the call counts there.
    const passesOn = new Set<Scope>();
    for (const [scope, variant] of [...variants].reverse()) {
      if (scope === null) continue;
      const next = inlinedNext.get(scope);
      if (next === undefined ? !this.callsNext(scope, variant, children.get(scope) ?? []) : !passesOn.has(next))
        continue;
      passesOn.add(scope);
      scope.leftOut ??= VARIANT;
    }
  }

  private callsNext(scope: Scope, { family, number }: Variant, children: readonly Scope[]): boolean {
    const isBody = scope.parent === null;
    const run = transfersFrom(this.image, scope.entry);
    if (run === null) return isBody && number === DELETING;
    const own = run.filter(
      ({ address }) => (isBody || holds(scope, address)) && !children.some((child) => holds(child, address)),
    );
    return own.some((transfer, index) => {
      const names = this.entered(transfer);
      if (names !== null) {
        const called = names.filter((name) => familyOf(name) === family);
        return number === UNKNOWN
          ? called.length > 0 && transfer.isFirstAct
          : called.some((name) => variantNumber(name) > number);
      }
      // The last call of a deleting destructor frees the object. Of the others, only clang's call a variant.
      const mayBeNext = number === DELETING ? own.length > 1 : number !== UNKNOWN && !this.byGcc;
      return index === 0 && mayBeNext && (this.symbols.lastVariants.get(family) ?? UNKNOWN) > number;
    });
  }
}
