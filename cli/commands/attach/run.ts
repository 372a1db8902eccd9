// One `inlinetrace attach`: turns the flags into a request, shows the run, and sets the exit status.

import { InlinetraceError } from '../../../src/base/error';
import { prepareRun } from '../../../src/run/prepare';
import { checkRequest, type RunRequest, wantsEvents } from '../../../src/run/request';
import { Destination } from '../../shared/destination';
import { Presenter } from '../../shared/present';
import { onProgress } from '../../shared/progress-bar';
import { queryOf } from '../../shared/selection-flags';
import { showRun } from '../../shared/show-run';
import type { AttachFlags } from './flags';

async function dryRun(request: RunRequest, flags: AttachFlags): Promise<void> {
  const destination = new Destination(flags, false);
  if (destination.format !== 'text' && destination.format !== 'json') {
    throw new InlinetraceError('usage', `A plan cannot be shown as ${destination.format}. Use text or json.`);
  }
  const { planRun } = await import('../../../src/run/dry-run');
  const { jsonDocument } = await import('../../../src/report/json');
  const { planText } = await import('../../../src/report/plan-text');
  const { planned, check } = planRun(
    await prepareRun(request, { onProgress, isDryRun: true, format: destination.format }),
  );
  destination.writeWhole(destination.format === 'json' ? jsonDocument(planned) : planText(planned));
  check();
}

export async function runAttach(patterns: string[], command: string[] | undefined, flags: AttachFlags): Promise<void> {
  const request: RunRequest = { ...flags, ...queryOf(patterns, flags), cpus: flags.cpu, command };
  checkRequest(request);
  if (flags.dryRun) return dryRun(request, flags);
  const shape = {
    interval: flags.interval ?? null,
    events: wantsEvents(request),
    hasCommand: command !== undefined,
    lines: flags.lines,
    timeOfDay: flags.timeOfDay,
  };
  const presenter = new Presenter(flags, shape);
  await showRun(await prepareRun(request, { onProgress, format: presenter.format }), presenter);
}
