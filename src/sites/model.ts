// The site model: what btfgen found out about an image, as every other layer sees it.

import type { Btf } from '../btf/btf';
import type { Location } from './location';

export type Architecture = 'x86-64' | 'arm64';
export type ImageKind = 'kernel' | 'module' | 'program';

/** A caveat or a refusal. Scripts branch on `code`; `text` is for people. */
export interface Note {
  readonly code: string;
  readonly text: string;
  /** Of a gap or caveat that arose in a run: the seconds into the run at which it last ceased to apply. */
  readonly endedAt?: number;
}

/** Copies of a header's function are one function, also across modules; unrelated statics of one name are not. */
export interface SourceFunction {
  /** Made by `functionKey`: equal exactly for one source function. */
  readonly key: string;
  /** Qualified, and without template arguments, in C++ and Rust. */
  readonly name: string;
  readonly declared: { readonly file: string; readonly line: number } | null;
}

export function functionKey(name: string, declared: SourceFunction['declared']): string {
  return declared === null ? name : `${name}@${declared.file}:${declared.line}`;
}

/** One function of an inline chain, and the place in it that calls the next one inwards. */
export interface Frame {
  readonly function: SourceFunction;
  readonly file: string | null;
  readonly line: number | null;
  readonly column: number | null;
}

export interface Parameter {
  readonly name: string;
  /** In the image's `types`. */
  readonly typeId: number;
  /** As C spells it: `struct file *`. */
  readonly type: string;
  readonly size: number;
  /** At the site's own address; null when unavailable. */
  readonly location: Location | null;
}

/** One address to instrument. */
export interface Probe {
  readonly section: string;
  /** The link-time address; in a module, the offset into `section`. */
  readonly address: bigint;
  readonly weight: number;
  /** Where each of the site's parameters is at this address. */
  readonly locations: readonly (Location | null)[];
  /**
   * True only if btfgen's planner chose it, under today's list of safe instructions. Any other gets a slower and
   * stricter check before it is attached, and is not given to other tools.
   */
  readonly vetted?: boolean;
}

/** Of the sites that are in no file, but made for a run: a copy of a source line, or a real call. */
export const SITE_ROLES = ['line', 'call'] as const;
export type SiteRole = (typeof SITE_ROLES)[number];

export interface RealCall {
  /** The callee's. Null for a call through a pointer, and for one that the kernel chooses at boot. */
  readonly symbol: string | null;
  readonly tail: boolean;
  readonly indirect: boolean;
}

/** One place where a function is entered. */
export interface Site {
  /** Unique among the sites of all images. */
  readonly key: string;
  readonly image: ImageMetadata;
  readonly function: SourceFunction;
  readonly kind: 'inline' | 'outline';
  readonly role?: SiteRole;
  /** With the role `call`. An indirect call's probe has one location, if any: that of the callee's address. */
  readonly call?: RealCall;
  readonly section: string;
  /** The link-time address; in a module, the offset into `section`. */
  readonly address: bigint;
  /** The symbol whose code holds the site. */
  readonly host: { readonly symbol: string; readonly offset: number } | null;
  /** From the inline parent out to the host: empty for an out-of-line copy, null when unknown. */
  readonly frames: readonly Frame[] | null;
  readonly returnType: string;
  /** In the image's `types`; null if the metadata has no prototype. */
  readonly returnTypeId: number | null;
  /** Without a variadic tail. */
  readonly params: readonly Parameter[];
  /** The site's hits are the sum of weight × executions over these. */
  readonly probes: readonly Probe[];
  readonly caveats: readonly Note[];
  /** Why the kernel is expected to refuse a probe of the plan. `probes` still says what would have to be counted. */
  readonly refused: Note | null;
  /** In init text, which is freed: neither a refusal nor a gap. */
  readonly unreachable: boolean;
}

/** One that is declared outside functions, and is not per-CPU or per-thread. */
export interface Variable {
  /** Qualified in C++ and Rust. */
  readonly name: string;
  readonly file: string;
  /** In the image's `types`. */
  readonly typeId: number;
  /** A module's section; null for an offset from `linkBase`. */
  readonly section: string | null;
  readonly offset: bigint;
  /** Not `static`. */
  readonly isExternal: boolean;
  /** What lies there is the variable's address, which the loader has filled in. */
  readonly isIndirect: boolean;
}

export interface CodeSection {
  readonly name: string;
  /** The link-time address; 0 in a module. */
  readonly address: bigint;
  readonly size: number;
}

export interface ImageInfo {
  /** `vmlinux`, the module's name, or the program's file name. */
  readonly name: string;
  readonly kind: ImageKind;
  readonly architecture: Architecture;
  /** In hex. */
  readonly buildId: string | null;
  /** What `uname -r` prints under that kernel. */
  readonly release: string | null;
  /** The link-time address of `_text` in a kernel and of the lowest section in a program; 0 in a module. */
  readonly linkBase: bigint;
  readonly sections: readonly CodeSection[];
}

/** All that is known about one kernel, module or program. Sites are decoded on demand, and come in address order. */
export interface ImageMetadata {
  readonly info: ImageInfo;
  readonly types: Btf;
  /** What this kind of metadata cannot know, to be told to the user. */
  readonly limits: readonly Note[];
  /** Every name that has a site, once each. A symbol that is an alias names the function behind it. */
  functionNames(): Iterable<string>;
  functionsNamed(name: string): SourceFunction[];
  /** Absent or null where the metadata does not record them. */
  variables?(): readonly Variable[] | null;
  /** Empty for a function that this image does not have. With `once`, the sites are not kept for the next call. */
  sitesOf(sourceFunction: SourceFunction, once?: boolean): Site[];
  /** `sitesOf(...).length`, without decoding the sites. */
  countSites(sourceFunction: SourceFunction): number;
  /** The calls inlined into the function's copies, its split tails included, down to `maxDepth` (1: direct calls). */
  sitesInside(sourceFunction: SourceFunction, maxDepth: number): Site[];
}
