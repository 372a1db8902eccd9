// Programs from conda-forge, which builds them against an old glibc.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE_ROOT, cached, digest } from '../../dist/vm/cache.js';
import { announce, runTool } from '../../dist/vm/tools.js';
import { OLDEST_GLIBC } from './machines.mjs';

/** `finalPlace` goes into the files wherever they name their own folder. */
export function createEnvironment(folder, specifications, { platform, finalPlace }) {
  announce(`Fetching ${specifications.join(' ')} for ${platform}`);
  const source = ['--override-channels', '--channel=conda-forge', `--platform=${platform}`];
  const place = [`--prefix=${folder}`, `--relocate-prefix=${finalPlace}`];
  const env = { CONDA_OVERRIDE_GLIBC: OLDEST_GLIBC };
  runTool('micromamba', ['create', '--yes', ...source, ...place, ...specifications], { env });
}

/** The package that brought one of the environment's files. */
export function componentOf(environment, file) {
  const records = readdirSync(join(environment, 'conda-meta')).filter((name) => name.endsWith('.json'));
  const { name, version, build, license, files, extracted_package_dir } = records
    .map((record) => JSON.parse(readFileSync(join(environment, 'conda-meta', record), 'utf8')))
    .find((record) => record.files.includes(file));
  const folder = join(extracted_package_dir, 'info/licenses');
  const texts = [
    ...(existsSync(folder) ? readdirSync(folder).map((text) => join(folder, text)) : []),
    ...files.filter((path) => path.startsWith('share/licenses/')).map((path) => join(environment, path)),
    // GCC's libraries bring only their exception to it.
    ...(license.startsWith('GPL-3.0') ? ['/usr/share/common-licenses/GPL-3'] : []),
  ];
  return { name, version, license, origin: `conda-forge, build ${build}`, texts };
}

/** GCC and binutils for the machine, on glibc 2.28. `prefix` comes before a tool's name. */
export function toolchain({ conda, cpu }) {
  const specifications = [`gxx_impl_${conda}=14`, `sysroot_${conda}=2.28`];
  const name = `release/compilers-${digest(...specifications)}`;
  const finalPlace = join(CACHE_ROOT, name, 'conda');
  cached(name, (folder) =>
    createEnvironment(join(folder, 'conda'), specifications, { platform: 'linux-64', finalPlace }),
  );
  const triple = `${cpu}-conda-linux-gnu`;
  return { triple, prefix: join(finalPlace, 'bin', `${triple}-`), sysroot: join(finalPlace, triple, 'sysroot') };
}
