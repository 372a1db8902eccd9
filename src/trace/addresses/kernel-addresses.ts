// Resolves run-time addresses of the kernel and its modules: by their `.ranges`, and else by kallsyms.

import { InlinetraceError } from '../../base/error';
import { findKernelSymbols } from '../../host/kallsyms';
import { moduleBuildId, moduleIncarnation, moduleSectionAddress, runningKernel } from '../../host/kernel';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata } from '../../sites/model';
import { placeOfAddress } from '../../sites/ranges';
import { KernelSymbols } from '../observe/symbols';
import { RangeLookup, type ResolvedCode, UNKNOWN_CODE } from './resolved';

interface PlacedModule {
  readonly incarnation: bigint | null;
  readonly image: ImageMetadata | null;
  readonly sections: readonly { readonly name: string; readonly start: bigint; readonly size: number }[];
}

export class KernelAddresses {
  readonly symbols = new KernelSymbols();
  private kernel: { readonly image: ImageMetadata; readonly slide: bigint } | null | undefined;
  private readonly modules = new Map<string, PlacedModule>();

  constructor(
    private readonly images: ImageSet | null,
    readonly lookup = new RangeLookup(),
  ) {}

  /** For a return address, ask for the address before it. */
  resolve(address: bigint): ResolvedCode {
    // kallsyms is slow to read, and is not needed for an address that the kernel's own metadata covers.
    const inKernel = this.inKernel(address);
    if (inKernel !== null) return inKernel;
    const symbol = this.symbols.placeOf(address);
    if (symbol === null) return UNKNOWN_CODE;
    const { name, module, offset } = symbol;
    return (
      (module === null ? null : this.inModule(module, address)) ?? { ...UNKNOWN_CODE, module, symbol: name, offset }
    );
  }

  private inKernel(address: bigint): ResolvedCode | null {
    if (this.kernel === undefined) {
      const image = this.imageNamed('vmlinux', runningKernel().buildId);
      const text = image && findKernelSymbols(['_text']).get('_text');
      this.kernel = image && text ? { image, slide: text - image.info.linkBase } : null;
    }
    const place = this.kernel && placeOfAddress(this.kernel.image.info, address - this.kernel.slide);
    return this.kernel && place && this.lookup.resolve(this.kernel.image, place);
  }

  private inModule(name: string, address: bigint): ResolvedCode | null {
    const incarnation = moduleIncarnation(name);
    let placed = this.modules.get(name);
    if (placed?.incarnation !== incarnation) {
      const image = incarnation === null ? null : this.imageNamed(name, moduleBuildId(name));
      // The memory of a live module's init code has been given away.
      const sections = (image?.info.sections ?? []).flatMap((section) => {
        const start = section.name.startsWith('.init') ? null : moduleSectionAddress(name, section.name);
        return start === null ? [] : [{ ...section, start }];
      });
      placed = { incarnation, image, sections };
      this.modules.set(name, placed);
    }
    const section = placed.sections.find(({ start, size }) => address >= start && address < start + BigInt(size));
    if (placed.image === null || section === undefined) return null;
    return this.lookup.resolve(placed.image, { section: section.name, address: address - section.start });
  }

  /** Null where there is no metadata of the build that runs. */
  private imageNamed(name: string, buildId: string | null): ImageMetadata | null {
    try {
      const fits = ({ info }: ImageMetadata): boolean =>
        info.kind !== 'program' && (buildId === null || info.buildId === null || info.buildId === buildId);
      return this.images?.named(name).find(fits) ?? null;
    } catch (error) {
      if (error instanceof InlinetraceError) return null;
      throw error;
    }
  }
}
