// Runs `btfgen` and prints its summary.

import { resolve } from 'node:path';
import type { CarrierRequest } from '../../btfgen/carrier/carrier';
import { tuneEngine } from '../../btfgen/engine';
import { type GenerateOptions, generate } from '../../btfgen/generate';
import type { Summary } from '../../btfgen/summary';
import { InlinetraceError } from '../../src/base/error';
import { plural } from '../../src/base/text';
import { COMPANIONS } from '../../src/sites/companion-names';
import { tell } from '../shared/program';
import { ProgressBar } from '../shared/progress-bar';
import { ledgerKeeper } from './ledger-keeper';
import { summaryText } from './summary';

export interface BtfgenFlags {
  readonly split?: boolean;
  readonly output: string;
  readonly store?: string;
  readonly jobs?: number;
  readonly base?: string;
  readonly debugFile?: string;
  readonly force?: boolean;
  readonly ranges?: boolean;
  readonly flow?: boolean;
  readonly module?: boolean;
  readonly compress?: CarrierRequest['compress'];
  readonly kdir?: string;
  readonly json?: boolean;
  readonly quiet?: boolean;
}

function carrierStep(flags: BtfgenFlags): GenerateOptions['addFiles'] {
  if (!flags.module) {
    if ((flags.compress ?? flags.kdir) !== undefined)
      throw new InlinetraceError('usage', '--compress and --kdir are about the module: add --module.');
    return undefined;
  }
  if (!flags.split) throw new InlinetraceError('usage', 'The module carries split BTF: add --split.');
  return async ({ files, summary }, image) => {
    const { buildCarrier } = await import('../../btfgen/carrier/carrier');
    const request = {
      files,
      kernelHasBtf: image.ownBtf !== null,
      release: summary.release,
      kdir: flags.kdir,
      compress: flags.compress ?? 'xz',
    };
    const { name, bytes } = await buildCarrier(request);
    files.set(name, bytes);
  };
}

export async function runBtfgen(inputs: readonly string[], flags: BtfgenFlags): Promise<void> {
  tuneEngine();
  const bar = new ProgressBar();
  const { jobs, base, debugFile, force } = flags;
  const layout = {
    outputDirectory: flags.store ?? flags.output,
    store: flags.store !== undefined,
    split: flags.split ?? flags.store !== undefined,
    without: COMPANIONS.filter((name) => flags[name] === false),
  };
  const carrier = [flags.module, flags.compress, flags.kdir];
  const ledger = ledgerKeeper({ ...layout, outputDirectory: resolve(layout.outputDirectory), carrier });
  let summary: Summary;
  try {
    const addFiles = carrierStep(flags);
    summary = await generate({
      inputs,
      ...layout,
      ledger,
      jobs,
      base,
      debugFile,
      force,
      addFiles,
      onProgress: bar.update,
    });
  } finally {
    bar.clear();
  }
  if (flags.json) process.stdout.write(`${JSON.stringify(summary, null, 2)}\n`);
  else if (!flags.quiet) process.stdout.write(summaryText(summary, layout.outputDirectory));
  for (const { error } of summary.failures) tell('btfgen', error);
  if (summary.failures.length === 0) return;
  tell(
    'btfgen',
    `${plural(summary.failures.length, 'module')} could not be encoded; ${plural(summary.images.length, 'other file')} could.`,
  );
  process.exitCode = 1;
}
