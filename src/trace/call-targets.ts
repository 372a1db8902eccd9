// Names indirect calls by their targets: the probe before each reads the address, and the kernel tallies it.

import { type CallTarget, withCallTargets } from '../counts/call-targets';
import type { Profile } from '../counts/profile';
import type { Reading } from '../expr/reading';
import { bitsAt, operation, termPlace } from '../expr/term';
import { calleeAt } from '../select/code/call-sites';
import { requireCompanion } from '../sites/companion';
import type { Site } from '../sites/model';
import { placeOfAddress } from '../sites/ranges';
import { RANGES } from '../sites/ranges-file/reader';
import type { Measure } from './measure';
import type { OwnValues } from './observe/own-values';

/** It shows as a symbol, in a program with a tab and the name in the source after it; empty if the address has none. */
function targetReading({ image, call, probes }: Site): Reading | null {
  const location = call?.indirect ? probes[0]?.locations[0] : null;
  if (!location) return null;
  const target = bitsAt(termPlace(location), 0, 64, false);
  if (image.info.kind !== 'program') {
    return {
      fetch: { kind: 'words', words: [target] },
      type: '',
      show: (bytes, { nameAddress }) => nameAddress(bytes.readBigUInt64LE(0))?.replace(/^.*:/, '') ?? '',
    };
  }
  return {
    // Each process has the program at another address.
    fetch: { kind: 'words', words: [operation('sub', target, { kind: 'address', section: null, offset: 0n })] },
    type: '',
    show(bytes) {
      const place = placeOfAddress(image.info, image.info.linkBase + bytes.readBigInt64LE(0));
      const callee = place && calleeAt(requireCompanion(image, RANGES, '--calls'), place);
      return callee?.symbol ? `${callee.symbol}\t${callee.name}` : '';
    },
  };
}

function targetOf([value, hits]: [string | null, number]): CallTarget {
  if (value === null) return { callee: null, hits };
  const [symbol, name = symbol] = value.split('\t');
  return { callee: { name, symbol }, hits };
}

export class TargetNaming implements Measure {
  constructor(private readonly values: OwnValues) {
    values.add(targetReading);
  }

  annotate(profile: Profile): Profile {
    return withCallTargets(
      profile,
      new Map([...this.values.read()].map(([key, counts]) => [key, [...counts].map(targetOf)])),
    );
  }
}
