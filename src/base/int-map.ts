// A map between 32-bit integers for hot loops, where `Map` spends most of its time chasing pointers.

export const ABSENT = -1;

/** Keys must not be 0, and values not `ABSENT`. */
export class IntMap {
  /** Open addressing; each key is followed by its value. */
  private cells = new Int32Array(512);
  private shift = 24;
  private count = 0;

  get(key: number): number {
    const at = this.find(key);
    return this.cells[at] === 0 ? ABSENT : this.cells[at + 1];
  }

  set(key: number, value: number): void {
    const at = this.find(key);
    if (this.cells[at] === 0) this.count++;
    this.cells[at] = key;
    this.cells[at + 1] = value;
    if (this.count * 4 > this.cells.length) this.grow();
  }

  clear(): void {
    if (this.count > 0) this.cells.fill(0);
    this.count = 0;
  }

  private find(key: number): number {
    const { cells } = this;
    let at = (Math.imul(key, 0x9e3779b1) >>> this.shift) << 1;
    while (cells[at] !== 0 && cells[at] !== (key | 0)) at = (at + 2) & (cells.length - 1);
    return at;
  }

  private grow(): void {
    const old = this.cells;
    this.cells = new Int32Array(old.length * 2);
    this.shift--;
    for (let from = 0; from < old.length; from += 2) {
      if (old[from] === 0) continue;
      const at = this.find(old[from]);
      this.cells[at] = old[from];
      this.cells[at + 1] = old[from + 1];
    }
  }
}

/** The same for keys that are numbered from 0 with few gaps, which need no hashing and lie close together. */
export class IntTable {
  /** Each value + 1, so that 0 stands for `ABSENT`. */
  private cells = new Int32Array(512);
  private end = 0;

  get(key: number): number {
    return key < this.end ? this.cells[key] - 1 : ABSENT;
  }

  set(key: number, value: number): void {
    if (key >= this.cells.length) {
      const larger = new Int32Array(key * 2);
      larger.set(this.cells);
      this.cells = larger;
    }
    this.cells[key] = value + 1;
    if (key >= this.end) this.end = key + 1;
  }

  clear(): void {
    this.cells.fill(0, 0, this.end);
    this.end = 0;
  }
}
