// What `list -v` and a dry run say of timing. It needs no root.

import { InlinetraceError } from '../base/error';
import { listedTiming } from '../counts/latency';
import type { SiteTiming } from '../counts/observations';
import type { ImageSet } from '../sites/image-set';
import type { Site } from '../sites/model';
import { UNTIMED } from '../sites/timing/notes';
import { TimingPlanner, untimedPlan } from '../sites/timing/plan';

/**
 * Null for a site that never runs, and for metadata that lacks the files, of which plain counting needs none. For the
 * same reason, a stale or damaged one only makes its sites untimed.
 */
export function timingFinder(images: ImageSet): (site: Site) => SiteTiming | null {
  // No function has that name, so no module is opened.
  const planner = new TimingPlanner(() => images.searched('').find(({ info }) => info.kind === 'kernel') ?? null);
  return (site) => {
    try {
      return site.unreachable || planner.lackOf(site.image) ? null : listedTiming(planner.planOf(site));
    } catch (error) {
      if (!(error instanceof InlinetraceError)) throw error;
      return listedTiming(untimedPlan(site, UNTIMED.noMetadata(error.message)));
    }
  };
}
