// Finds the build folder of a kernel, and makes sure that it belongs to that kernel.

import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InlinetraceError } from '../../src/base/error';
import { tryReadText } from '../../src/host/files';

function releaseOf(folder: string): string | null {
  const header = tryReadText(join(folder, 'include/generated/utsrelease.h'));
  return /UTS_RELEASE "(.*)"/.exec(header ?? '')?.[1] ?? null;
}

function usualFolder(release: string | null): string {
  const places = [`/lib/modules/${release}/build`, `/usr/src/linux-headers-${release}`, `/usr/src/kernels/${release}`];
  const found = release === null ? undefined : places.find((place) => releaseOf(place) !== null);
  if (found !== undefined) return found;
  throw new InlinetraceError(
    'not-found',
    `The module is built with the kernel's headers, and none were found for ${release ?? 'this kernel'}. ` +
      `Install linux-headers-${release ?? 'RELEASE'} (kernel-devel on Fedora), or give its build folder with --kdir.`,
  );
}

/** `kdir` if given, else the place where distributions install the headers of `release`. */
export function findKernelHeaders(release: string | null, kdir?: string): string {
  const folder = resolve(kdir ?? usualFolder(release));
  const actual = releaseOf(folder);
  if (actual === null || !existsSync(join(folder, 'Makefile'))) {
    throw new InlinetraceError(
      'not-found',
      `${folder} is not a prepared kernel build folder. Give --kdir the kernel's headers, or the folder it was built in.`,
    );
  }
  if (release !== null && actual !== release) {
    throw new InlinetraceError(
      'mismatch',
      `${folder} is for Linux ${actual}, and the vmlinux is ${release}, which would refuse the module. ` +
        `Give --kdir the headers of ${release}.`,
    );
  }
  if (!configures(folder, 'MODULES')) {
    throw new InlinetraceError(
      'unsupported',
      `Linux ${actual} is built without CONFIG_MODULES. Leave out --module, and install the plain files instead.`,
    );
  }
  return folder;
}

export function configures(folder: string, option: string): boolean {
  return tryReadText(join(folder, 'include/config/auto.conf'))?.includes(`\nCONFIG_${option}=y\n`) ?? false;
}
