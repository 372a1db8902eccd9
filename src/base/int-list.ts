// A growing list of 32-bit integers that makes no garbage and can be handed to another thread.

export class IntList {
  data: Int32Array;
  length = 0;

  constructor(capacity = 256) {
    this.data = new Int32Array(capacity);
  }

  push(value: number): void {
    if (this.length === this.data.length) this.reserve(1);
    this.data[this.length++] = value;
  }

  /** Appends `values[start]` up to `values[end]`. */
  append(values: ArrayLike<number>, start = 0, end = values.length): void {
    this.reserve(end - start);
    const { data } = this;
    let length = this.length;
    for (let at = start; at < end; at++) data[length++] = values[at];
    this.length = length;
  }

  /** Valid until the list grows. */
  view(): Int32Array {
    return this.data.subarray(0, this.length);
  }

  private reserve(count: number): void {
    if (this.length + count <= this.data.length) return;
    const larger = new Int32Array(Math.max(this.data.length * 2, this.length + count));
    larger.set(this.data);
    this.data = larger;
  }
}
