// `--lines`: probes on the fewest blocks of the selected code, from which every line's and instruction's count follows.

import { withCodeFigures } from '../counts/code/figures';
import type { CodeBodyCounts } from '../counts/code/model';
import { planBody } from '../counts/code/plan';
import { CodeRequests } from '../counts/code/requests';
import { functionHeading } from '../counts/listing';
import type { PlannedRun, Profile, ProfileFunction, ProfileSite } from '../counts/profile';
import { newRecord } from '../counts/site-records';
import { countedFunction } from '../counts/totals';
import { countSites } from '../select/select';
import type { SelectedFunction, Selection } from '../select/selection';
import type { ImageSet } from '../sites/image-set';
import { functionKey, type Note, type Site } from '../sites/model';
import type { Measure } from './measure';

const OUTSIDE_BLOCKS: Note = {
  code: 'undetermined',
  text: 'the site is entered at none of the blocks that are counted',
};
const NO_SITE: Note = {
  code: 'no-site',
  text: 'The compiler merged these copies with other code, and left no entry to count.',
};

export class LinesMeasure implements Measure {
  /** What is left to attach: the hits of inlined calls follow from the blocks. */
  readonly selection: Selection;
  readonly helpers: Site[] = [];
  private readonly bodies: { readonly body: CodeBodyCounts; readonly helpers: ReadonlyMap<number, Site> }[] = [];
  private readonly inlined: ProfileFunction[];

  constructor(whole: Selection, images: ImageSet) {
    const asked = whole.functions.filter(({ chosenBy }) => chosenBy !== 'inside');
    const inside = whole.functions.filter(({ chosenBy }) => chosenBy === 'inside');
    const requests = new CodeRequests();
    for (const selected of asked) requests.addFunction(selected);
    for (const site of inside.flatMap(({ sites }) => sites)) requests.addDerived(site);
    for (const request of requests.bodies.values()) {
      const { code, source, caveats } = request;
      const { body, nodes } = planBody(request, code.image.info);
      const helperAt = (node: number): Site =>
        code.siteAt(source, node, {
          role: 'line',
          function: source.copies[0].function,
          frames: null,
          probes: [source.flow.probeAt(node)],
        });
      const helpers = new Map([...nodes].map(([block, node]) => [block, helperAt(node)]));
      this.helpers.push(...helpers.values());
      this.bodies.push({ body: { ...body, caveats: [...body.caveats, ...caveats] }, helpers });
    }
    for (const body of requests.unanalysed) this.bodies.push({ body, helpers: new Map() });
    this.selection = { ...whole, functions: asked };
    this.inlined = [...inside, ...(whole.insideDepth === Infinity ? this.withoutSites(whole, images) : [])].map(
      (selected) => {
        const records = selected.sites.map((site) =>
          newRecord(site, { probes: [], refused: site.refused ?? OUTSIDE_BLOCKS, caveats: site.caveats }),
        );
        return countedFunction(functionHeading(selected), records, null);
      },
    );
  }

  annotatePlan(planned: PlannedRun): PlannedRun {
    return { ...planned, code: this.bodies.map(({ body }) => body) };
  }

  annotate(profile: Profile, recordOf: (helper: Site) => ProfileSite | undefined): Profile {
    // A loss that no probe owns up to is put down to the listed sites alone.
    const lossesAt = (records: readonly (ProfileSite | undefined)[]): Note[] =>
      records.flatMap((record) => record?.gaps.filter(({ code }) => code === 'lost-hits') ?? []);
    const isPlaced = lossesAt(this.helpers.map(recordOf)).length > 0;
    const unplaced = isPlaced ? [] : lossesAt(profile.functions.flatMap(({ sites }) => sites)).slice(0, 1);
    const code = this.bodies.map(({ body, helpers }) => ({
      ...body,
      blocks: body.blocks.map((block, index) => {
        const helper = helpers.get(index);
        const record = helper && recordOf(helper);
        if (block.probe === null || record === undefined) return block;
        const own = record.caveats.filter((note) => !body.caveats.includes(note));
        const notes = record.refused === null ? [...record.gaps, ...own, ...unplaced] : [record.refused];
        return { ...block, probe: { ...block.probe, hits: record.hits, notes } };
      }),
    }));
    return withCodeFigures({ ...profile, functions: this.withInlined(profile.functions), code });
  }

  /** The TUI may have attached some of their sites meanwhile. */
  private withInlined(attached: readonly ProfileFunction[]): ProfileFunction[] {
    const functions = new Map(attached.map((entry) => [functionKey(entry.name, entry.declared), entry]));
    for (const entry of this.inlined) {
      const key = functionKey(entry.name, entry.declared);
      const own = functions.get(key)?.sites ?? [];
      const ids = new Set(own.map(({ id }) => id));
      const sites = [...own, ...entry.sites.filter(({ id }) => !ids.has(id))];
      functions.set(key, { ...entry, sites, scope: { ...entry.scope, selected: sites.length } });
    }
    return [...functions.values()];
  }

  /** The functions that have instructions in the selected code, and no site. */
  private withoutSites({ functions }: Selection, images: ImageSet): SelectedFunction[] {
    const copies = new Map(
      this.bodies.flatMap(({ body }) => body.copies).map((copy) => [functionKey(copy.name, copy.declared), copy]),
    );
    for (const selected of functions) copies.delete(selected.function.key);
    return [...copies].map(([key, { name, declared }]) => ({
      function: { key, name, declared },
      sites: [],
      totalSites: countSites(images.searched(name), { key, name, declared }),
      chosenBy: 'inside',
      caveats: [],
      gaps: [NO_SITE],
    }));
  }
}
