// What the running kernel's symbols and tables say about its code. Reading all of kallsyms is slow, so this is asked
// only about probes that btfgen has not vetted, and about those that are refused.

import { COMMON_PATCH_TABLES } from '../../arch/patch-tables';
import type { AddressRange, FunctionParts } from '../../arch/running-code';
import { lastAtOrBelow } from '../../base/search';
import { structLayoutOf } from '../../btf/struct-layout';
import { readBytes } from '../../host/files';
import { KALLSYMS_PATH } from '../../host/kallsyms';
import { moduleSections } from '../../host/kernel';
import type { ImageMetadata } from '../../sites/model';
import type { KernelMemory } from './memory';

export interface ImageTables {
  /** The instructions that are in the exception table. */
  readonly faulting: ReadonlySet<bigint>;
  /** Where jump labels and the fix-ups of faults lead. */
  readonly targets: ReadonlySet<bigint>;
}

/** A module does not say where its tables end, nor its last function. This is far more than either takes. */
const MAX_SPAN_BYTES = 1n << 20n;
const COLD_SUFFIX = /\.cold(\.\d+)?$/;

/** It keeps addresses as text, which orders as they do, since a bigint for each of 100,000 symbols is slow to make. */
class Symbols {
  private readonly text = readBytes(KALLSYMS_PATH).toString('latin1');
  /** `ADDRESS TYPE NAME`, in order. */
  private readonly code = (this.text.match(/^\S+ [tTwW] \S+/gm) ?? []).sort();
  /** By the name of the function: the indexes of its cold parts. */
  private readonly coldParts = new Map<string, number[]>();

  constructor() {
    for (const [index, line] of this.code.entries()) {
      if (!line.includes('.cold')) continue;
      const name = this.nameAt(index).replace(COLD_SUFFIX, '');
      this.coldParts.set(name, [...(this.coldParts.get(name) ?? []), index]);
    }
  }

  addressesOf(name: string): bigint[] {
    const addresses: bigint[] = [];
    for (let at = this.text.indexOf(` ${name}`); at >= 0; at = this.text.indexOf(` ${name}`, at + 1)) {
      const line = this.text.slice(this.text.lastIndexOf('\n', at) + 1, at + name.length + 2);
      if (/\s$/.test(line)) addresses.push(addressIn(line));
    }
    return addresses;
  }

  partsAround(address: bigint): FunctionParts | null {
    const last = this.indexAt(address);
    if (last < 0) return null;
    const own = this.rangeAt(last);
    const others: number[] = [];
    // An address may have several names.
    for (let index = last; index >= 0 && addressIn(this.code[index]) === own.start; index--) {
      const stem = this.nameAt(index).replace(COLD_SUFFIX, '');
      others.push(...(this.coldParts.get(stem) ?? []));
      if (stem !== this.nameAt(index)) others.push(...this.addressesOf(stem).map((start) => this.indexAt(start)));
    }
    return { own, others: others.filter((index) => index >= 0 && index !== last).map((index) => this.rangeAt(index)) };
  }

  private indexAt(address: bigint): number {
    const { code } = this;
    const key = `${address.toString(16)}~`;
    return lastAtOrBelow(code.length, (index) => (code[index] < key ? 0 : 1), 0);
  }

  private nameAt(index: number): string {
    return this.code[index].slice(this.code[index].lastIndexOf(' ') + 1);
  }

  private rangeAt(index: number): AddressRange {
    const start = addressIn(this.code[index]);
    const next = this.code[this.indexAt(start) + 1];
    const limit = start + MAX_SPAN_BYTES;
    return { start, end: next === undefined || addressIn(next) > limit ? limit : addressIn(next) };
  }
}

function addressIn(line: string): bigint {
  return BigInt(`0x${line.slice(0, line.indexOf(' '))}`);
}

export class RunningTables {
  private loaded: Symbols | null = null;
  private readonly images = new Map<ImageMetadata, ImageTables | null>();

  constructor(private readonly memory: KernelMemory) {}

  partsAround(address: bigint): FunctionParts | null {
    return this.symbols.partsAround(address);
  }

  /** Null if they cannot be read. */
  of(image: ImageMetadata): ImageTables | null {
    if (!this.images.has(image)) {
      const faults = this.readPairs(image, 'exceptions');
      const labels = this.readPairs(image, 'jumpLabels');
      this.images.set(
        image,
        faults &&
          labels && {
            faulting: new Set(faults.map(([instruction]) => instruction)),
            targets: new Set([...faults, ...labels].map(([, target]) => target)),
          },
      );
    }
    return this.images.get(image) ?? null;
  }

  private get symbols(): Symbols {
    this.loaded ??= new Symbols();
    return this.loaded;
  }

  /** The two addresses that each record holds. */
  private readPairs(image: ImageMetadata, name: 'exceptions' | 'jumpLabels'): bigint[][] | null {
    const { type, members, known } = COMMON_PATCH_TABLES[name];
    const layout: { size: number; offsets: Record<string, number> } = structLayoutOf(image.types, type) ?? known[0];
    const offsets = Object.keys(members).map((member) => layout.offsets[member]);
    const span = this.spanOf(image, name);
    if (span === null || !offsets.every((offset) => offset + 4 <= layout.size)) return null;
    const size = Number(span.end - span.start);
    const bytes = this.memory.read(span.start, size);
    if (image.info.kind === 'kernel' ? bytes.length < size || size % layout.size !== 0 : size > 0 && !bytes.length) {
      return null;
    }
    return Array.from({ length: Math.floor(bytes.length / layout.size) }, (_, index) =>
      offsets.map((offset) => {
        const at = index * layout.size + offset;
        return span.start + BigInt(at + bytes.readInt32LE(at));
      }),
    );
  }

  private spanOf({ info }: ImageMetadata, name: 'exceptions' | 'jumpLabels'): AddressRange | null {
    const { section, symbols } = COMMON_PATCH_TABLES[name];
    if (info.kind === 'kernel') {
      const [[start], [end]] = symbols.map((symbol) => this.symbols.addressesOf(symbol));
      return start && end ? { start, end } : null;
    }
    const sections = moduleSections(info.name);
    if (sections.size === 0) return null;
    const start = sections.get(section);
    if (start === undefined) return { start: 0n, end: 0n };
    // Reading on into padding or other data adds only addresses that are nowhere near the code.
    let end = start + MAX_SPAN_BYTES;
    for (const other of sections.values()) if (other > start && other < end) end = other;
    return { start, end };
  }
}
