// LCOV's tracefile, for genhtml and the services that read coverage.

import { partition } from '../base/collections';
import { printable } from '../base/text';
import type { Profile } from '../counts/profile';
import { totalsOf } from '../counts/totals';
import type { SourceFinder } from './source';
import { functionLabels } from './wording';

/** The format cannot say "unknown", so such a line or function is left out, as if it had no code. */
export function lcovReport(profile: Profile, findSource: SourceFinder): string {
  const labels = functionLabels(profile.functions);
  const counted = profile.functions.filter(
    (entry) => totalsOf(entry.sites, entry).counted > 0 && (entry.hits > 0 || entry.accuracy !== 'lower-bound'),
  );
  const functionsIn = partition(counted, ({ declared }) => declared?.file ?? '');
  const lines = profile.functions.flatMap((entry) => entry.lines ?? []).filter(({ file, line }) => file && line);
  const records = [...partition(lines, ({ file }) => file ?? '')].flatMap(([file, ofFile]) => {
    const hits = new Map<number, number | null>();
    for (const count of ofFile.toSorted((left, right) => (left.line ?? 0) - (right.line ?? 0))) {
      const before = hits.get(count.line ?? 0);
      hits.set(count.line ?? 0, before === null || count.hits === null ? null : (before ?? 0) + count.hits);
    }
    const known = [...hits].filter(([, count]) => count !== null);
    if (known.length === 0) return [];
    const functions = functionsIn.get(file) ?? [];
    // A comma ends a name.
    const names = functions.map((entry) => printable(labels.get(entry) ?? entry.name).replaceAll(',', ';'));
    return [
      'TN:',
      `SF:${printable(findSource(file)?.path ?? file)}`,
      ...functions.map(({ declared }, index) => `FN:${declared?.line},${names[index]}`),
      ...functions.map((entry, index) => `FNDA:${entry.hits},${names[index]}`),
      `FNF:${functions.length}`,
      `FNH:${functions.filter((entry) => entry.hits > 0).length}`,
      ...known.map(([line, count]) => `DA:${line},${count}`),
      `LF:${known.length}`,
      `LH:${known.filter(([, count]) => count !== 0).length}`,
      'end_of_record',
    ];
  });
  return records.map((record) => `${record}\n`).join('');
}
