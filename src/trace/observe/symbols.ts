// Names run-time addresses of the kernel's image and modules, so that no output shows where they were loaded.

import { readBytes, tryReadText } from '../../host/files';
import { KALLSYMS_PATH } from '../../host/kallsyms';

export interface SymbolPlace {
  readonly name: string;
  readonly module: string | null;
  readonly offset: number;
}

const KERNEL_HALF = 'ffff';
/** The image and the modules lie within this distance of the image's start. Their low 48 bits fit a double. */
const REACH = 2 ** 32;
/** kallsyms gives no sizes, so a module's last symbol is taken to reach this far. */
const LAST_SYMBOL_BYTES = 0x4000;
const NAME_COLUMN = 19;
const LINE_BITS = 2 ** 20;

/** An index into the text of kallsyms. It makes no object for a symbol, since there are 200,000 and few are asked for. */
export class RunningSymbols {
  private readonly lineStarts: number[] = [];
  /** Sorted; each is an address's distance from `origin`, above a line's number. */
  private readonly order: Float64Array;

  private readonly origin: number;
  private readonly uniqueness = new Map<string, boolean>();

  constructor(private readonly text: string) {
    const order: number[] = [];
    const lowBitsAt = (at: number): number => Number.parseInt(text.slice(at + KERNEL_HALF.length, at + 16), 16);
    this.origin = lowBitsAt(text.search(/^ffff/m)) - REACH;
    for (let at = 0; at < text.length && order.length < LINE_BITS; at = text.indexOf('\n', at) + 1 || text.length) {
      const distance = text.startsWith(KERNEL_HALF, at) ? lowBitsAt(at) - this.origin : -1;
      if (!(distance >= 0 && distance < 2 * REACH)) continue;
      order.push(distance * LINE_BITS + this.lineStarts.length);
      this.lineStarts.push(at);
    }
    this.order = Float64Array.from(order).sort();
  }

  placeOf(address: bigint): SymbolPlace | null {
    const low = this.distanceOf(address);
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

  /** By the nearest symbol of its module, at or below it, whose name no other symbol has. */
  uniquePlaceOf(address: bigint): SymbolPlace | null {
    const module = this.placeOf(address)?.module;
    const distance = this.distanceOf(address);
    for (let position = this.firstAtOrAbove(distance + 1) - 1; position >= 0; position--) {
      const symbol = this.symbolAt(position);
      if (symbol.module !== module) break;
      if (this.isUnique(symbol.name))
        return { ...symbol, offset: distance - Math.floor(this.order[position] / LINE_BITS) };
    }
    return null;
  }

  private isUnique(name: string): boolean {
    const isUnique =
      this.uniqueness.get(name) ??
      (/^\w+$/.test(name) && this.text.match(new RegExp(` ${name}\\s`, 'g'))?.length === 1);
    this.uniqueness.set(name, isUnique);
    return isUnique;
  }

  private distanceOf(address: bigint): number {
    return Number(BigInt.asUintN(48, address)) - this.origin;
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
    if (address >> 48n !== 0xffffn) return null;
    const place = this.table?.placeOf(address) ?? null;
    return place?.module === null ? place : this.currentTable().placeOf(address);
  }

  uniquePlaceOf(address: bigint): SymbolPlace | null {
    return this.currentTable().uniquePlaceOf(address);
  }

  private currentTable(): RunningSymbols {
    if (this.table !== null && performance.now() - this.checkedAt < RECHECK_MILLISECONDS) return this.table;
    // Names and addresses; the use counts between them change all the time.
    const modules = (tryReadText('/proc/modules') ?? '').replace(/ .* 0x/g, ' ');
    if (this.table === null || modules !== this.modules) {
      this.table = new RunningSymbols(readBytes(KALLSYMS_PATH).toString('latin1'));
    }
    this.modules = modules;
    this.checkedAt = performance.now();
    return this.table;
  }
}
