// `ImageMetadata` from the files that btfgen writes.

import { SAFE_LIST_REVISION } from '../../arch/safe-list';
import { sumOf } from '../../base/collections';
import { InlinetraceError } from '../../base/error';
import type { Btf } from '../../btf/btf';
import { readLocProto } from '../loc-param';
import type { Location } from '../location';
import type { Frame, ImageInfo, ImageMetadata, Note, Probe, Site, SourceFunction, Variable } from '../model';
import { caveatNote, refusalNote } from '../notes';
import { Signatures } from '../signature';
import { type Details, DetailsReader } from './details';
import { storedChecksum } from './envelope';
import { readSitesHeader } from './header';
import { digestOf, SCOPE, SitesField, type StoredSection } from './schema';
import { NO_SCOPE, ScopeTree } from './scope-tree';
import { decodeVariables } from './variables';

/** Above the nesting that btfgen accepts, so that only a damaged file reaches it. */
const MAX_CHAIN = 4096;

interface Loaded {
  readonly btf: Btf;
  readonly tree: ScopeTree;
  readonly signatures: Signatures;
}

/** By the last blob of a chain, so that runs on the same files share what has been decoded of them. */
const shared = new WeakMap<Btf, Loaded & { readonly sites: Uint8Array }>();

/** Reads the image's file with another ending. Null if there is none. */
export type BesideReader = (ending: string) => { readonly bytes: Uint8Array; readonly file: string } | null;

const FIRST_RELEASE: Note = {
  code: 'old-metadata',
  text:
    'The metadata is from btfgen 0.1, which gave no caveat for functions that share code, for minimal debug info or for ' +
    "C++ destructors' variants, so those may be wrong. Make it again.",
};

export class StoredImage implements ImageMetadata {
  readonly info: ImageInfo;
  readonly limits: readonly Note[];
  readonly header: ReturnType<typeof readSitesHeader>;
  readonly checksum: number;
  private readonly sites = new Map<number, Site>();
  private readonly locProtos = new Map<number, readonly (Location | null)[]>();
  private readonly locParams = new Map<number, Location | null>();
  private readonly sectionNames: readonly string[];
  private loaded: Loaded | null = null;
  private decodedVariables: readonly Variable[] | null = null;

  constructor(
    private readonly bytes: Uint8Array,
    readonly file: string,
    private readonly loadTypes: () => Btf,
    readonly beside: BesideReader,
  ) {
    this.header = readSitesHeader(bytes, file);
    this.info = this.header.info;
    this.sectionNames = this.header.sections.map(({ name }) => name);
    this.limits = this.header.safeList === 0 ? [FIRST_RELEASE] : [];
    this.checksum = storedChecksum(bytes);
  }

  get tree(): ScopeTree {
    return this.load().tree;
  }

  get types(): Btf {
    return this.load().btf;
  }

  functionNames(): Iterable<string> {
    return this.load().tree.declarations.names();
  }

  functionsNamed(name: string): SourceFunction[] {
    const { declarations } = this.load().tree;
    const rows = declarations.rowsNamed(name).concat(declarations.aliases().get(name) ?? []);
    const functions = rows.map((row) => declarations.function(row));
    const distinct = rows.length > 1 ? [...new Map(functions.map((found) => [found.key, found])).values()] : functions;
    return distinct.filter((found) => this.countSites(found) > 0);
  }

  variables(): readonly Variable[] | null {
    const [stored] = this.header.message.messages(SitesField.variables);
    if (stored !== undefined) this.decodedVariables ??= decodeVariables(stored, this.header);
    return this.decodedVariables;
  }

  sitesOf(sourceFunction: SourceFunction, once = false): Site[] {
    return this.sitesAt(this.scopesOf(sourceFunction), once);
  }

  countSites(sourceFunction: SourceFunction): number {
    const { tree } = this.load();
    return sumOf(tree.declarations.rowsOf(sourceFunction), (row) => tree.countSites(row));
  }

  sitesInside(sourceFunction: SourceFunction, maxDepth: number): Site[] {
    const own = this.scopesOf(sourceFunction);
    if (own.length === 0) return [];
    const { tree } = this.load();
    const inside = new Set<number>();
    for (let level = own, depth = 0; level.length > 0 && depth < maxDepth; depth++) {
      level = level.flatMap((scope) => tree.childrenOf(scope)).filter((child) => !inside.has(child));
      for (const child of level) inside.add(child);
    }
    return this.sitesAt([...inside]);
  }

  private load(): Loaded {
    if (this.loaded !== null) return this.loaded;
    const btf = this.loadTypes();
    const known = shared.get(btf);
    if (known?.sites === this.bytes) {
      this.loaded = known;
      return known;
    }
    const chain = btf.chain();
    const { blobs, message } = this.header;
    const differs = (blob: Btf, index: number): boolean =>
      digestOf(blob).size !== blobs[index].size || digestOf(blob).crc !== blobs[index].crc;
    const stranger = chain.length === blobs.length ? chain.find(differs) : btf;
    if (stranger !== undefined) {
      throw new InlinetraceError(
        'mismatch',
        `${stranger.file}: BTF at offset 0x0: this is not the BTF that ${this.file} was made with (the checksum differs). ` +
          "One of them is damaged or from another build: run btfgen again and copy all its files, with a module also its kernel's vmlinux.BTF.",
      );
    }
    this.loaded = { btf, tree: new ScopeTree(this.header, message, btf), signatures: new Signatures(btf) };
    shared.set(btf, { ...this.loaded, sites: this.bytes });
    return this.loaded;
  }

  private scopesOf(sourceFunction: SourceFunction): number[] {
    const { tree } = this.load();
    const rows = tree.declarations.rowsOf(sourceFunction);
    return rows.length === 1 ? tree.scopesOf(rows[0]) : rows.flatMap((row) => tree.scopesOf(row));
  }

  private sitesAt(scopes: readonly number[], once = false): Site[] {
    const { tree } = this.load();
    // An out-of-line copy comes before the inline sites at its first instruction.
    return scopes
      .filter((scope) => tree.isSite(scope))
      .map((scope) => ({ scope, order: tree.address(scope) * 2 + (tree.isEntry(scope) ? 1 : 0) }))
      .sort((left, right) => left.order - right.order || left.scope - right.scope)
      .map(({ scope }) => {
        const site = this.sites.get(scope) ?? this.decodeSite(scope);
        if (!once) this.sites.set(scope, site);
        return site;
      });
  }

  private decodeSite(scope: number): Site {
    const { tree, signatures } = this.load();
    const declaration = tree.declaration(scope);
    const { returnType, returnTypeId, params } = signatures.of(tree.declarations.funcId(declaration));
    const status = tree.status(scope);
    const offset = tree.address(scope);
    const inBtf = tree.isEntry(scope) ? this.locProto(tree.locProtoId(scope)) : [];
    let details: Details = { locations: params.map((_, index) => inBtf[index] ?? null), probes: null };
    if (status.hasDetails) {
      details = new DetailsReader(tree.details(scope), this.sectionNames, () =>
        tree.error(`the details of scope ${scope} make no sense`),
      ).read(details.locations);
    }
    const { locations } = details;
    const vetted =
      this.header.safeList >= SAFE_LIST_REVISION &&
      status.refusal === null &&
      !status.caveats.some((code) => code === 'flow-not-analysed' || code === 'unknown-table');
    const { section, address } = this.place(offset);
    const probes: Probe[] = details.probes?.map(({ distance, weight, locations: atProbe }) => {
      const { section, address } = this.place(offset + distance);
      return { section, address, weight, locations: atProbe, vetted };
    }) ?? [{ section, address, weight: 1, locations, vetted }];
    const isMinimal = status.caveats.includes('minimal-debug-info');
    return {
      key: `${this.info.name}#${scope}`,
      image: this,
      function: tree.declarations.function(declaration),
      kind: tree.isEntry(scope) ? 'inline' : 'outline',
      section,
      address,
      host: tree.host(offset),
      frames: this.framesOf(scope),
      // Minimal debug info has no types, which reads as `void`.
      returnType: isMinimal ? '?' : returnType,
      returnTypeId: isMinimal ? null : returnTypeId,
      params: params.map(({ name, typeId, type, size }, index) => ({
        name,
        typeId,
        type,
        size,
        location: locations[index],
      })),
      probes,
      caveats: status.caveats.map((code) => caveatNote(code, status.sharedWith)),
      refused: status.refusal === null ? null : refusalNote(status.refusal),
      unreachable: status.unreachable,
    };
  }

  private locProto(id: number): readonly (Location | null)[] {
    let locations = this.locProtos.get(id);
    if (locations === undefined) {
      locations = readLocProto(this.types, id, this.locParams);
      this.locProtos.set(id, locations);
    }
    return locations;
  }

  /** The number under which the files know one of this image's sites. */
  scopeOf({ key }: Site): number {
    return Number(key.slice(key.lastIndexOf('#') + 1));
  }

  /** The code offset of a place, as the files store it. Null outside the code. */
  offsetOf({ section, address }: Pick<Site, 'section' | 'address'>): number | null {
    const isModule = this.info.kind === 'module';
    for (const { name, start, size, executable } of this.header.sections) {
      if (!executable || name !== section) continue;
      const offset = isModule ? start + Number(address) : Number(address - this.info.linkBase);
      if (offset >= start && offset < start + size) return offset;
    }
    return null;
  }

  codeSectionAt(offset: number): StoredSection {
    const section = this.header.sections.find(
      ({ start, size, executable }) => executable && offset >= start && offset < start + size,
    );
    if (section === undefined) throw this.load().tree.error(`code offset ${offset} is in no section`);
    return section;
  }

  place(offset: number): { section: string; address: bigint } {
    const section = this.codeSectionAt(offset);
    const address = this.info.kind === 'module' ? BigInt(offset - section.start) : this.info.linkBase + BigInt(offset);
    return { section: section.name, address };
  }

  /** The parent's function, and where it calls the scope. */
  callerOf(scope: number, parent: number): Frame {
    const { tree } = this.load();
    const caller = tree.declarations.function(tree.declaration(parent));
    const fileNumber = tree.cell(SCOPE.callFile, scope);
    const file = fileNumber === 0 ? caller.declared?.file : tree.strings.at(fileNumber - 1);
    const line = tree.cell(SCOPE.callLine, scope) + (fileNumber === 0 ? (caller.declared?.line ?? 0) : 0);
    return {
      function: caller,
      file: file || null,
      line: line || null,
      column: tree.cell(SCOPE.callColumn, scope) || null,
    };
  }

  private framesOf(site: number): Frame[] {
    const { tree } = this.load();
    const frames: Frame[] = [];
    for (
      let scope = site, parent = tree.parent(scope);
      parent !== NO_SCOPE;
      scope = parent, parent = tree.parent(scope)
    ) {
      if (frames.length > MAX_CHAIN) throw tree.error(`the inline chain of scope ${site} is circular`);
      frames.push(this.callerOf(scope, parent));
    }
    return frames;
  }
}

/** `types` gives the last blob of the image's chain. It is called, and the chain checked, once more than `info` is used. */
export function openStoredImage(
  sites: Uint8Array,
  file: string,
  types: () => Btf,
  beside: BesideReader = () => null,
): ImageMetadata {
  return new StoredImage(sites, file, types, beside);
}
