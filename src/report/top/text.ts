// The result of `top` as a table, and the words for its rows.

import { plural, printable, withCommas } from '../../base/text';
import type { SampledPaths } from '../../counts/call-paths';
import type { Profile } from '../../counts/profile';
import {
  type FunctionShare,
  functionShares,
  PART_KINDS,
  type PartKind,
  type PartShare,
  partShares,
  type Share,
} from '../../counts/shares';
import { alignColumns, paragraphsText } from '../columns';
import { costLines } from '../cost-text';
import { type Detail, moduleSuffix, percentText, placeText, runSummary } from '../wording';

const FUNCTIONS_SHOWN = { interval: 20, summary: 50, all: Number.POSITIVE_INFINITY };
/** Under patterns, up to this many functions are also broken down, and into so many parts of each kind. */
const FEW_FUNCTIONS = 5;
const PARTS_SHOWN = 10;

/** Where a function's code is: `[kernel]`, `[ext4]`, `[libc.so.6]`. A name in brackets has said that already. */
export function homeText({ code, module }: Pick<FunctionShare, 'code' | 'module'>): string {
  return code.name.startsWith('[') ? '' : `[${module ?? code.space}]`;
}

export function partLabel({ frame, caller }: PartShare, kind: PartKind): { label: string; note: string } {
  if (kind === 'lines') return { label: placeText(frame) || '(no line)', note: '' };
  const call = placeText(caller);
  if (kind === 'callers') return { label: caller?.function.name ?? '(none)', note: call };
  const host =
    (frame.symbol ?? frame.function.name) + (frame.function.space === 'kernel' ? moduleSuffix(frame.module) : '');
  return frame.inlined ? { label: `in ${host}`, note: call } : { label: host, note: 'out of line' };
}

export function topText(profile: Profile, paths: SampledPaths, detail: Detail): string {
  const all = profile.sampling?.samples ?? 0;
  const figures = ({ self, total }: Share): string[] => [
    percentText(self, all),
    percentText(total, all),
    withCommas(self),
  ];
  const shares = functionShares(paths);
  const shown = shares.slice(0, FUNCTIONS_SHOWN[detail]);
  const rows = shown.map((share) => [
    ...figures(share.samples),
    share.code.name + (share.inlined ? ' (inlined)' : ''),
    `${homeText(share)} ${placeText(share.code.declared)}`.trim(),
  ]);
  const alignments = ['right', 'right', 'right', 'left', 'left'] as const;
  const rest = shares.length - shown.length;
  const table = [
    ...alignColumns([['SELF', 'TOTAL', 'SAMPLES', 'FUNCTION', 'WHERE'], ...rows], alignments),
    ...(rest > 0 ? [`Not listed: ${plural(rest, 'more function')} (-v lists them).`] : []),
  ];
  const breakdown = ({ code }: FunctionShare): string[] => {
    const parts = PART_KINDS.flatMap((kind) => {
      const found = partShares(paths, code, kind);
      const listed = detail === 'all' ? found : found.slice(0, PARTS_SHOWN);
      const title =
        listed.length < found.length ? `${kind}, ${listed.length} of ${withCommas(found.length)}:` : `${kind}:`;
      const rows = listed.map((part) => ({ part, ...partLabel(part, kind) }));
      return [
        ['', '', '', title],
        ...rows.map(({ part, label, note }) => [...figures(part.samples), `  ${label}`, note]),
      ];
    });
    return [printable(`${code.name}  ${placeText(code.declared)}`.trimEnd()), ...alignColumns(parts, alignments)];
  };
  const isBrokenDown = detail !== 'interval' && profile.patterns.length > 0 && shares.length <= FEW_FUNCTIONS;
  return paragraphsText([
    runSummary(profile, detail).map(printable),
    shares.length > 0 ? table : [],
    costLines(profile),
    ...(isBrokenDown ? shares.map(breakdown) : []),
  ]);
}
