// The sampled part of the sum or the difference of two periods.

import { functionKey } from '../sites/model';
import { COST_OBSTACLES, judgeCost } from './cost';
import type { Profile, ProfileFunction } from './profile';
import type { CallCost, CostEvidence, SampleCounts } from './sampling';

type Arithmetic = (later: number, earlier: number) => number;

const COUNTS: (keyof SampleCounts)[] = ['samples', 'lost', 'idle', 'untallied', 'cutShort'];
const EVIDENCE: (keyof CostEvidence)[] = ['samples', 'probeSamples', 'maybeProbe', 'maybeCallees', 'maybeMissed'];

const keyOf = ({ name, declared }: ProfileFunction): string => functionKey(name, declared);

/** `counted` is the two periods with their hits combined. */
export function withSamplesCombined(
  counted: Profile,
  [later, earlier]: readonly [Profile, Profile],
  operation: Arithmetic,
): Profile {
  if (later.sampling === undefined || earlier.sampling === undefined) return counted;
  const combined = <Name extends string>(names: Name[], now: Record<Name, number>, before?: Record<Name, number>) =>
    Object.fromEntries(names.map((name) => [name, operation(now[name], before?.[name] ?? 0)])) as Record<Name, number>;
  const sampling = { ...later.sampling, ...combined(COUNTS, later.sampling, earlier.sampling) };
  const earlierFunctions = new Map(earlier.functions.map((entry) => [keyOf(entry), entry]));
  const costOf = (entry: ProfileFunction, now: ProfileFunction, cost: CallCost): CallCost => {
    const before = earlierFunctions.get(keyOf(entry));
    // A function that was detached and attached again has started from zero.
    const isRestarted = later.start === earlier.start && now.sites[0]?.startedAt !== before?.sites[0]?.startedAt;
    const evidence = combined(EVIDENCE, cost, isRestarted ? undefined : before?.cost);
    return judgeCost(
      evidence,
      cost.note && COST_OBSTACLES.includes(cost.note.code) ? cost.note : null,
      entry,
      sampling,
    );
  };
  return {
    ...counted,
    sampling,
    ...(later.paths && earlier.paths && { paths: later.paths.combine(earlier.paths, operation) }),
    functions: counted.functions.map((entry, index) => {
      const now = later.functions[index];
      return now.cost === undefined ? entry : { ...entry, cost: costOf(entry, now, now.cost) };
    }),
  };
}
