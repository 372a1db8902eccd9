// What a tool's probe syntax has to provide, and the facts that it is given.

import type { ImageMetadata, Probe, Site } from '../../sites/model';
import { sourceNameOf } from '../../sites/names';
import type { Place } from '../term';

/** One number to fetch: a parameter, or half of a wide one. */
export interface Argument {
  /** An identifier, unique in its definition. */
  readonly name: string;
  readonly type: string;
  readonly place: Place;
  readonly size: 1 | 2 | 4 | 8;
  /** The kernel's struct that it points to, which other tools find in the running kernel's BTF. */
  readonly pointee?: string;
  readonly look: 'signed' | 'unsigned' | 'hex' | 'string';
}

export interface Definition {
  readonly site: Site;
  readonly probe: Probe;
  /** What its hits are counted under: the function's name, with its declaration where the name is shared. */
  readonly label: string;
}

export interface Dialect {
  readonly comment: string;
  readonly header: readonly string[];
  /** Where to attach, or why the tool cannot be told. */
  pointOf(site: Site, probe: Probe): string | { readonly obstacle: string };
  /** Null if the syntax cannot say it. */
  fetchOf(argument: Argument, definition: Definition): string | null;
  /** The lines for a definition whose arguments can all be fetched. */
  define(definition: Definition, point: string, fetches: readonly string[]): string[];
}

/** The images that may have a function of that name. */
export type Holders = (name: string) => readonly ImageMetadata[];

/** `symbol+offset`, unless that would be refused or, worse, land in a namesake, in its own image or in `holders`. */
export function symbolicPoint(
  site: Site,
  probe: Probe,
  holders: Holders = () => [],
): { symbol: string; offset: bigint } | { obstacle: string } {
  const { host, image } = site;
  if (host === null) return { obstacle: 'no symbol holds it' };
  const offset = probe.address - site.address + BigInt(host.offset);
  if (probe.section !== site.section || offset < 0n) return { obstacle: `a probe lies outside ${host.symbol}` };
  if (!/^[\w.$]+$/.test(host.symbol)) return { obstacle: 'the name of its host cannot be written' };
  const name = sourceNameOf(host.symbol);
  const copies = [...new Set([image, ...holders(name)])]
    .flatMap((holder) => holder.functionsNamed(name).flatMap((namesake) => holder.sitesOf(namesake)))
    .flatMap((copy) => (copy.kind === 'outline' && copy.host !== null ? [copy.host.symbol] : []));
  // A `.cold` or `.part` symbol is no site, so go by whether the functions that it may belong to share a name.
  const rivals = copies.includes(host.symbol) ? copies.filter((symbol) => symbol === host.symbol) : copies;
  if (new Set(rivals).size < rivals.length) return { obstacle: `several symbols are called ${host.symbol}` };
  return { symbol: host.symbol, offset };
}
