// What `list -v` and a dry run say of timing. It needs no root.

import { listedTiming } from '../counts/latency';
import type { SiteTiming } from '../counts/observations';
import type { ImageSet } from '../sites/image-set';
import type { Site } from '../sites/model';
import { TimingPlanner } from '../sites/timing/plan';

/** Null for a site that never runs, and for metadata that lacks the files, of which plain counting needs none. */
export function timingFinder(images: ImageSet): (site: Site) => SiteTiming | null {
  // No function has that name, so no module is opened.
  const planner = new TimingPlanner(() => images.searched('').find(({ info }) => info.kind === 'kernel') ?? null);
  return (site) => (site.unreachable || planner.lackOf(site.image) ? null : listedTiming(planner.planOf(site)));
}
