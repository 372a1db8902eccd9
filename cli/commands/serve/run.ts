// One `inlinetrace serve`: joins the exporter to this process's signals and its stderr.

import { plural } from '../../../src/base/text';
import { errorAt, parseListenAddress, readServeConfig, type ServeConfig } from '../../../src/serve/config';
import type { Service } from '../../../src/serve/service';
import { tell } from '../../shared/program';
import { disarmWhileStopped, watchEndingSignals } from '../../shared/signals';

export interface ServeFlags {
  readonly listen?: string;
  readonly btf?: string;
  readonly allowHttp?: boolean;
  readonly check?: boolean;
  readonly dryRun?: boolean;
}

async function printPlans({ probes }: ServeConfig): Promise<void> {
  const { prepareRun } = await import('../../../src/run/prepare');
  const { planRun } = await import('../../../src/run/dry-run');
  const { planText } = await import('../../../src/report/plan-text');
  for (const { name, place, request } of probes) {
    try {
      const { planned, check } = planRun(await prepareRun(request, { isDryRun: true }));
      process.stdout.write(`# ${name}\n${planText(planned)}\n`);
      check();
    } catch (error) {
      throw errorAt(`${place}: ${name}`, error);
    }
  }
}

export async function runServe(file: string, { listen, check, dryRun, ...source }: ServeFlags): Promise<void> {
  const address = listen === undefined ? {} : { listen: parseListenAddress(listen) };
  const readConfig = (): ServeConfig => ({ ...readServeConfig(file, source), ...address });
  if (dryRun) return printPlans(readConfig());
  if (check) {
    const { probes } = readConfig();
    process.stdout.write(`The configuration is valid: ${plural(probes.length, 'probe')}.\n`);
    return;
  }
  // First, since systemd takes a death by SIGHUP for a clean stop. Until there is a service, the file is still to be read.
  let service: Service | undefined;
  process.on('SIGHUP', () => service?.reload());
  const signal = watchEndingSignals(['SIGINT', 'SIGTERM']);
  const serving = await import('../../../src/serve/service');
  service = new serving.Service(readConfig, { signal, log: (message) => tell('inlinetrace', message) });
  // A log that has gone, as with a closed terminal, is no reason to stop counting.
  process.stderr.on('error', () => {});
  disarmWhileStopped(Promise.resolve(service.exporter));
  await service.run();
}
