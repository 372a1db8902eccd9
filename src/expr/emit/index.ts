// `list --emit`: the selection as probe definitions for another tool, with a word on all that it cannot be told.

import { InlinetraceError } from '../../base/error';
import { plural, printable } from '../../base/text';
import { readableOn } from '../../sites/location';
import type { ImageMetadata, Note, Probe, Site, SourceFunction } from '../../sites/model';
import { type CType, TypeScope } from '../c-types';
import { hitByHitPlan } from '../hit-plan';
import { textOf } from '../operand';
import { placeAt, termPlace } from '../term';
import { bpftraceDialect } from './bpftrace';
import type { Argument, Dialect, Holders } from './dialect';
import { kprobeEventsDialect } from './kprobe-events';

export type EmitFormat = 'bpftrace' | 'kprobe-events';

const BPFTRACE_MAX_PROBES = 512;
/** The kernel allows 32 characters; some are kept for a suffix. */
const MAX_ARGUMENT_NAME = 26;

/** What a kernel shows as /sys/kernel/btf/vmlinux, which is where other tools look for types. Null if it has none. */
function publishedTypes(kernel: ImageMetadata | undefined): TypeScope | null {
  // The function that makes that file.
  return kernel?.types.idsNamed('btf_vmlinux_init').length ? new TypeScope(kernel.types.chain()[0]) : null;
}

/** The name of the struct that is pointed to, if it means that struct and no other there. */
function pointeeOf(type: CType, published: TypeScope | null): string | null {
  const target = type.kind === 'pointer' ? type.target() : null;
  if ((target?.kind !== 'record' && target?.kind !== 'opaque') || !target.tag) return null;
  const [found, rival] = published?.typesNamed(['struct', target.tag]) ?? [];
  return found !== undefined && rival === undefined && [0, found.size].includes(target.size) ? target.tag : null;
}

/** For each parameter, the numbers that it is made of; none if it is no number or two. */
function argumentsOf(site: Site, probe: Probe, types: TypeScope, published: TypeScope | null): Argument[][] {
  const taken = new Set<string>();
  return site.params.map((parameter, index): Argument[] => {
    let name = parameter.name.slice(0, MAX_ARGUMENT_NAME);
    // Every trace event has fields called common_* and __probe_*.
    if (!/^(?!common_|__probe_)[A-Za-z_]\w*$/.test(name) || taken.has(name)) name = `param${index + 1}`;
    taken.add(name);
    const type = types.typeOf(parameter.typeId);
    const place = termPlace(readableOn(site.image.info.architecture, probe.locations[index] ?? null));
    const common = { type: printable(parameter.type), size: 8, look: 'hex' } as const;
    if (type.size === 16) {
      const half = (offset: number) =>
        'address' in place ? placeAt(place, offset, 8) : { ...place, low: offset === 0 ? place.low : place.high };
      return [
        { ...common, name: `${name}_low`, place: half(0) },
        { ...common, name: `${name}_high`, place: half(8) },
      ];
    }
    const size = ([1, 2, 4, 8] as const).find((bytes) => bytes === type.size);
    const isString =
      type.kind === 'pointer' && textOf({ kind: 'object', type, place, start: 0, end: 0 }, false) !== null;
    const look = type.kind === 'integer' ? (type.signed ? 'signed' : 'unsigned') : isString ? 'string' : 'hex';
    const pointee = site.image.info.kind === 'program' ? null : pointeeOf(type, published);
    return size === undefined ? [] : [{ ...common, name, place, size, look, ...(pointee && { pointee }) }];
  });
}

function describe(site: Site): string {
  const call = site.frames?.[0];
  const place = call?.file ? ` at ${call.file}:${call.line ?? '?'}` : '';
  const host = site.host?.symbol ?? site.section;
  return `${site.function.name}, ${site.kind === 'inline' ? `inlined in ${host}${place}` : `out of line as ${host}`}`;
}

/** The other tool will not look at the instruction, and here there is no code to look at. */
function riskOf(site: Site, probes: readonly Probe[]): string | undefined {
  // Any tool may probe the start of a kernel's function, which is its ftrace call.
  const isEntry = site.image.info.kind !== 'program' && site.host?.offset === 0 && !site.host.symbol.includes('.cold');
  if (probes.every(({ vetted, address }) => vetted === true || (isEntry && address === site.address))) return undefined;
  return site.probes.every(({ vetted }) => vetted)
    ? 'it is counted by a difference, and its entry alone is not known to be safe to probe'
    : 'the metadata does not show that the instruction is safe to probe; make it again with this btfgen';
}

class Emitter {
  readonly lines: string[] = [];
  /** How many sites were left out, by reason. */
  readonly leftOut = new Map<string, number>();
  readonly counts = { sites: 0, probes: 0, doubted: 0, inexpressible: 0 };
  private readonly scopes = new Map<ImageMetadata, TypeScope>();

  constructor(
    private readonly dialect: Dialect,
    private readonly published: TypeScope | null,
  ) {}

  say(text: string): void {
    this.lines.push(`${this.dialect.comment} ${printable(text)}`);
  }

  add(site: Site, label: string): void {
    this.lines.push('');
    this.say(describe(site));
    if (site.unreachable) {
      this.say('not needed: it is in init code, which has been freed');
      return;
    }
    const { probes, caveats } = hitByHitPlan(site);
    const points = probes.map((probe) => this.dialect.pointOf(site, probe));
    // Some of a site's probes without the others would give a count that looks whole.
    const obstacle =
      site.refused?.text ?? points.find((point) => typeof point !== 'string')?.obstacle ?? riskOf(site, probes);
    if (obstacle !== undefined) {
      this.say(`LEFT OUT: ${obstacle}`);
      this.leftOut.set(obstacle, (this.leftOut.get(obstacle) ?? 0) + 1);
      return;
    }
    for (const { text } of caveats) this.say(`caveat: ${text}`);
    this.counts.sites++;
    this.counts.probes += probes.length;
    this.counts.doubted += Number(caveats.length > 0);
    for (const [index, probe] of probes.entries()) this.define(site, probe, label, String(points[index]));
  }

  private define(site: Site, probe: Probe, label: string, point: string): void {
    const types = this.scopes.get(site.image) ?? new TypeScope(site.image.types);
    this.scopes.set(site.image, types);
    const definition = { site, probe, label };
    const fetches = argumentsOf(site, probe, types, this.published).flatMap((parts, index) => {
      const spelled = parts.flatMap((part) => this.dialect.fetchOf(part, definition) ?? []);
      if (parts.length > 0 && spelled.length === parts.length) return spelled;
      const located = (probe.locations[index] ?? null) !== null;
      this.counts.inexpressible += Number(located);
      this.say(`${site.params[index].name}: ${located ? 'cannot be written in this syntax' : 'unavailable here'}`);
      return [];
    });
    this.lines.push(...this.dialect.define(definition, point, fetches));
  }
}

interface EmittedFunction {
  readonly function: SourceFunction;
  readonly sites: readonly Site[];
  readonly caveats: readonly Note[];
  readonly gaps: readonly Note[];
}

/** `pathOf` gives the file of a user-space image, by the image's name. */
export function emitProbes(
  format: EmitFormat,
  selection: { readonly functions: readonly EmittedFunction[] },
  pathOf: (name: string) => string | null = () => null,
  holders: Holders = () => [],
): { readonly text: string; readonly notes: Note[] } {
  const images = new Set(selection.functions.flatMap(({ sites }) => sites.map(({ image }) => image.info)));
  const hasProgram = [...images].some(({ kind }) => kind === 'program');
  const dialect = format === 'bpftrace' ? bpftraceDialect(pathOf, holders, hasProgram) : kprobeEventsDialect();
  const own = selection.functions.flatMap(({ sites }) => sites.map(({ image }) => image));
  const kernel = [...own, ...holders('')].find(({ info }) => info.kind === 'kernel');
  const emitter = new Emitter(dialect, format === 'bpftrace' ? publishedTypes(kernel) : null);
  emitter.say(
    'Made by inlinetrace. The offsets hold only for this very build; on another they may crash what is traced.',
  );
  for (const { name, release, buildId } of images)
    emitter.say(`  ${name} ${release ?? ''} build ID ${buildId ?? 'unknown'}`);
  for (const line of dialect.header) emitter.say(line);
  const namesakes = new Map<string, number>();
  for (const {
    function: { name },
  } of selection.functions)
    namesakes.set(name, (namesakes.get(name) ?? 0) + 1);
  for (const {
    function: { name, key },
    sites,
  } of selection.functions) {
    for (const site of sites) emitter.add(site, namesakes.get(name) === 1 ? name : key);
  }

  const { counts, leftOut, lines } = emitter;
  const reasons = [...leftOut]
    .slice(0, 3)
    .map(([reason, sites]) => `${plural(sites, 'site')}: ${reason}`)
    .join('; ');
  if (counts.sites === 0) {
    throw new InlinetraceError(
      'unsupported',
      `No site can be written for ${format} (${reasons || 'all are in freed init code'}). inlinetrace attach can reach more.`,
    );
  }
  const notes: Note[] = selection.functions.flatMap(({ gaps, caveats }) => [...gaps, ...caveats]);
  const missing = [...leftOut.values()].reduce((sum, sites) => sum + sites, 0);
  if (missing > 0) {
    const text = `The counts will be lower bounds, with ${plural(missing, 'site')} left out (${reasons}${leftOut.size > 3 ? '; and more' : ''}).`;
    notes.push({ code: 'left-out', text });
  }
  if (counts.doubted > 0) {
    notes.push({
      code: 'caveats',
      text: `The counts may not be exact: see the caveats of ${plural(counts.doubted, 'site')}.`,
    });
  }
  if (counts.inexpressible > 0) {
    const text = `${format} cannot be told where to find ${plural(counts.inexpressible, 'argument')}; the comments say which.`;
    notes.push({ code: 'inexpressible', text });
  }
  if (format === 'bpftrace' && counts.probes > BPFTRACE_MAX_PROBES) {
    const text = `For this many probes, set BPFTRACE_MAX_PROBES and BPFTRACE_MAX_BPF_PROGS to ${counts.probes}.`;
    notes.push({ code: 'many-probes', text });
  }
  return { text: `${lines.join('\n')}\n`, notes: [...new Map(notes.map((note) => [note.text, note])).values()] };
}
