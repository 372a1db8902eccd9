// A selected function whose sites are decoded when they are read, and held for one function at a time.

import type { ImageMetadata, Note, Site, SourceFunction } from '../sites/model';
import type { SelectedFunction } from './selection';
import { byPlace } from './site-order';

/** What the functions of one selection share. */
interface Turn {
  owner: StreamedFunction | null;
  sites: readonly Site[];
}

class StreamedFunction implements SelectedFunction {
  readonly function: SourceFunction;
  readonly totalSites: number;
  readonly chosenBy: SelectedFunction['chosenBy'];
  readonly caveats: readonly Note[];
  readonly gaps: readonly Note[];

  constructor(
    selected: SelectedFunction,
    private readonly holders: readonly ImageMetadata[],
    private readonly turn: Turn,
  ) {
    this.function = selected.function;
    this.totalSites = selected.totalSites;
    this.chosenBy = selected.chosenBy;
    this.caveats = selected.caveats;
    this.gaps = selected.gaps;
  }

  get sites(): readonly Site[] {
    const { turn } = this;
    if (turn.owner !== this) {
      const byImage = this.holders.map((image) => image.sitesOf(this.function, true));
      turn.sites = (byImage.length === 1 ? byImage[0] : byImage.flat()).sort(byPlace);
    }
    turn.owner = this;
    return turn.sites;
  }
}

/** `functions` have no sites yet. Each gets all that it has in its `holders`. */
export function streamed(
  functions: readonly SelectedFunction[],
  holders: readonly (readonly ImageMetadata[])[],
): SelectedFunction[] {
  const turn: Turn = { owner: null, sites: [] };
  return functions.map((selected, index) => new StreamedFunction(selected, holders[index], turn));
}
