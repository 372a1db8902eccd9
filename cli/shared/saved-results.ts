// The work of `inlinetrace report` and `inlinetrace diff`.

import { readFileSync } from 'node:fs';
import { fileError, InlinetraceError } from '../../src/base/error';
import type { Profile } from '../../src/counts/profile';
import { readBytes } from '../../src/host/files';
import { compareProfiles } from '../../src/report/diff';
import { diffCsv, diffText } from '../../src/report/diff-formats';
import { renderProfile } from '../../src/report/formats';
import { jsonDocument } from '../../src/report/json';
import { parseSavedResult } from '../../src/report/saved';
import { compareTimes, timeDiffCsv, timeDiffText } from '../../src/report/top/diff';
import { Destination } from './destination';
import type { OutputFlags } from './output-flags';
import { checkSourceDirectory, sourceFinder, tuiFiles } from './tui-files';

const STANDARD_INPUT = '-';

function readStandardInput(): Buffer {
  try {
    return readFileSync(0);
  } catch (error) {
    throw fileError('read the standard input', error);
  }
}

function openResult(path: string): Profile {
  if (path === STANDARD_INPUT) return parseSavedResult(readStandardInput(), 'The standard input');
  return parseSavedResult(readBytes(path), path);
}

export async function report(path: string, flags: OutputFlags): Promise<void> {
  checkSourceDirectory(flags.source);
  const destination = new Destination(flags, true, [path]);
  const profile = openResult(path);
  if (destination.format === 'tui') {
    const { showSaved } = await import('../../src/tui/app');
    await showSaved(profile, tuiFiles(flags.source, profile.kernel));
  } else {
    const findSource = sourceFinder(flags.source, profile.kernel);
    destination.writeWhole(await renderProfile(profile, destination.format, flags.verbose, findSource));
  }
}

export function diff(beforePath: string, afterPath: string, flags: OutputFlags & { readonly per?: string }): void {
  if (beforePath === STANDARD_INPUT && afterPath === STANDARD_INPUT) {
    throw new InlinetraceError('usage', 'Only one of the two results can come from the standard input.');
  }
  const destination = new Destination(flags, false, [beforePath, afterPath]);
  const [before, after] = [openResult(beforePath), openResult(afterPath)];
  if ((before.paths ?? after.paths) !== undefined) {
    if (flags.per !== undefined)
      throw new InlinetraceError('usage', '--per divides counts of calls, and a result of top holds samples. Drop it.');
    const times = compareTimes(before, after);
    if (destination.format === 'json') destination.writeWhole(jsonDocument(times));
    else
      destination.writeWhole(
        destination.format === 'csv' ? timeDiffCsv(times) : timeDiffText(times, flags.verbose ?? false),
      );
    return;
  }
  const comparison = compareProfiles(before, after, flags.per);
  if (destination.format === 'json') destination.writeWhole(jsonDocument(comparison));
  else if (destination.format === 'csv') destination.writeWhole(diffCsv(comparison));
  else destination.writeWhole(diffText(comparison, flags.verbose ?? false));
}
