// Names run-time addresses of the kernel's image and modules, so that no output shows where they were loaded.

import { readBytes, tryReadText } from '../../host/files';
import { KALLSYMS_PATH } from '../../host/kallsyms';

export interface SymbolPlace {
  readonly name: string;
  readonly module: string | null;
  readonly offset: number;
}

/** x86-64 keeps the image and the modules in the top 2 GiB, below the fixed mappings. So the low half suffices. */
const HIGH_HALF = 'ffffffff';
const FIRST_ADDRESS = 0xffff_ffff_8000_0000n;
const END_ADDRESS = 0xffff_ffff_ff00_0000n;
/** kallsyms gives no sizes, so a module's last symbol is taken to reach this far. */
const LAST_SYMBOL_BYTES = 0x4000;
const NAME_COLUMN = 19;
const LINE_BITS = 2 ** 20;

/** An index into the text of kallsyms. It makes no object for a symbol, since there are 200,000 and few are asked for. */
export class RunningSymbols {
  private readonly lineStarts: number[] = [];
  /** Sorted; each is an address's low half above a line's number. */
  private readonly order: Float64Array;

  constructor(private readonly text: string) {
    const order: number[] = [];
    for (let at = 0; at < text.length && order.length < LINE_BITS; at = text.indexOf('\n', at) + 1 || text.length) {
      if (!text.startsWith(HIGH_HALF, at)) continue;
      order.push(Number.parseInt(text.slice(at + 8, at + 16), 16) * LINE_BITS + this.lineStarts.length);
      this.lineStarts.push(at);
    }
    this.order = Float64Array.from(order).sort();
  }

  placeOf(address: bigint): SymbolPlace | null {
    const low = Number(BigInt.asUintN(32, address));
    const next = this.firstAtOrAbove(low + 1);
    if (next === 0) return null;
    const start = Math.floor(this.order[next - 1] / LINE_BITS);
    // Of aliases, the linker's section markers (`__stop_foo`, `_sdata`) say least.
    let symbol = this.symbolAt(next - 1);
    for (let alias = next - 2; alias >= this.firstAtOrAbove(start); alias--) {
      const earlier = this.symbolAt(alias);
      if (earlier.name.search(/[^_.]/) <= symbol.name.search(/[^_.]/)) symbol = earlier;
    }
    const offset = low - start;
    const isLast = next === this.order.length || this.symbolAt(next).module !== symbol.module;
    return isLast && offset >= LAST_SYMBOL_BYTES ? null : { ...symbol, offset };
  }

  private firstAtOrAbove(address: number): number {
    let [low, high] = [0, this.order.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.order[middle] < address * LINE_BITS) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private symbolAt(position: number): { name: string; module: string | null } {
    const start = this.lineStarts[this.order[position] % LINE_BITS];
    const end = this.text.indexOf('\n', start);
    const [name, module] = this.text.slice(start + NAME_COLUMN, end < 0 ? undefined : end).split('\t');
    return { name, module: module?.slice(1, -1) ?? null };
  }
}

const RECHECK_MILLISECONDS = 100;

/** The running kernel's table: read when first needed, and again when the loaded modules have changed. */
export class KernelSymbols {
  private table: RunningSymbols | null = null;
  private modules = '';
  private checkedAt = 0;

  placeOf(address: bigint): SymbolPlace | null {
    if (address < FIRST_ADDRESS || address >= END_ADDRESS) return null;
    const place = this.table?.placeOf(address) ?? null;
    if (place?.module === null) return place;
    if (this.table !== null && performance.now() - this.checkedAt < RECHECK_MILLISECONDS) return place;
    // Names and addresses; the use counts between them change all the time.
    const modules = (tryReadText('/proc/modules') ?? '').replace(/ .* 0x/g, ' ');
    if (this.table === null || modules !== this.modules) {
      this.table = new RunningSymbols(readBytes(KALLSYMS_PATH).toString('latin1'));
    }
    this.modules = modules;
    this.checkedAt = performance.now();
    return this.table.placeOf(address);
  }
}
