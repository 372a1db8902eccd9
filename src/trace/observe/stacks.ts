// Turns the addresses that a hit recorded into a stack: the site's own inline chain, then every caller with its own.

import { CUT_SHORT, type StackFrame } from '../../counts/observations';
import type { Profile } from '../../counts/profile';
import type { ImageSet } from '../../sites/image-set';
import type { Site } from '../../sites/model';
import { isInterruptEntry } from '../../sites/names';
import { KernelAddresses } from '../addresses/kernel-addresses';
import { RangeLookup, stackFramesOf } from '../addresses/resolved';
import type { Measure } from '../measure';

/** Addresses whose frames are kept. A flood of events repeats few. */
const REMEMBERED = 1 << 16;

/** From the site's own function out to its host. */
function inlineChain(site: Site): StackFrame[] {
  const module = site.image.info.kind === 'kernel' ? null : site.image.info.name;
  const { name, declared } = site.function;
  const chain: StackFrame[] = [
    { name, module, offset: null, file: declared?.file ?? null, line: declared?.line ?? null },
  ];
  for (const frame of site.frames ?? []) {
    chain.push({ name: frame.function.name, module, offset: null, file: frame.file, line: frame.line });
  }
  if (site.host === null) return chain;
  const known = site.frames === null && site.kind === 'inline' ? undefined : chain.pop();
  // A program's symbols may be mangled.
  const symbol = site.image.info.kind === 'program' && known !== undefined ? known.name : site.host.symbol;
  return [...chain, { file: null, line: null, ...known, name: symbol, module, offset: site.host.offset }];
}

/** The words before the first zero. */
function addressesIn(bytes: Buffer): bigint[] {
  const addresses: bigint[] = [];
  for (let at = 0; at < bytes.length && bytes.readBigUInt64LE(at) !== 0n; at += 8)
    addresses.push(bytes.readBigUInt64LE(at));
  return addresses;
}

export class StackReader implements Measure {
  readonly kernel: KernelAddresses;
  private readonly lookup = new RangeLookup();
  private readonly callers = new Map<bigint, readonly StackFrame[]>();

  constructor(images: ImageSet | null) {
    this.kernel = new KernelAddresses(images, this.lookup);
  }

  /** `bytes` is null where no addresses were asked for. */
  read(site: Site, bytes: Buffer | null): StackFrame[] {
    return [...inlineChain(site), ...(bytes === null ? [] : this.kernelCallers(bytes))];
  }

  annotate(profile: Profile): Profile {
    return { ...profile, notes: [...profile.notes, ...this.lookup.notes()] };
  }

  private kernelCallers(bytes: Buffer): StackFrame[] {
    const addresses = addressesIn(bytes);
    const frames: StackFrame[] = [];
    // The first address is the probe's own, of which the metadata knows more.
    for (const address of addresses.slice(1)) {
      const wasInterrupted = isInterruptEntry(frames.at(-1)?.name ?? '');
      frames.push(...(wasInterrupted ? stackFramesOf(this.kernel.resolve(address), false) : this.callerAt(address)));
    }
    return addresses.length * 8 === bytes.length ? [...frames, CUT_SHORT] : frames;
  }

  /** A return address belongs to the call before it, which may even be its function's last instruction. */
  private callerAt(address: bigint): readonly StackFrame[] {
    const known = this.callers.get(address);
    if (known !== undefined) return known;
    const code = this.kernel.resolve(address - 1n);
    const frames = stackFramesOf(code, true);
    // Another module may come to be at a module's address.
    if (code.symbol !== null && code.module === null && this.callers.size < REMEMBERED)
      this.callers.set(address, frames);
    return frames;
  }
}
