// The JSON of `list`, in pieces: that of a whole kernel is longer than a string can be.

import { describeSite, functionHeading, selectionHeading } from '../counts/listing';
import type { SiteTiming } from '../counts/observations';
import type { Selection } from '../select/selection';
import type { Site } from '../sites/model';
import { JsonWriter } from './json-writer';

/** Each piece is valid until the next is asked for. */
export function* listJson(selection: Selection, timingOf?: (site: Site) => SiteTiming | null): Iterable<Uint8Array> {
  const json = new JsonWriter();
  json.begin({ ...selectionHeading(selection), notes: selection.notes }, 'functions');
  for (const selected of selection.functions) {
    json.begin(functionHeading(selected), 'sites');
    for (const site of selected.sites) {
      const timing = timingOf?.(site);
      json.item(timing ? { ...describeSite(site), timing } : describeSite(site));
      if (json.hasPiece) yield* json.take();
    }
    json.end();
  }
  json.end();
  yield* json.take();
}
