// The library: open metadata, select sites, attach, read counts. Whatever is exported here is kept for good.

import { InlinetraceError } from '../base/error';
import { openCatalog } from '../catalog/catalog';
import type { CatalogOptions } from '../catalog/options';
import { buildListing, buildProfile } from '../counts/build';
import { parsePattern } from '../select/pattern';
import { select } from '../select/select';
import type { Query } from '../select/selection';
import { btfgenProcess } from './btfgen-process';
import type { AttachOptions, Counts, Metadata, MetadataOptions, Selection, SelectOptions, Trace } from './types';

export { type ErrorCode, InlinetraceError } from '../base/error';
export type * from './types';

/** How each selection was made, kept apart so that a selection stays plain data. */
const origins = new WeakMap<Selection, { readonly source: CatalogOptions; readonly query: Query }>();

function demand(holds: boolean, requirement: string): void {
  if (!holds) throw new InlinetraceError('usage', requirement);
}

function isCount(value: unknown): boolean {
  return Number.isSafeInteger(value) && Number(value) >= 0;
}

/** A misspelt filter must not quietly count the whole system. */
function demandKnown(options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  demand(unknown === undefined, `There is no option '${unknown}'. The options are ${known.join(', ')}.`);
}

function queryOf(patterns: string | readonly string[], options: SelectOptions): Query {
  demandKnown(options, ['regex', 'inside', 'within']);
  const { regex, inside = false } = options;
  const query = { patterns: [patterns].flat(), within: [options.within ?? []].flat(), regex };
  demand(
    [...query.patterns, ...query.within].every((text) => typeof text === 'string'),
    'Each pattern must be a string.',
  );
  demand(typeof inside === 'boolean' || inside === Infinity || isCount(inside), 'inside must be a depth, or true.');
  return { ...query, inside: inside === true ? Infinity : Number(inside) };
}

/** Opens the metadata of a kernel or a program, generating it first if only DWARF is at hand. Needs no root. */
export async function openMetadata(options: MetadataOptions = {}): Promise<Metadata> {
  demandKnown(options, ['btf', 'kernel', 'binary']);
  const { btf, kernel, binary } = options;
  demand(kernel === undefined || (btf ?? binary) === undefined, 'kernel cannot be given together with btf or binary.');
  const source = { btf, kernel, binary, generator: btfgenProcess, hasBarePatterns: true };
  const images = await openCatalog(source);
  return {
    async select(patterns, selectOptions = {}) {
      const query = queryOf(patterns, selectOptions);
      const qualifiers = query.patterns.flatMap((text) => parsePattern(text, query.regex).qualifier ?? []);
      const wanted = { ...source, qualifiers, hasBarePatterns: qualifiers.length < query.patterns.length };
      // A module that is named may have to have its metadata generated.
      const searched = qualifiers.length === 0 ? images : await openCatalog(wanted);
      const selection = buildListing(select(searched, query));
      origins.set(selection, { source: wanted, query });
      return selection;
    },
  };
}

/** Probes the selected sites and starts counting. Needs root. If it rejects, it leaves nothing behind. */
export async function attach(selection: Selection, options: AttachOptions = {}): Promise<Trace> {
  const origin = origins.get(selection);
  if (origin === undefined)
    throw new InlinetraceError('usage', 'attach takes the object that select returned, not a copy.');
  demandKnown(options, ['pid', 'tid', 'cpus', 'comm', 'cgroup', 'maxProbes', 'maxOverhead', 'breakpoints']);
  const { maxProbes, maxOverhead, breakpoints, ...filters } = options;
  const counts = [filters.pid ?? 0, filters.tid ?? 0, maxProbes ?? 0, ...(filters.cpus ?? [])];
  demand(counts.every(isCount), 'pid, tid, maxProbes and each of cpus must be whole numbers.');
  demand(maxOverhead === undefined || maxOverhead > 0, 'maxOverhead must be a percentage above 0.');

  const { preflight } = await import('../host/diagnose/attach-errors');
  preflight(origin.source.binary === undefined ? 'kernel' : 'program');
  // Selected afresh, and with the checks that only tracing needs: modules may have come or gone since.
  const images = await openCatalog({ ...origin.source, live: true, pid: filters.pid ?? filters.tid });
  const chosen = select(images, origin.query);
  const { Session } = await import('../trace/session');
  const session = await Session.open(chosen, { filters, maxProbes, maxOverhead, breakpoints });
  let failure: unknown = null;
  session.ended.catch((error: unknown) => {
    failure = error;
  });
  const read = (): Counts => {
    if (failure !== null) throw failure;
    return buildProfile(chosen, session.counts());
  };
  session.start();
  return {
    read,
    stop: () =>
      session
        .stop()
        .finally(() => session.close())
        .then(read),
  };
}
