// Decides where each function is really entered, and which probes count those entries.

import type { CodeImage } from '../image/code-image';
import { NO_ADDRESS, type Planner, type Scope, SPLIT_TAIL, type UnitScopes } from '../scan/scope';

const TAIL_SYMBOL = /\.(part|cold)(\.|$)/;

function isInlinedTail(scope: Scope): boolean {
  const { origin, parent } = scope;
  return (
    parent !== null &&
    parent.origin.functionIndex === origin.functionIndex &&
    scope.callFile === origin.file &&
    scope.callLine === origin.line &&
    scope.callColumn === origin.column
  );
}

export function createPlanner(image: CodeImage): Planner {
  const caveats = image.architecture === 'x86-64' ? [] : ['flow-not-analysed'];
  const planScope = (scope: Scope): void => {
    const section = scope.entry === NO_ADDRESS ? null : image.sectionAt(scope.entry);
    if (section === null) {
      scope.leftOut = 'no-address';
    } else if (
      scope.parent === null ? TAIL_SYMBOL.test(image.functionAt(scope.entry)?.name ?? '') : isInlinedTail(scope)
    ) {
      scope.leftOut = SPLIT_TAIL;
    } else {
      const unreachable = image.kind !== 'program' && section.name.startsWith('.init');
      scope.sites = [
        { address: scope.entry, view: scope.entryView, probes: null, caveats, refusal: null, unreachable },
      ];
    }
  };
  return {
    plan(unit: UnitScopes): void {
      for (const body of unit.bodies) body.forEach(planScope);
    },
  };
}
