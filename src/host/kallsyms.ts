// The running kernel's symbol table.

import { closeSync, openSync, readSync } from 'node:fs';
import { fileError } from '../base/error';

export const KALLSYMS_PATH = '/proc/kallsyms';

export interface KernelSymbol {
  /** The run-time address; 0 for every symbol when the reader may not see addresses. */
  readonly address: bigint;
  /** As `nm` prints it: `T` and `t` are code. */
  readonly type: string;
  readonly name: string;
  /** Null in vmlinux. */
  readonly module: string | null;
}

const LINE = /^([0-9a-f]+) (\S) (\S+)(?:\t\[(\S+)\])?$/gm;

export function parseKallsyms(text: string): KernelSymbol[] {
  const symbols: KernelSymbol[] = [];
  for (const [, address, type, name, module] of text.matchAll(LINE)) {
    symbols.push({ address: BigInt(`0x${address}`), type, name, module: module ?? null });
  }
  return symbols;
}

/**
 * The addresses of those of some vmlinux symbols that exist. The kernel formats the table as it is read, which is
 * slow, so this reads only as far as the last of them.
 */
export function findKernelSymbols(names: readonly string[], path = KALLSYMS_PATH): Map<string, bigint> {
  const found = new Map<string, bigint>();
  const block = Buffer.allocUnsafe(1 << 16);
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, 'r');
    let unfinished = '';
    while (found.size < names.length) {
      const length = readSync(descriptor, block);
      if (length === 0) break;
      const text = unfinished + block.toString('latin1', 0, length);
      for (const name of names) {
        const at = found.has(name) ? -1 : text.indexOf(` ${name}\n`);
        if (at >= 0) found.set(name, BigInt(`0x${text.slice(text.lastIndexOf('\n', at) + 1, at - 2)}`));
      }
      unfinished = text.slice(text.lastIndexOf('\n') + 1);
    }
  } catch (error) {
    throw fileError(`read ${path}`, error);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
  return found;
}
