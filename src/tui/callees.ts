// The real calls that were attached from the keyboard, and the callees that were opened.

import type { Progress } from '../base/progress';
import { plural } from '../base/text';
import { keyOfSite } from '../counts/call-targets';
import type { LiveRun } from '../counts/live-run';
import type { ProfileSite } from '../counts/profile';
import { calleeEntries, callsIn } from '../select/code/call-sites';
import { sitesByKey } from '../select/extend';
import type { Site } from '../sites/model';

interface Batch {
  /** The sites of the row at which the key was pressed. */
  readonly row: readonly ProfileSite[];
  readonly sites: readonly Site[];
}

export class Callees {
  private batches: Batch[] = [];

  constructor(private readonly run: LiveRun) {}

  /** By a call's site: the entry sites of the callee that was opened there. */
  opened(): Map<string, string[]> {
    return new Map(
      this.batches.flatMap(({ row, sites }) => {
        const entries = sites.filter(({ call }) => call === undefined).map(({ key }) => key);
        return row.map(({ id }) => [id, entries] as const);
      }),
    );
  }

  /** Goes on from a row, or takes that back, and says what it did. */
  async toggle(name: string, row: readonly ProfileSite[], progress: Progress): Promise<string> {
    const known = this.batches.find((batch) => batch.row.some(({ id }) => row.some((site) => site.id === id)));
    if (known !== undefined) return `Detached ${plural(await this.detach(known), 'site')} below ${name}.`;
    const attached = sitesByKey(this.run.selection);
    const isCall = row[0]?.call !== undefined;
    const copies = row.flatMap((listed) => {
      const site = attached.get(keyOfSite(listed));
      if (site === undefined) return [];
      return listed.call === undefined ? site : calleeEntries(this.run.images, site.image, site, listed.call);
    });
    if (copies.length === 0) return `${name} is not counted itself. Try a row below it.`;
    if (isCall && copies.every(({ key }) => attached.has(key))) return `${name} is counted already, in another row.`;
    const { sites: calls, notes } = callsIn(
      copies,
      !isCall && copies.length >= this.run.countSites(copies[0].function),
    );
    const fresh = [...copies, ...calls].filter(({ key }) => !attached.has(key));
    const sites = [...new Map(fresh.map((site) => [site.key, site])).values()];
    const doubts = notes.map(({ text }) => ` ${text}`).join('');
    if (sites.length === 0)
      return (
        (calls.length === 0 ? `${name} makes no real call.` : 'Its calls are attached already. Try c on one of them.') +
        doubts
      );
    await this.run.add(sites, progress);
    this.batches.push({ row, sites });
    if (isCall) return `Opened ${name}. The counts below it include its other callers.${doubts}`;
    return `Attached ${plural(sites.length, 'call')} in ${name}; c detaches them.${doubts}`;
  }

  /** With all that was opened from it. Gives the number of sites. */
  private async detach(batch: Batch): Promise<number> {
    const keys = new Set(batch.sites.map(({ key }) => key));
    let removed = batch.sites.length;
    for (const further of this.batches.filter(({ row }) => row.some((site) => keys.has(keyOfSite(site)))))
      if (this.batches.includes(further)) removed += await this.detach(further);
    await this.run.remove(batch.sites);
    this.batches = this.batches.filter((other) => other !== batch);
    return removed;
  }
}
