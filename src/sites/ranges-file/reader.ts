// `CodeRanges` from a `.ranges` file and the `.sites` that it builds on. A body is decoded when it is first asked about.

import { indexAtOrBelow, PositionFinder } from '../../base/search';
import type { CompanionKind } from '../companion';
import type { Site } from '../model';
import type { CodeHost, CodeLocation, CodePlace, CodeRanges, CodeRow, InlineInstance } from '../ranges';
import type { StoredImage } from '../sites-file/image';
import { NO_SCOPE } from '../sites-file/scope-tree';
import { Table } from '../sites-file/table';
import type { Message } from '../sites-file/wire';
import { BodyDecoder, type CodeBody } from './bodies';
import { PIECE, RANGES_FORMAT, RangesField } from './schema';
import { CodeSymbols } from './symbols';

function allRows({ starts, rowAt }: CodeBody): CodeRow[] {
  return Array.from(starts, (_, index) => rowAt(index));
}

class StoredRanges implements CodeRanges {
  private readonly symbols: CodeSymbols;
  private readonly decoder: BodyDecoder;
  private readonly pieces: Table;
  private readonly pieceStarts: Int32Array;
  private readonly piecesByBody: PositionFinder;
  private readonly bodies = new Map<number, CodeBody>();
  private readonly bodyOfRoot = new Map<InlineInstance, CodeBody>();

  constructor(
    message: Message,
    private readonly image: StoredImage,
  ) {
    this.symbols = new CodeSymbols(message, image);
    this.decoder = new BodyDecoder(message, image);
    this.pieces = new Table(message.payload(RangesField.pieces));
    this.pieceStarts = this.pieces.column(PIECE.start);
    this.piecesByBody = new PositionFinder(this.pieces.column(PIECE.body));
  }

  locate(place: CodePlace): CodeLocation {
    const offset = this.image.offsetOf(place);
    if (offset === null) return { host: null, row: null };
    const body = this.bodyNear(offset);
    const index = body === null ? -1 : indexAtOrBelow(body.starts, offset);
    const holds = body !== null && index >= 0 && offset < body.starts[index] + body.rowAt(index).size;
    const host = this.symbols.at(offset, body?.instances.at(0)?.function.name ?? null);
    return { host, row: holds ? body.rowAt(index) : null };
  }

  hostsNamed(symbol: string): CodeHost[] {
    return this.symbols.named(symbol);
  }

  rowsOf(host: CodeHost): CodeRow[] {
    const start = this.image.offsetOf(host);
    if (start === null) return [];
    const end = start + host.size;
    const bodies = new Set<CodeBody>();
    for (let piece = Math.max(0, this.pieceAt(start)); this.pieceStarts[piece] < end; piece++)
      bodies.add(this.body(this.pieces.cell(PIECE.body, piece)));
    const inside = [...bodies].flatMap((body) =>
      allRows(body).flatMap((row, index) => {
        const [from, to] = [Math.max(body.starts[index], start), Math.min(body.starts[index] + row.size, end)];
        if (from >= to) return [];
        return to - from === row.size ? row : { ...row, address: host.address + BigInt(from - start), size: to - from };
      }),
    );
    return inside.sort((left, right) => Number(left.address - right.address));
  }

  rowsAround(instance: InlineInstance): readonly CodeRow[] {
    let root = instance;
    while (root.parent !== null) root = root.parent;
    const body = this.bodyOfRoot.get(root);
    return body === undefined ? [] : allRows(body);
  }

  instanceOf(site: Site): InlineInstance | null {
    if (site.image !== this.image) return null;
    const { tree } = this.image;
    const scope = this.image.scopeOf(site);
    // The site's own address may lie just outside its body's code.
    let root = scope;
    for (let depth = site.frames?.length ?? 0; depth > 0 && tree.parent(root) !== NO_SCOPE; depth--)
      root = tree.parent(root);
    const instanceAt = (offset: number): InlineInstance | undefined => this.bodyNear(offset)?.byScope.get(scope);
    return instanceAt(tree.address(scope)) ?? instanceAt(tree.address(root)) ?? null;
  }

  sourceFiles(): readonly string[] {
    return this.decoder.files;
  }

  linesOf(file: string): ReadonlyMap<number, readonly CodeRow[]> {
    const found: { line: number; start: number; row: CodeRow }[] = [];
    for (const number of this.decoder.withFile(file)) {
      const body = this.body(number);
      allRows(body).forEach((row, index) => {
        if (row.instance === null) return;
        const lines = new Set(row.file === file ? [row.line] : []);
        for (let instance: InlineInstance | null = row.instance; instance !== null; instance = instance.parent)
          if (instance.callFile === file && !instance.continuesParent) lines.add(instance.callLine);
        for (const line of lines) if (line !== null) found.push({ line, start: body.starts[index], row });
      });
    }
    const byLine = new Map<number, CodeRow[]>();
    for (const { line, row } of found.sort((left, right) => left.line - right.line || left.start - right.start))
      if (byLine.get(line)?.push(row) === undefined) byLine.set(line, [row]);
    return byLine;
  }

  private pieceAt(offset: number): number {
    return indexAtOrBelow(this.pieceStarts, offset);
  }

  /** That of the last piece which starts at or before the offset. */
  private bodyNear(offset: number): CodeBody | null {
    const piece = this.pieceAt(offset);
    return piece < 0 ? null : this.body(this.pieces.cell(PIECE.body, piece));
  }

  private body(number: number): CodeBody {
    let body = this.bodies.get(number);
    if (body === undefined) {
      const pieces = this.piecesByBody
        .positionsOf(number)
        .map((piece) => ({ start: this.pieceStarts[piece], size: this.pieces.cell(PIECE.size, piece) }));
      body = this.decoder.decode(number, pieces);
      this.bodies.set(number, body);
      for (const instance of body.instances) if (instance.parent === null) this.bodyOfRoot.set(instance, body);
    }
    return body;
  }
}

export const RANGES: CompanionKind<CodeRanges> = {
  ...RANGES_FORMAT,
  open: (message, image) => new StoredRanges(message, image),
};
