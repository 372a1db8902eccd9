// `--calls`: a site for each real call and tail call in some code, and the way on into a callee.

import { InlinetraceError } from '../../base/error';
import { hex, someOf } from '../../base/text';
import { companionOf } from '../../sites/companion';
import type { Callee } from '../../sites/flow';
import { FLOW } from '../../sites/flow-file/reader';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata, Note, RealCall, Site, SourceFunction } from '../../sites/model';
import { type CodePlace, type CodeRanges, framesOfRow } from '../../sites/ranges';
import { RANGES } from '../../sites/ranges-file/reader';
import { framesOfLine, isTailSymbol, type SourceLine } from './host-source';
import type { ImageCode } from './image-code';
import { type SelectedBody, SelectedCode, selectedLines } from './selected-code';

const INDIRECT = '(indirect call)';
const PATCHED = '(call chosen at boot)';
const STATIC_CALL_PREFIX = '__SCT__';
const MAYBE_NO_CALL: Note = {
  code: 'patched-call',
  text: 'the kernel rewrites this instruction as it runs or boots, and it may then call nothing',
};

export interface FoundCalls {
  readonly sites: readonly Site[];
  /** Why there may be more. */
  readonly notes: readonly Note[];
}

/** The calls of one name stand in a selection apart from the function itself, since its own sites count them again. */
export function calledFunction(name: string): SourceFunction {
  return { key: `call ${name}`, name, declared: null };
}

/** What starts there, by its name in the source. A split-off tail keeps its symbol: its calls are not the function's. */
export function calleeAt(ranges: CodeRanges, place: CodePlace): { name: string; symbol: string | null } {
  const { host, row } = ranges.locate(place);
  if (host === null) return { name: hex(place.address), symbol: null };
  const { symbol } = host;
  if (host.address !== place.address) return { name: `${symbol}+${hex(place.address - host.address)}`, symbol };
  const named = row === null || isTailSymbol(symbol) ? undefined : framesOfRow(row).at(-1);
  return { name: named?.function.name ?? symbol, symbol };
}

export function hasCodeFiles(image: ImageMetadata): boolean {
  return companionOf(image, RANGES) !== null && companionOf(image, FLOW) !== null;
}

function callSite({ code, source, caveats }: SelectedBody, line: SourceLine, node: number, callee: Callee): Site {
  const { flow } = source;
  const { name, symbol } =
    callee.kind === 'direct'
      ? calleeAt(code.ranges, callee.place)
      : callee.kind === 'imported'
        ? { name: callee.symbol, symbol: callee.symbol }
        : { name: callee.kind === 'indirect' ? INDIRECT : PATCHED, symbol: null };
  const read = callee.kind === 'indirect' ? callee.read : null;
  return code.siteAt(source, node, {
    role: 'call',
    call: { symbol, tail: flow.transfers.get(node)?.kind === 'tail-call', indirect: callee.kind === 'indirect' },
    function: calledFunction(name),
    frames: framesOfLine(line),
    caveats:
      callee.kind === 'patched' || symbol?.startsWith(STATIC_CALL_PREFIX) ? [...caveats, MAYBE_NO_CALL] : caveats,
    ...(read && { probes: [{ ...flow.probeAt(read.node), locations: [read.location] }] }),
  });
}

/** At any depth of inlining. A function's way into its own split-off tail is no call, and the tail's calls are its own. */
export function findCalls(selected: SelectedCode): FoundCalls {
  const sites: Site[] = [];
  const jumpers = new Set<string>();
  for (const body of selected.bodies.values()) {
    const { code, source } = body;
    for (const line of selectedLines(body)) {
      for (const node of line.own) {
        const transfer = source.flow.transfers.get(node);
        if (transfer?.kind === 'unknown-jump') jumpers.add(source.host?.symbol ?? code.image.info.name);
        if (transfer === undefined || !('callee' in transfer)) continue;
        const tail = body.copies.has(line.copy) ? source.tailCalledAt(node) : null;
        const isOwnTail = tail !== null && code.sourceAt(tail)?.copies[0].function.key === line.copy.function.key;
        if (!isOwnTail) sites.push(callSite(body, line, node, transfer.callee));
      }
    }
  }
  const unanalysed = new Set(selected.unanalysed.map(({ host, image }) => host?.symbol ?? image.info.name));
  const note = (code: string, hosts: ReadonlySet<string>, reason: string): Note[] =>
    hosts.size === 0 ? [] : [{ code, text: `Calls in ${someOf([...hosts])} ${reason}.` }];
  return {
    sites,
    notes: [
      ...note('flow-not-analysed', unanalysed, 'are not counted: their control flow was not analysed'),
      ...note('unknown-jump', jumpers, 'may be missing: a jump whose targets are not known may be a tail call'),
    ],
  };
}

/** The calls in these copies of one function. */
export function callsIn(copies: readonly Site[], areAllCopies: boolean): FoundCalls {
  const selected = new SelectedCode('Following calls');
  selected.addSites(copies, areAllCopies);
  return findCalls(selected);
}

/** A tail has no site in the metadata, and gets one at its start. */
function entriesAt(code: ImageCode, place: CodePlace): Site[] {
  const source = code.sourceAt(place);
  if (source === null) return [];
  const { flow, copies } = source;
  const own = code.image
    .sitesOf(copies[0].function)
    .filter((site) => site.kind === 'outline' && code.sourceAt(site) === source);
  if (own.length > 0) return own;
  const start = code.siteAt(source, flow.entry, { role: 'line', function: copies[0].function, frames: [] });
  return [{ ...start, kind: 'outline' }];
}

/** The sites at which the callee of a call is entered. The call is in `image`, at `place`. */
export function calleeEntries(images: ImageSet, image: ImageMetadata, place: CodePlace, { symbol }: RealCall): Site[] {
  if (symbol === null) throw new InlinetraceError('not-found', 'It is not known what is called here.');
  const selected = new SelectedCode('Following calls');
  const flow = selected.codeOf(image).sourceAt(place)?.flow;
  const transfer = flow?.transfers.get(flow.nodeAt(place));
  const callee = transfer !== undefined && 'callee' in transfer ? transfer.callee : null;
  const starts =
    callee?.kind === 'direct'
      ? [{ holder: image, start: callee.place }]
      : [...new Set([image, ...images.searched(symbol)])].filter(hasCodeFiles).flatMap((holder) =>
          selected
            .codeOf(holder)
            .ranges.hostsNamed(symbol)
            .map((start) => ({ holder, start })),
        );
  if (starts.length > 1)
    throw new InlinetraceError(
      'not-found',
      `Several functions are named ${symbol}. Start a run with the one that you mean.`,
    );
  const entries = starts.flatMap(({ holder, start }) => entriesAt(selected.codeOf(holder), start));
  if (entries.length === 0)
    throw new InlinetraceError(
      'not-found',
      `${symbol} is assembly, or in a module or library whose metadata is not open.`,
    );
  return entries;
}
