// Finds an argument that GCC gave no location, where the copy begins by passing it on to another function.
//
// The function's own out-of-line body shows that it does: there the callee is inlined, and one of its parameters is in
// the register in which the argument arrived. In the copy, the calling convention says where that parameter is at the call.

import { type DecodedInstruction, Flow, type InstructionSet } from '../../src/arch/instruction-set';
import { instructionSetOf } from '../../src/arch/instruction-sets';
import type { LineRows } from '../../src/dwarf/line-rows';
import type { Unit } from '../../src/dwarf/unit';
import type { MappedImage } from '../image/mapped-image';
import { RowIndex } from '../plan/row-index';
import type { OriginReader } from '../scan/origins';
import type { Scope, SitePlan } from '../scan/scope';
import { type ArgumentTable, NO_ARGUMENT } from './argument-table';
import { argumentPlaces } from './convention';
import type { ArgumentLocator, ArgumentShape } from './locator';
import { PassingReader } from './passing';

const MAX_INSTRUCTIONS = 16;

/** The low bytes of a register, as it was at the start of a run of instructions. */
interface Source {
  readonly register: number;
  readonly size: number;
}

interface Run {
  /** The instruction at which it stopped, which has not run. */
  readonly end: number;
  /** By register: what it then holds. */
  readonly sources: readonly (Source | null)[];
}

export class ForwardedArguments {
  private readonly isa: InstructionSet;
  private readonly decoder: DecodedInstruction;
  private readonly passing = new PassingReader();
  /** By `functionIndex`: the bodies that serve any caller, and have something inlined. */
  private generic = new Map<number, readonly Scope[]>();
  private unit!: Unit;
  private rows!: LineRows;
  private rowIndex: RowIndex | null = null;

  constructor(
    private readonly image: MappedImage,
    private readonly origins: OriginReader,
    private readonly locator: ArgumentLocator,
    private readonly table: ArgumentTable,
  ) {
    this.isa = instructionSetOf(image.architecture);
    this.decoder = this.isa.newDecoder();
  }

  /** Only C from GCC: clang's callers do not set what a callee does not use, and in C++ a name is not a symbol. */
  enterUnit(unit: Unit, bodies: readonly (readonly Scope[])[], rows: LineRows): void {
    this.unit = unit;
    this.rows = rows;
    this.rowIndex = null;
    this.passing.forget();
    this.generic = new Map();
    if (this.isa.copiedBy === undefined || !/^GNU C\d/.test(unit.producer)) return;
    for (const body of bodies) {
      const { entry, origin } = body[0];
      const symbol = body.length > 1 ? this.image.functionAt(entry) : null;
      if (symbol?.isLocal === false && symbol.name === origin.name) this.generic.set(origin.functionIndex, body);
    }
  }

  /**
   * Fills in what it can of `found`, the numbers of a copy's arguments at its site. `shapesOf` gives those of a function's
   * parameters. It leaves the locator at another site.
   */
  fill(copy: Scope, site: SitePlan, found: Int32Array, shapesOf: (scope: Scope) => ArgumentShape[]): void {
    const body = this.generic.get(copy.origin.functionIndex);
    if (body === undefined || site.address !== copy.entry) return;
    const atCall = this.runFrom(site.address);
    if (atCall === null || this.decoder.flow !== Flow.Call) return;
    const target = atCall.end + this.decoder.length + this.decoder.distance;
    const symbol = this.image.functionAt(target)?.name;
    const [root, ...inlined] = body;
    const [callee, ...others] = inlined.filter(({ parent, origin }) => parent === root && origin.name === symbol);
    if (callee?.sites.length !== 1 || root.sites.length !== 1 || others.length > 0) return;
    if (!this.isCallOf(callee, copy, atCall.end)) return;
    const atCallee = this.runFrom(root.sites[0].address, callee.sites[0].address);
    if (atCallee?.end !== callee.sites[0].address) return;

    const [shapes, calleeShapes] = [shapesOf(root), shapesOf(callee)];
    const arrived = this.registersAt(root, root, shapes);
    const passed = this.registersAt(root, callee, calleeShapes);
    for (const [parameter, place] of this.registersOfCall(callee).entries()) {
      const size = calleeShapes[parameter] >> 1;
      const [there, here] = [atCallee.sources[passed[parameter]], atCall.sources[place]];
      if (!there || !here || Math.min(there.size, here.size) < size) continue;
      const index = arrived.indexOf(there.register);
      if (index >= 0 && found[index] === NO_ARGUMENT && shapes[index] === calleeShapes[parameter])
        found[index] = this.table.add({ kind: 'register', register: here.register }, size);
    }
  }

  /** Follows copies of registers up to `stop`, or to the first transfer, which it leaves in the decoder. */
  private runFrom(start: number, stop = -1): Run | null {
    const { decoder, isa } = this;
    let sources = Array.from({ length: 32 }, (_, register): Source | null => ({ register, size: 8 }));
    for (let end = start, count = 0; count < MAX_INSTRUCTIONS; end += decoder.length, count++) {
      const code = this.image.read(end, isa.longestInstruction);
      if (code === null || !decoder.decode(code, 0, code.length)) break;
      if (end === stop || decoder.flow !== Flow.Next) return { end, sources };
      // The kernel may make a jump of it.
      if (decoder.isNop) break;
      const copied = isa.copiedBy?.(decoder) ?? null;
      const source = copied && sources[copied.register];
      const value = copied && source && { ...source, size: Math.min(source.size, copied.size) };
      const { registers } = isa.writesOf(decoder);
      sources = sources.map((held, register) => (((registers >> register) & 1) === 0 ? held : value));
    }
    return null;
  }

  /** Whether the instruction is in `copy`, at the place in the source where `callee` is called. */
  private isCallOf(callee: Scope, { ranges }: Scope, address: number): boolean {
    this.rowIndex ??= new RowIndex(this.rows);
    const [file, line, column] = this.rowIndex.positionAt(address);
    const isInCopy = ranges.some((begin, at) => at % 2 === 0 && address >= begin && address < ranges[at + 1]);
    return isInCopy && file === callee.callFile && line === callee.callLine && column === callee.callColumn;
  }

  /** By parameter; -1 for one that is in no register. */
  private registersAt(body: Scope, scope: Scope, shapes: readonly ArgumentShape[]): number[] {
    this.locator.enterSite(body, scope.sites[0]);
    return shapes.map((shape, index) => {
      const location = this.table.locations[this.locator.locate(scope, index, shape)];
      return location?.kind === 'register' ? location.register : -1;
    });
  }

  /** The same by the calling convention. */
  private registersOfCall({ origin }: Scope): number[] {
    const { unit, passing } = this;
    const prototype = this.origins.prototypeOf(unit, origin);
    const hasResultPointer = prototype && passing.needsResultPointer(unit, prototype.result);
    if (prototype === null || hasResultPointer === null) return [];
    const passings = prototype.parameters.map(({ type }) => passing.ofParameter(unit, type));
    return argumentPlaces(this.image.architecture, passings, hasResultPointer, false).map(({ location }) =>
      location?.kind === 'register' ? location.register : -1,
    );
  }
}
