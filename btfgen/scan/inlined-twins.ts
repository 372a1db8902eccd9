// Functions whose instances may stand for the calls of another.
//
// GCC folds identical functions before it inlines the larger ones, and then describes every call as the survivor's. All
// that is left of the other is a definition with no code, which unlike that of an inlined function has no DW_AT_inline.

import { Attribute, DW_TAG } from '../../src/dwarf/constants';
import { Entry } from '../../src/dwarf/entry';
import type { Unit } from '../../src/dwarf/unit';
import { addCaveat } from './made-up-scopes';
import type { ScannedOrigin } from './origins';
import type { Origin, Scope } from './scope';
import type { SourcePaths } from './source-paths';

/** A function whose only calls were dead code leaves the same definition. Twins are nearly always written together. */
const MAX_LINES_APART = 64;

export class InlinedTwins {
  private readonly entry = new Entry();
  private readonly child = new Entry();

  constructor(private readonly paths: SourcePaths) {}

  /** After planning. `definitions` are the positions of the unit's functions that have no code. */
  doubt(unit: Unit, definitions: Int32Array, bodies: readonly Scope[][]): void {
    const { entry } = this;
    if (!unit.flat || !unit.producer.startsWith('GNU C')) return;
    for (let at = 0; at < definitions.length; at++) {
      entry.open(unit, definitions[at]);
      if (entry.has(Attribute.inline) || !entry.has(Attribute.declLine)) continue;
      entry.read();
      this.doubtTwinsOf(unit, bodies);
    }
  }

  /** Of the definition that `entry` is on. */
  private doubtTwinsOf(unit: Unit, bodies: readonly Scope[][]): void {
    const { entry } = this;
    const file = this.paths.declaredFile(entry);
    const line = entry.number(Attribute.declLine);
    const shape = this.shapeOf(entry);
    const verdicts = new Map<Origin, boolean>();
    for (const body of bodies) {
      for (let at = 1; at < body.length; at++) {
        const { origin } = body[at];
        if (origin.file !== file || Math.abs(origin.line - line) > MAX_LINES_APART) continue;
        if (!verdicts.has(origin))
          verdicts.set(origin, this.shapeOf(entry.follow(unit, (origin as ScannedOrigin).reference)) === shape);
        if (verdicts.get(origin)) addCaveat([body[at]], 'inlined-twin');
      }
    }
  }

  /** Whether it has a result, and its parameters and variables by name. Their types may differ where the code does not. */
  private shapeOf(definition: Entry): string {
    const { child } = this;
    let shape = String(definition.has(Attribute.type));
    for (let more = child.firstChildOf(definition); more; more = child.nextSibling()) {
      if (child.tag === DW_TAG.formal_parameter) shape += ` (${child.string(Attribute.name)})`;
      else if (child.tag === DW_TAG.variable) shape += ` ${child.string(Attribute.name)}`;
    }
    return shape;
  }
}
