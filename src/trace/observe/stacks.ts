// Turns the addresses that a hit recorded into a stack: the site's own inline chain, then every caller with its own.

import { CUT_SHORT, type StackFrame } from '../../counts/observations';
import type { Profile } from '../../counts/profile';
import type { ImageSet } from '../../sites/image-set';
import type { Site } from '../../sites/model';
import { isInterruptEntry } from '../../sites/names';
import type { BpfObject } from '../addon';
import { KernelAddresses } from '../addresses/kernel-addresses';
import { kernelWalkOf } from '../addresses/link-register';
import { RangeLookup, type ResolvedCode, stackFramesOf } from '../addresses/resolved';
import { configureUserStacks, originOf } from '../addresses/user-stack';
import type { Measure } from '../measure';
import { UserStackReader, type UserStackSettings } from './user-stacks';

/** Addresses whose frames are kept. A flood of events repeats few. */
const REMEMBERED = 1 << 16;
/** Stands for the kernel's part of a stack under -U without -K. */
const KERNEL_CALLERS: StackFrame = { ...CUT_SHORT, name: '[kernel]' };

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

/** Another module may come to be at a module's address. */
function isLasting({ symbol, module }: ResolvedCode): boolean {
  return symbol !== null && module === null;
}

export class StackReader implements Measure {
  readonly kernel: KernelAddresses;
  private readonly lookup = new RangeLookup();
  private readonly callers = new Map<bigint, readonly StackFrame[]>();
  private readonly codes = new Map<bigint, ResolvedCode>();
  private readonly user: UserStackReader | null;

  /** `user` is null without -U. `readNewStacks` reads those that have come since its last call. */
  constructor(
    images: ImageSet | null,
    user: UserStackSettings | null = null,
    private readonly readNewStacks: () => void = () => {},
  ) {
    this.kernel = new KernelAddresses(images, this.lookup);
    this.user = user && new UserStackReader(user, this.lookup);
  }

  configure(object: BpfObject): void {
    if (this.user !== null) configureUserStacks(object);
  }

  open(): void {
    this.user?.open(this.readNewStacks);
  }

  /** The bytes are null where no such addresses were asked for. `time` is the hit's, on the monotonic clock. */
  read(site: Site, kernelBytes: Buffer | null, userBytes: Buffer | null = null, time = 0): StackFrame[] {
    const frames = [...inlineChain(site), ...(kernelBytes === null ? [] : this.kernelCallers(kernelBytes))];
    if (this.user === null || userBytes === null) return frames;
    if (site.image.info.kind === 'program') return [...frames, ...this.user.read(userBytes, time, 'uprobe')];
    const user = this.user.read(userBytes, time, originOf(frames.map(({ name }) => name)));
    return [...frames, ...(kernelBytes === null ? [KERNEL_CALLERS] : []), ...user];
  }

  async close(): Promise<void> {
    await this.user?.close();
  }

  annotate(profile: Profile): Profile {
    return { ...profile, notes: [...profile.notes, ...this.lookup.notes(), ...(this.user?.notes() ?? [])] };
  }

  private kernelCallers(bytes: Buffer): StackFrame[] {
    const addresses = addressesIn(bytes);
    const frames: StackFrame[] = [];
    // The first address is the probe's own, of which the metadata knows more.
    for (const address of kernelWalkOf(addresses, (each) => this.codeAt(each)).slice(1)) {
      const wasInterrupted = isInterruptEntry(frames.at(-1)?.name ?? '');
      frames.push(...(wasInterrupted ? stackFramesOf(this.kernel.resolve(address), false) : this.callerAt(address)));
    }
    return addresses.length * 8 === bytes.length ? [...frames, CUT_SHORT] : frames;
  }

  private codeAt(address: bigint): ResolvedCode {
    const code = this.codes.get(address) ?? this.kernel.resolve(address);
    if (isLasting(code) && this.codes.size < REMEMBERED) this.codes.set(address, code);
    return code;
  }

  /** A return address belongs to the call before it, which may even be its function's last instruction. */
  private callerAt(address: bigint): readonly StackFrame[] {
    const known = this.callers.get(address);
    if (known !== undefined) return known;
    const code = this.kernel.resolve(address - 1n);
    const frames = stackFramesOf(code, true);
    if (isLasting(code) && this.callers.size < REMEMBERED) this.callers.set(address, frames);
    return frames;
  }
}
