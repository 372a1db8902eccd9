// What the metadata says about the code around a probe, as far as the cost of a call depends on it.

import { NONE } from '../../arch/flow-graph';
import { InlinetraceError } from '../../base/error';
import { copyKey } from '../../select/extend';
import { companionOf, requireCompanion } from '../../sites/companion';
import { FLOW } from '../../sites/flow-file/reader';
import type { Frame, ImageMetadata, Note, Probe, Site } from '../../sites/model';
import type { CodePlace, InlineInstance } from '../../sites/ranges';
import { RANGES } from '../../sites/ranges-file/reader';
import type { ResolvedCode } from '../addresses/resolved';

export function requireCostMetadata(image: ImageMetadata): void {
  requireCompanion(image, RANGES, 'The cost of a call');
  requireCompanion(image, FLOW, 'The cost of a call');
}

export function costMetadataProblem(image: ImageMetadata): Note | null {
  try {
    requireCostMetadata(image);
    return null;
  } catch (error) {
    if (error instanceof InlinetraceError) return { code: 'no-metadata', text: error.message };
    throw error;
  }
}

/** Equal for a sample and a place at one instruction. */
export function instructionKey({ image, symbol, offset }: Pick<ResolvedCode, 'image' | 'symbol' | 'offset'>): string {
  return `${image?.info.name} ${symbol} ${offset}`;
}

/** Equal for a site and for a frame of its copy, given the frames outside each. */
export function chainKey(image: ImageMetadata, outer: readonly Frame[]): string {
  return `${image.info.name}\n${copyKey(outer)}`;
}

/**
 * A probe's trap runs with interrupts off, so a tick that falls due in it comes where the trap returns to: the probed
 * instruction, or whichever runs next.
 */
export function landingsOf({ image }: Site, probe: Probe): string[] {
  const places: CodePlace[] = [probe];
  const flow = companionOf(image, FLOW)?.hostAt(probe) ?? null;
  const node = flow?.nodeAt(probe) ?? NONE;
  if (flow !== null && node !== NONE) {
    const { graph } = flow;
    const transfer = flow.transfers.get(node);
    if (transfer !== undefined && 'callee' in transfer && transfer.callee.kind === 'direct')
      places.push(transfer.callee.place);
    for (let edge = graph.firstOut[node]; edge !== NONE; edge = graph.nextOut[edge])
      places.push(flow.placeOf(graph.to[edge]));
  }
  return places.flatMap((place) => {
    const host = companionOf(image, RANGES)?.locate(place).host;
    return host ? instructionKey({ image, symbol: host.symbol, offset: Number(place.address - host.address) }) : [];
  });
}

export interface CopyFacts {
  /** False for a copy that only the line table shows: its samples go to its caller. */
  readonly hasCode: boolean;
  readonly calls: boolean;
  /** It may leave by a jump, after which no stack shows it. */
  readonly tailCalls: boolean;
}

export function factsOfCopy(site: Site): CopyFacts {
  const ranges = companionOf(site.image, RANGES);
  const instance = ranges?.instanceOf(site) ?? null;
  const flow = companionOf(site.image, FLOW)?.hostAt(site) ?? null;
  if (instance === null || flow === null) return { hasCode: instance !== null, calls: true, tailCalls: false };
  const isInside = (inner: InlineInstance | null): boolean =>
    inner !== null && (inner === instance || isInside(inner.parent));
  const kinds = [...flow.transfers]
    .filter(([node]) => isInside(ranges?.locate(flow.placeOf(node)).row?.instance ?? null))
    .map(([, { kind }]) => kind);
  return { hasCode: true, calls: kinds.includes('call'), tailCalls: kinds.includes('tail-call') };
}
