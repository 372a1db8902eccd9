// The field numbers of the `.ranges` format, which docs/ranges.proto defines.

import type { CompanionFormat } from '../companion';
import type { Column } from '../sites-file/schema';

export const RANGES_FORMAT: CompanionFormat = { name: 'ranges', version: 1 };

export const enum RangesField {
  files = 16,
  names,
  functions,
  symbolNames,
  symbols,
  pieces,
  bodies,
}

const column = (field: number, delta = false): Column => ({ field, delta });

export const OWN_FUNCTION = { file: column(1), line: column(2) } as const;
export const CODE_SYMBOL = { start: column(1, true), size: column(2) } as const;
export const PIECE = { start: column(1, true), size: column(2), body: column(3, true) } as const;
export const BODY_COUNT = { instances: column(1), rows: column(2), files: column(3) } as const;
/** The columns that have a run of values for each body. */
export const BODY_RUN = {
  depths: column(4),
  links: column(5),
  entries: column(6, true),
  scopes: column(7, true),
  own: column(8),
  files: column(9),
  sizes: column(10),
  owners: column(11),
  lines: column(12),
  changes: column(13),
} as const;
export type BodyRun = keyof typeof BODY_RUN;
export const BODY_RUNS = Object.keys(BODY_RUN) as BodyRun[];

/** The record of an instance that `.sites` does not have. */
export const enum OwnInstance {
  function,
  callFile,
  callLine,
  callColumn,
  END,
}

/** Before each function, a kernel has padding under this and the function's name. Only the function's is stored. */
export const PADDING_PREFIX = '__pfx_';

export function forEachRun<Value>(make: (run: BodyRun) => Value): Record<BodyRun, Value> {
  return Object.fromEntries(BODY_RUNS.map((run) => [run, make(run)])) as Record<BodyRun, Value>;
}
