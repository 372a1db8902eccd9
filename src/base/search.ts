/** The last index below `count` whose key is at most `key`, or -1. Keys must not fall. */
export function lastAtOrBelow(count: number, keyAt: (index: number) => number, key: number): number {
  let low = 0;
  let high = count;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (keyAt(middle) <= key) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The same among `keys[start]` up to `keys[end]`, for hot loops. It gives `start - 1` if there is none. */
export function indexAtOrBelow(keys: Int32Array, key: number, start = 0, end = keys.length): number {
  let low = start;
  let high = end;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (keys[middle] <= key) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** About this many linear searches cost as much as building an index. */
export const SEARCHES_BEFORE_INDEX = 64;

/** Finds where a value occurs in an array. A few values are searched for; a glob's thousands get an index. */
export class PositionFinder {
  private readonly found = new Map<number, number[]>();
  /** Chains of positions + 1 whose values agree in their low bits. */
  private index: { readonly first: Int32Array; readonly next: Int32Array } | null = null;

  /** Only every `stride`th value is looked at, and positions count in strides. */
  constructor(
    private readonly values: Int32Array | Uint32Array,
    private readonly stride = 1,
  ) {}

  positionsOf(value: number): readonly number[] {
    if (this.found.size >= SEARCHES_BEFORE_INDEX) return this.lookUp(value);
    const positions = this.found.get(value) ?? this.search(value);
    this.found.set(value, positions);
    return positions;
  }

  /** `positionsOf(value)[n]`, which with an index makes no list. */
  nthPositionOf(value: number, n: number): number | undefined {
    if (this.index === null) return this.positionsOf(value)[n];
    const { first, next } = this.index;
    for (let link = first[value & (first.length - 1)], seen = 0; link !== 0; link = next[link - 1]) {
      if (this.values[(link - 1) * this.stride] === value && seen++ === n) return link - 1;
    }
    return undefined;
  }

  private search(value: number): number[] {
    const { values, stride } = this;
    const positions: number[] = [];
    for (let at = values.indexOf(value); at >= 0; at = values.indexOf(value, at + 1)) {
      if (at % stride === 0) positions.push(at / stride);
    }
    return positions;
  }

  private lookUp(value: number): number[] {
    const { values, stride } = this;
    if (this.index === null) {
      const next = new Int32Array(Math.ceil(values.length / stride));
      const first = new Int32Array(2 ** Math.ceil(Math.log2(next.length + 1)));
      for (let position = next.length - 1; position >= 0; position--) {
        const bucket = values[position * stride] & (first.length - 1);
        next[position] = first[bucket];
        first[bucket] = position + 1;
      }
      this.index = { first, next };
    }
    const { first, next } = this.index;
    const positions: number[] = [];
    for (let link = first[value & (first.length - 1)]; link !== 0; link = next[link - 1]) {
      if (values[(link - 1) * stride] === value) positions.push(link - 1);
    }
    return positions;
  }
}
