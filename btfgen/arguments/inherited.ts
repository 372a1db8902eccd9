// Finds the arguments of a call that GCC deleted, where they are its caller's own parameters.
//
// The copies that kept the call show that: as both functions begin, a parameter of each is in the same place.

import type { Scope, SitePlan } from '../scan/scope';
import { type ArgumentTable, NO_ARGUMENT } from './argument-table';
import type { ArgumentLocator, ArgumentShape } from './locator';

/** In place of the index of a caller's parameter: the copy shows nothing, or shows that the argument is something else. */
const NOT_SHOWN = -1;
const REFUTED = -2;

function bodyOf(scope: Scope): Scope {
  return scope.parent === null ? scope : bodyOf(scope.parent);
}

function agreed(one: number, other: number): number {
  if (one === NOT_SHOWN || other === NOT_SHOWN) return one === NOT_SHOWN ? other : one;
  return one === other ? one : REFUTED;
}

export class InheritedArguments {
  private readonly sources = new WeakMap<readonly Scope[], number[]>();

  constructor(
    private readonly locator: ArgumentLocator,
    private readonly table: ArgumentTable,
    private readonly shapesOf: (scope: Scope) => ArgumentShape[],
  ) {}

  /** The arguments of `scope`, which is a deleted call or one of its callers. */
  at(scope: Scope, site: SitePlan): number[] {
    const { witnesses, parent } = scope;
    if (witnesses === undefined || parent === null) return this.located(scope, site);
    let sources = this.sources.get(witnesses);
    if (sources === undefined) {
      const shown = witnesses.map((witness) => this.sourcesIn(witness));
      sources = this.shapesOf(scope).map((_, index) =>
        shown.reduce((sofar, each) => agreed(sofar, each[index] ?? NOT_SHOWN), NOT_SHOWN),
      );
      this.sources.set(witnesses, sources);
    }
    const passed = this.at(parent, site);
    return sources.map((source) => passed[source] ?? NO_ARGUMENT);
  }

  /** For each parameter of `instance`: which of its caller's it is given. */
  private sourcesIn(instance: Scope): number[] {
    const { parent } = instance;
    const site = instance.sites.find(({ address, view }) => address === instance.entry && view === instance.entryView);
    if (parent === null || site === undefined) return [];
    const atStart = this.located(parent, { ...site, view: parent.entryView });
    const atCall = this.located(parent, site);
    const isVariable = (argument: number): boolean => argument !== NO_ARGUMENT && this.table.registers[argument] !== 0;
    // With an index of 0, `items + index` is in the same place as `items`.
    const isGeneral = atCall.every(isVariable);
    return this.located(instance, site).map((argument) => {
      const source = atCall.indexOf(argument);
      if (!isVariable(argument)) return NOT_SHOWN;
      if (source < 0) return isGeneral ? REFUTED : NOT_SHOWN;
      // The statement may change the parameter that it passes.
      if (atStart[source] !== argument) return REFUTED;
      return isGeneral && source === atCall.lastIndexOf(argument) ? source : NOT_SHOWN;
    });
  }

  private located(scope: Scope, site: SitePlan): number[] {
    this.locator.enterSite(bodyOf(scope), site);
    return this.shapesOf(scope).map((shape, index) => this.locator.locate(scope, index, shape));
  }
}
