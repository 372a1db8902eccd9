// Opens the metadata that the flags ask for, or finds the running kernel's when they ask for none.

import type { ImageSet } from '../sites/image-set';
import { type CatalogOptions, thisMachine } from './options';
import { namesStore } from './store/urls';

/** Each way is loaded only when taken, since `list` is timed from the start of the process. */
export async function openCatalog(options: CatalogOptions): Promise<ImageSet> {
  const machine = options.machine ?? thisMachine();
  const isProgram =
    options.binary !== undefined ||
    (Boolean(options.qualifiers?.length) && (await import('./program/names-program')).namesProgram(options, machine));
  if (isProgram) return (await import('./program/open')).openProgram(options, machine);
  if (options.btf !== undefined && !namesStore(options.btf))
    return (await import('./named-metadata')).openNamed(options.btf, options, machine);
  if (options.kernel !== undefined)
    return (await import('./kernel/from-dwarf')).openDebugKernel(options.kernel, options, machine);
  return (await import('./kernel/discover')).discoverKernel(options, machine);
}
