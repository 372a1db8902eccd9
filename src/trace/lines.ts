// `--lines`: probes on the fewest blocks of the selected code, from which every line's and instruction's count follows.

import { InlinetraceError } from '../base/error';
import { withCodeFigures } from '../counts/code/figures';
import type { CodeBodyCounts } from '../counts/code/model';
import { planBody, unanalysedBody } from '../counts/code/plan';
import { functionHeading } from '../counts/listing';
import type { PlannedRun, Profile, ProfileFunction, ProfileSite } from '../counts/profile';
import { newRecord } from '../counts/site-records';
import { countedFunction } from '../counts/totals';
import type { Reading } from '../expr/reading';
import type { HostSource } from '../select/code/host-source';
import { SelectedCode } from '../select/code/selected-code';
import { countSites } from '../select/select';
import type { SelectedFunction, Selection } from '../select/selection';
import type { ImageSet } from '../sites/image-set';
import { functionKey, type Note, type Site } from '../sites/model';
import type { Measure } from './measure';
import type { OwnValues } from './observe/own-values';
import { branchReading } from './program/branches';

const OUTSIDE_BLOCKS: Note = {
  code: 'undetermined',
  text: 'the site is entered at none of the blocks that are counted',
};
const UNREAD_WAY: Note = { code: 'untallied', text: 'there was no room to note which way a branch went' };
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

  constructor(
    whole: Selection,
    images: ImageSet,
    private readonly values: OwnValues,
  ) {
    const isDerived = ({ chosenBy, sites }: SelectedFunction): boolean => chosenBy === 'inside' && !sites[0]?.call;
    const inside = whole.functions.filter(isDerived);
    const selected = new SelectedCode('--lines');
    for (const {
      function: { name },
      chosenBy,
      sites,
      totalSites,
    } of whole.functions) {
      if (sites[0]?.role === 'line')
        throw new InlinetraceError(
          'usage',
          `--lines takes functions, and ${name} is a line. Name its function, or drop --lines.`,
        );
      if (chosenBy !== 'inside') selected.addSites(sites, sites.length >= totalSites);
    }
    const inlinedIn = new Map<HostSource | null, Site[]>([...selected.bodies.keys()].map((source) => [source, []]));
    for (const site of inside.flatMap(({ sites }) => sites))
      inlinedIn.get(selected.codeOf(site.image).sourceAt(site))?.push(site);
    const branches = new Map<string, Reading | null>();
    for (const each of selected.bodies.values()) {
      const { code, source } = each;
      const readingAt = (node: number): Reading | null => branchReading(code.image, source.flow.placeOf(node).address);
      const { body, nodes } = planBody(each, inlinedIn.get(source) ?? [], (node) => readingAt(node) !== null);
      const helperAt = (node: number): Site =>
        code.siteAt(source, node, {
          role: 'line',
          function: source.copies[0].function,
          frames: null,
          probes: [source.flow.probeAt(node)],
        });
      const helpers = new Map([...nodes].map(([block, node]) => [block, helperAt(node)]));
      this.helpers.push(...helpers.values());
      for (const [block, node] of nodes)
        if (body.blocks[block].probe?.way) branches.set(helperAt(node).key, readingAt(node));
      this.bodies.push({ body, helpers });
    }
    if (branches.size > 0) values.add(({ key }) => branches.get(key) ?? null);
    for (const site of selected.unanalysed) this.bodies.push({ body: unanalysedBody(site), helpers: new Map() });
    this.selection = { ...whole, functions: whole.functions.filter((each) => !isDerived(each)) };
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
    const ways = this.values.read();
    const code = this.bodies.map(({ body, helpers }) => ({
      ...body,
      blocks: body.blocks.map((block, index) => {
        const helper = helpers.get(index);
        const record = helper && recordOf(helper);
        if (block.probe === null || record === undefined) return block;
        const own = record.caveats.filter((note) => !body.caveats.includes(note));
        const notes = record.refused === null ? [...record.gaps, ...own, ...unplaced] : [record.refused];
        const { way } = block.probe;
        if (way === undefined || record.hits === null)
          return { ...block, probe: { ...block.probe, hits: record.hits, notes } };
        const counts = ways.get(record.id);
        const outcome = counts?.has(null)
          ? { hits: null, notes: [UNREAD_WAY] }
          : { hits: counts?.get(way) ?? 0, notes };
        return { ...block, probe: { ...block.probe, ...outcome } };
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
