// Whether `name:function` without `-x` means a kernel module or a file of the traced process or command.

import { qualifierMatcher } from '../../sites/names';
import { installedModules } from '../kernel/installed-files';
import { KERNEL } from '../open-image';
import type { CatalogOptions, Machine } from '../options';
import { namesFile, ProgramFiles } from './files';

/** The kernel and its loaded modules come first, since `ext4:NAME -- COMMAND` is the commoner use. */
export function namesProgram(options: CatalogOptions, machine: Machine): boolean {
  const { kernel, btf, pid, command, qualifiers = [] } = options;
  if (kernel !== undefined) return false;
  if (qualifiers.some((qualifier) => qualifier.includes('/'))) return true;
  const isAmong = (names: readonly string[], qualifier: string): boolean => names.some(qualifierMatcher(qualifier));
  if (qualifiers.some((qualifier) => isAmong([KERNEL, ...machine.modules], qualifier))) return false;
  const hasTask = pid !== undefined || command !== undefined;
  const loaded = hasTask ? new ProgramFiles(options, []).loaded() : [];
  if (qualifiers.some((qualifier) => loaded.some(({ name }) => namesFile(qualifier, name)))) return true;
  // A library that is opened later, or misspelt. A few modules (libata) are named like one.
  const libraries = hasTask && btf === undefined ? qualifiers.filter((qualifier) => qualifier.startsWith('lib')) : [];
  return libraries.some((qualifier) => !isAmong([...installedModules(machine).keys()], qualifier));
}
