// A growing list of 32-bit integers that makes no garbage and can be handed to another thread.

export class IntList {
  data: Int32Array;
  length = 0;

  constructor(capacity = 256) {
    this.data = new Int32Array(capacity);
  }

  /** Returns the new length. */
  push(value: number): number {
    if (this.length === this.data.length) this.reserve(1);
    this.data[this.length++] = value;
    return this.length;
  }

  /** Makes room for `count` values, which the caller sets, and returns where they begin. */
  extend(count: number): number {
    if (this.length + count > this.data.length) this.reserve(count);
    this.length += count;
    return this.length - count;
  }

  /** Appends `values[start]` up to `values[end]`. */
  append(values: Int32Array, start = 0, end = values.length): void {
    let to = this.extend(end - start);
    const { data } = this;
    for (let at = start; at < end; at++) data[to++] = values[at];
  }

  appendArray(values: readonly number[]): void {
    let to = this.extend(values.length);
    const { data } = this;
    for (let at = 0; at < values.length; at++) data[to++] = values[at];
  }

  /** Valid until the list grows. */
  view(): Int32Array {
    return this.data.subarray(0, this.length);
  }

  private reserve(count: number): void {
    const larger = new Int32Array(Math.max(this.data.length * 2, this.length + count));
    larger.set(this.data);
    this.data = larger;
  }
}
