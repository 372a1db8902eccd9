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
    const gone = this.images.takeUnloaded();
    const modules = new Set(loadedModules());
    // One that has probes is known to have gone even if it is back already.
    const left = [...gone.map(({ info }) => info.name), ...[...this.modules].filter((name) => !modules.has(name))];
    for (const name of new Set(left)) {
      this.modules.delete(name);
      const affects = ({ image }: Site): boolean => image.info.name === name && gone.includes(image);
      yield { note: GAP.moduleUnloaded(name), affects, isPassing: true, module: { name, isLoaded: false } };
    }
    for (const name of modules) {
      if (this.modules.has(name)) continue;
      const affects = (site: Site): boolean => mayBeCopiedAnywhere(site.function) || site.image.info.name === name;
      yield { note: GAP.moduleLoaded(name), affects, module: { name, isLoaded: true } };
    }
    this.modules = modules;
  }

  private *cpuIncidents(stoppedCpus: readonly number[], hasBreakpoint: (site: Site) => boolean): Iterable<Incident> {
    const online = onlineCpus();
    const gone = this.cpus.filter((cpu) => !online.includes(cpu) || stoppedCpus.includes(cpu));
    const come = online.filter((cpu) => !this.cpus.includes(cpu));
    this.cpus = online;
    if (gone.length > 0) {
      const note = GAP.cpuOffline(formatCpuList(gone));
      yield { note, affects: (site) => !hasBreakpoint(site), isPassing: true };
      yield { note, affects: hasBreakpoint };
    }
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
