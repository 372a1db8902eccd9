// Keeps btfgen's ledger in the cache. It is about this machine's inodes, and the output stays the same bytes everywhere.

import { join } from 'node:path';
import type { LedgerKeeper } from '../../btfgen/ledger';
import { Cache } from '../../src/catalog/cache/cache';
import { shortHash } from '../../src/catalog/cache/keys';
import { orSkip, orSkipLater } from '../../src/catalog/skipped';
import { stampOf, writeFileAtomically } from '../../src/host/files';
import { generator } from '../../src/run/generator';

const FILE = 'ledger.json';

/** Runs share a ledger if their `settings` and their code are the same. A cache that cannot be used only costs time. */
export function ledgerKeeper(settings: object): LedgerKeeper {
  const code = Object.keys(require.cache).sort();
  let cache: Cache | undefined;
  const opened = (): Cache => {
    cache ??= new Cache([`btfgen-${shortHash(settings, code.map(stampOf))}`], { generator }, { root: '/' }, []);
    return cache;
  };
  return {
    read() {
      const folder = opened()
        .folders()
        .find(({ files }) => files.has(FILE));
      return orSkip([], () => (folder ? Buffer.from(folder.read(FILE)).toString() : null));
    },
    async write(text) {
      await orSkipLater(
        [],
        opened().write(async (entry) => writeFileAtomically(join(entry, FILE), text)),
      );
    },
  };
}
