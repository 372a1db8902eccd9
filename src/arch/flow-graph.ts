// The control flow of one function, with a node for each instruction. One graph is refilled for every function of an
// image, so it is a set of columns and linked lists in typed arrays.

export const NONE = -1;

export const enum Trait {
  /** Control also arrives from somewhere that is not in the graph: the function's callers, or an unwinder. */
  Entered = 1,
  /** Control may leave the function here. */
  Exits = 2,
  Calls = 4,
  /** It takes a probe, but may hit it twice for one execution (after a page fault, say). */
  Restarts = 8,
  /** Alignment padding, as opposed to a nop that the kernel patches. */
  Padding = 16,
  Stores = 32,
  /** It chooses between two ways on. */
  Branches = 64,
  /** The kernel rewrites it, so it comes from an `asm` statement that the compiler has to keep. */
  Patched = 128,
  /** A probe on it is safe, but has the kernel imitate the instruction, so another is preferred. */
  Emulated = 256,
  /** Compilers hoist and sink arithmetic and loads freely, but these stay where the source has them. */
  Anchored = Calls | Stores | Branches | Patched,
}

export const enum EdgeKind {
  FallThrough,
  Jump,
}

function grown<Column extends Int32Array | Uint16Array | Uint8Array>(
  column: Column,
  make: new (length: number) => Column,
): Column {
  const larger = new make(column.length * 2);
  larger.set(column);
  return larger;
}

export class FlowGraph {
  nodeCount = 0;
  address: Int32Array;
  /** A set of `Trait`. */
  traits: Uint16Array;
  /** 0 when the instruction takes a probe; otherwise the builder's number for the reason. */
  obstacle: Uint8Array;
  firstIn: Int32Array;
  firstOut: Int32Array;

  edgeCount = 0;
  from: Int32Array;
  to: Int32Array;
  kind: Uint8Array;
  nextIn: Int32Array;
  nextOut: Int32Array;

  constructor(capacity = 1024) {
    this.address = new Int32Array(capacity);
    this.traits = new Uint16Array(capacity);
    this.obstacle = new Uint8Array(capacity);
    this.firstIn = new Int32Array(capacity);
    this.firstOut = new Int32Array(capacity);
    this.from = new Int32Array(capacity);
    this.to = new Int32Array(capacity);
    this.kind = new Uint8Array(capacity);
    this.nextIn = new Int32Array(capacity);
    this.nextOut = new Int32Array(capacity);
  }

  clear(): void {
    this.nodeCount = 0;
    this.edgeCount = 0;
  }

  /** Nodes must be added in address order. */
  addNode(address: number, traits: number, obstacle: number): number {
    const node = this.nodeCount++;
    if (node === this.address.length) this.growNodes();
    this.address[node] = address;
    this.traits[node] = traits;
    this.obstacle[node] = obstacle;
    this.firstIn[node] = NONE;
    this.firstOut[node] = NONE;
    return node;
  }

  addEdge(from: number, to: number, kind: EdgeKind): void {
    const edge = this.edgeCount++;
    if (edge === this.from.length) this.growEdges();
    this.from[edge] = from;
    this.to[edge] = to;
    this.kind[edge] = kind;
    this.nextIn[edge] = this.firstIn[to];
    this.firstIn[to] = edge;
    this.nextOut[edge] = this.firstOut[from];
    this.firstOut[from] = edge;
  }

  /** Takes out the only edge that leaves `node`. */
  cutAfter(node: number): void {
    const { firstIn, nextIn } = this;
    const edge = this.firstOut[node];
    const target = this.to[edge];
    this.firstOut[node] = NONE;
    if (firstIn[target] === edge) firstIn[target] = nextIn[edge];
    for (let other = firstIn[target]; other !== NONE; other = nextIn[other]) {
      if (nextIn[other] === edge) nextIn[other] = nextIn[edge];
    }
  }

  /** The last node that starts at or below `address`, or `NONE`. */
  nodeAtOrBelow(address: number): number {
    const addresses = this.address;
    let low = 0;
    let high = this.nodeCount;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (addresses[middle] <= address) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }

  /** The node that starts at `address`, or `NONE`. */
  nodeAt(address: number): number {
    const node = this.nodeAtOrBelow(address);
    return node !== NONE && this.address[node] === address ? node : NONE;
  }

  has(node: number, trait: Trait): boolean {
    return (this.traits[node] & trait) !== 0;
  }

  edgesInto(node: number): number[] {
    const edges: number[] = [];
    for (let edge = this.firstIn[node]; edge !== NONE; edge = this.nextIn[edge]) edges.push(edge);
    return edges;
  }

  /** The edge by which the instruction before runs on into `node`, or `NONE`. */
  fallThroughInto(node: number): number {
    let edge = this.firstIn[node];
    while (edge !== NONE && this.kind[edge] !== EdgeKind.FallThrough) edge = this.nextIn[edge];
    return edge;
  }

  /** Whether two or more edges lead to `node`. */
  isJoin(node: number): boolean {
    const edge = this.firstIn[node];
    return edge !== NONE && this.nextIn[edge] !== NONE;
  }

  /** Whether two or more edges leave `node`. */
  isFork(node: number): boolean {
    const edge = this.firstOut[node];
    return edge !== NONE && this.nextOut[edge] !== NONE;
  }

  /** Whether `node` is in the same basic block as the instruction before it. */
  runsStraightInto(node: number): boolean {
    return node < this.nodeCount && this.fallThroughInto(node) !== NONE && !this.isJoin(node) && !this.isFork(node - 1);
  }

  private growNodes(): void {
    this.address = grown(this.address, Int32Array);
    this.traits = grown(this.traits, Uint16Array);
    this.obstacle = grown(this.obstacle, Uint8Array);
    this.firstIn = grown(this.firstIn, Int32Array);
    this.firstOut = grown(this.firstOut, Int32Array);
  }

  private growEdges(): void {
    this.from = grown(this.from, Int32Array);
    this.to = grown(this.to, Int32Array);
    this.kind = grown(this.kind, Uint8Array);
    this.nextIn = grown(this.nextIn, Int32Array);
    this.nextOut = grown(this.nextOut, Int32Array);
  }
}
