// btfgen's summary as text: the kernel or program, then all modules added up.

import { tally } from '../../btfgen/scan/results';
import type { ImageSummary, Summary } from '../../btfgen/summary';
import { plural, printable, withCommas } from '../../src/base/text';

function describe(title: string, images: readonly ImageSummary[], directory: string): string[] {
  const sum = (value: (image: ImageSummary) => number): number =>
    images.reduce((total, image) => total + value(image), 0);
  const reasons = (of: (image: ImageSummary) => Readonly<Record<string, number>>): string => {
    const total: Record<string, number> = {};
    for (const image of images) for (const [reason, count] of Object.entries(of(image))) tally(total, reason, count);
    return (
      Object.entries(total)
        .map(([reason, count]) => `${withCommas(count)} ${reason}`)
        .join(', ') || 'none'
    );
  };
  const inline = sum((image) => image.inlineSites);
  const share = (count: number): string => `${((100 * count) / inline).toFixed(1)}%`;
  const after = sum((image) => image.bytes.afterDedup);
  const unchanged = images.filter((image) => image.unchanged).length;
  const files = images.filter((image) => !image.unchanged).flatMap((image) => Object.entries(image.files));
  const written =
    images.length === 1 && unchanged === 0
      ? files.map(([file, size]) => `${file} (${plural(size, 'byte')})`).join(', ')
      : plural(files.length, 'file');
  const coverage =
    `${share(sum((image) => image.arguments.completeInBtf))} of inline sites have all in BTF, ` +
    `${share(sum((image) => image.arguments.complete))} with .sites; ${share(sum((image) => image.arguments.partial))} have some`;
  const unknown = [...new Set(images.flatMap((image) => image.unknownTables))].join(', ');
  return [
    `${title}: ${plural(
      sum((image) => image.functions),
      'function',
    )}, ${plural(inline, 'inline site')}, ` +
      plural(
        sum((image) => image.outlineSites),
        'out-of-line copy',
        'out-of-line copies',
      ),
    `  instances   ${withCommas(sum((image) => image.instances))} in DWARF, plus ${plural(
      sum((image) => image.extraEntries),
      'further entry',
      'further entries',
    )}`,
    `  left out    instances: ${reasons((image) => image.leftOut)}; bodies: ${reasons((image) => image.bodiesLeftOut)}`,
    ...(unknown === ''
      ? []
      : [`  not read    ${unknown}: the layout is unknown, so the sites have the caveat unknown-table`]),
    ...(inline === 0 ? [] : [`  arguments   ${coverage}`]),
    `  inline BTF  ${plural(
      sum((image) => image.bytes.beforeDedup),
      'byte',
    )} before dedup, ${withCommas(after)} after${inline === 0 ? '' : ` (${(after / inline).toFixed(1)} a site)`}`,
    `  wrote       ${written} in ${directory}${unchanged === 0 ? '' : `; ${plural(unchanged, 'input')} had not changed`}`,
  ];
}

export function summaryText({ images }: Summary, directory: string): string {
  const modules = images.filter((image) => image.kind === 'module');
  const lines = images
    .filter((image) => image.kind !== 'module')
    .flatMap((image) => describe(image.name, [image], directory));
  if (modules.length > 0)
    lines.push(
      ...describe(modules.length === 1 ? modules[0].name : plural(modules.length, 'module'), modules, directory),
    );
  return lines.map((line) => `${printable(line)}\n`).join('');
}
