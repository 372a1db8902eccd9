// What `locate` found, as lines of text.

import { hex, printable } from '../base/text';
import type { FoundPlace, LocatedQuery, SourceFrame } from '../select/locate/locate';
import { moduleSuffix, placeText } from './wording';

function chainLines(frames: readonly SourceFrame[]): string[] {
  return frames.map((frame, index) =>
    `${frame.name}${index < frames.length - 1 ? ' (inlined)' : ''}  ${placeText(frame)}`.trimEnd(),
  );
}

function candidateLines({ address, module, frames }: FoundPlace): string[] {
  return [`at ${address}${moduleSuffix(module)}:`, ...chainLines(frames).map((line) => `  ${line}`)];
}

/** The chain, innermost first, or else the problem. The lines are printable. */
export function locationLines({ frames, problem, candidates = [] }: LocatedQuery): string[] {
  const lines = frames === null ? [`(${problem?.text})`, ...candidates.flatMap(candidateLines)] : chainLines(frames);
  return lines.map(printable);
}

/** The query, and whatever it leaves open of the symbol and the module. */
function heading({ query, symbol, offset, module }: LocatedQuery): string {
  if (symbol !== null && !query.includes(symbol))
    return `${query} is ${symbol}+${hex(offset ?? 0)}${moduleSuffix(module)}`;
  return query.includes(module ?? '') ? query : query + moduleSuffix(module);
}

export function locatedText(location: LocatedQuery): string {
  return [printable(heading(location)), ...locationLines(location).map((line) => `  ${line}`), ''].join('\n');
}
