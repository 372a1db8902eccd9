// Notices what changes under a run: modules and CPUs that come and go, and live patches.

import { formatCpuList, onlineCpus } from '../../host/cpus';
import { livepatchedFunctions } from '../../host/diagnose/facts';
import { loadedModules } from '../../host/kernel';
import { mayBeCopiedAnywhere } from '../../select/select';
import type { Site } from '../../sites/model';
import { GAP } from '../notes';
import type { Incident } from '../target';
import type { RunningImages } from './images';

function readPatchedHosts(): Set<string> {
  return new Set(livepatchedFunctions().map(({ module, symbol }) => `${module}:${symbol}`));
}

/** A cold part is reached only from its parent, and goes when that does. */
function hostOf({ image, host }: Site): string | null {
  return host === null ? null : `${image.info.name}:${host.symbol.replace(/\.cold(\.\d+)?$/, '')}`;
}

export class Surroundings {
  private modules = new Set(loadedModules());
  private cpus = onlineCpus();
  private readonly patchedHosts = readPatchedHosts();

  constructor(private readonly images: RunningImages) {}

  isLivepatched(site: Site): boolean {
    return this.patchedHosts.has(hostOf(site) ?? '');
  }

  /** `stoppedCpus` went offline according to their breakpoints, and may be back already. */
  takeIncidents(stoppedCpus: readonly number[], hasBreakpoint: (site: Site) => boolean): Incident[] {
    return [...this.moduleIncidents(), ...this.cpuIncidents(stoppedCpus, hasBreakpoint), ...this.patchIncidents()];
  }

  private *moduleIncidents(): Iterable<Incident> {
    for (const image of this.images.takeUnloaded()) {
      yield { note: GAP.moduleUnloaded(image.info.name), affects: (site) => site.image === image };
    }
    const modules = new Set(loadedModules());
    for (const module of modules) {
      if (this.modules.has(module)) continue;
      yield { note: GAP.moduleLoaded(module), affects: (site) => mayBeCopiedAnywhere(site.function) };
    }
    this.modules = modules;
  }

  private *cpuIncidents(stoppedCpus: readonly number[], hasBreakpoint: (site: Site) => boolean): Iterable<Incident> {
    const online = onlineCpus();
    const gone = this.cpus.filter((cpu) => !online.includes(cpu) || stoppedCpus.includes(cpu));
    const come = online.filter((cpu) => !this.cpus.includes(cpu));
    this.cpus = online;
    if (gone.length > 0) yield { note: GAP.cpuOffline(formatCpuList(gone)), affects: () => true };
    if (come.length > 0) yield { note: GAP.cpuOnline(formatCpuList(come)), affects: hasBreakpoint };
  }

  private *patchIncidents(): Iterable<Incident> {
    for (const host of readPatchedHosts()) {
      if (this.patchedHosts.has(host)) continue;
      this.patchedHosts.add(host);
      yield { note: GAP.livepatched(host), affects: (site) => hostOf(site) === host };
    }
  }
}
