// What a run over a tree made of each input, so that the next one redoes only what changed. Files are compared by
// inode, size and time of change, as hashing a tree's gigabytes would take longer than the rest of that run.

import { join, resolve } from 'node:path';
import { stampOf } from '../src/host/files';
import type { ImageSummary } from './summary';

/** Keeps the ledger between runs that have the same folder, settings and code. */
export interface LedgerKeeper {
  read(): string | null;
  write(text: string): Promise<void>;
}

interface LedgerEntry {
  /** The input's stamp from before it was read, and whatever else the output depends on. */
  readonly source: string;
  readonly outputs: string;
  readonly summary: ImageSummary;
}

export class TreeLedger {
  private readonly entries: Map<string, LedgerEntry>;
  private readonly sources = new Map<string, string>();

  constructor(
    private readonly keeper: LedgerKeeper,
    private readonly directory: string,
  ) {
    try {
      this.entries = new Map(JSON.parse(keeper.read() ?? '[]'));
    } catch {
      // A damaged ledger only means that everything is made again.
      this.entries = new Map();
    }
  }

  /** The earlier summary if the input, its `basis` and its files are as they were. To be asked before reading the input. */
  unchanged(input: string, basis: readonly unknown[]): ImageSummary | null {
    const source = JSON.stringify([stampOf(input), ...basis]);
    this.sources.set(input, source);
    const entry = this.entries.get(resolve(input));
    if (entry?.source !== source || entry.outputs !== this.outputsOf(entry.summary)) return null;
    return { ...entry.summary, input, unchanged: true };
  }

  /** Entries of other trees stay while their inputs exist: one store takes many kernels. */
  async save(images: readonly ImageSummary[]): Promise<void> {
    const made = images.filter(({ unchanged }) => !unchanged);
    if (made.length === 0) return;
    for (const summary of made) {
      const source = this.sources.get(summary.input) ?? '';
      this.entries.set(resolve(summary.input), { source, outputs: this.outputsOf(summary), summary });
    }
    await this.keeper.write(JSON.stringify([...this.entries].filter(([input]) => stampOf(input) !== null)));
  }

  private outputsOf({ files }: ImageSummary): string {
    return JSON.stringify(Object.keys(files).map((file) => stampOf(join(this.directory, file))));
  }
}
