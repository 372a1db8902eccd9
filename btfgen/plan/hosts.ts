// What holds for every site in one symbol: whether its code can run, and whether the kernel lets a kprobe into it.

import type { RefusalCode } from '../../src/sites/notes';
import type { CodeImage } from '../image/code-image';
import { KernelHosts } from './kernel-hosts';

export interface HostState {
  readonly refusal: RefusalCode | null;
  readonly unreachable: boolean;
}

/** GCC's `f.part.0` and clang's `f.cold.1` continue `f`. Other suffixes, such as `.isra.0`, mark whole copies. */
const TAIL_SYMBOL = /\.(part|cold)(\.|$)/;

const OPEN: HostState = { refusal: null, unreachable: false };
const FREED: HostState = { refusal: null, unreachable: true };

export class Hosts {
  private readonly kernelHosts: KernelHosts | null;
  /** Sites come host by host, so the last answer nearly always serves. */
  private last = { start: 0, end: 0, state: OPEN };

  constructor(private readonly image: CodeImage) {
    this.kernelHosts = image.kind === 'program' ? null : new KernelHosts(image);
  }

  isTail(address: number): boolean {
    return TAIL_SYMBOL.test(this.image.functionAt(address)?.name ?? '');
  }

  stateAt(address: number): HostState {
    const { image, last } = this;
    if (image.kind === 'program') return OPEN;
    if (address >= last.start && address < last.end) return last.state;
    // Built-in code is never unloaded, so vmlinux frees its exit text with its init text.
    const section = image.sectionAt(address)?.name ?? '';
    const isFreed = section.startsWith('.init') || (image.kind === 'kernel' && section === '.exit.text');
    const symbol = image.functionAt(address);
    if (symbol === null) return isFreed ? FREED : OPEN;
    const state = isFreed ? FREED : { refusal: this.kernelHosts?.refusalOf(symbol) ?? null, unreachable: false };
    this.last = { start: symbol.start, end: symbol.start + symbol.size, state };
    return state;
  }
}
