// libbpf and libelf for an old glibc, from the sources of Debian 12, whose libbpf the tests run on. libelf stays a file
// of its own, which the LGPL lets a user replace.

import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { cached, digest } from '../../dist/vm/cache.js';
import { needPackages, withSuites } from '../../dist/vm/packages.js';
import { announce, runTool } from '../../dist/vm/tools.js';

const MAKE = [`--jobs=${availableParallelism()}`, '--silent'];

function sources() {
  return cached('release/sources', (folder) => {
    const fetch = (archive) => {
      for (const name of ['elfutils', 'libbpf']) {
        mkdirSync(join(folder, name));
        archive.unpackSource(name, join(folder, name));
      }
    };
    withSuites(['bookworm'], fetch, 'source');
  });
}

function component(name, license, texts) {
  const folder = join(sources(), name);
  const [version] = readdirSync(folder).flatMap((file) => /_(.*)\.orig\.tar\.\w+$/.exec(file)?.[1] ?? []);
  const origin = "the upstream tarball of Debian 12's source package, unchanged";
  return { name, version, license, origin, texts: texts.map((text) => join(folder, text)) };
}

function compile(folder, { triple, prefix }, zlib) {
  announce(`Compiling libelf and libbpf for ${triple}`);
  needPackages(['m4', 'make']);
  const work = join(folder, 'work');
  mkdirSync(work);
  const flags = `-O2 -fPIC -I${zlib}/include -ffile-prefix-map=${sources()}/=`;
  const tools = Object.entries({ CC: 'gcc', AR: 'ar', RANLIB: 'ranlib', READELF: 'readelf', NM: 'nm' }).map(
    ([variable, tool]) => `${variable}=${prefix}${tool}`,
  );
  const unwanted = ['debuginfod', 'libdebuginfod', 'demangler', 'nls'].map((part) => `--disable-${part}`);
  const options = [`--host=${triple}`, ...unwanted, '--without-bzlib', '--without-lzma', '--without-zstd'];
  const settings = [...tools, `CFLAGS=${flags}`, `LDFLAGS=-L${zlib}/lib`];
  runTool(join(sources(), 'elfutils/configure'), [...options, ...settings], { cwd: work });
  // Its warnings are errors, and are an older compiler's.
  for (const part of ['lib', 'libelf']) runTool('make', [...MAKE, '-C', part, `CFLAGS=${flags} -w`], { cwd: work });
  copyFileSync(join(work, 'libelf/libelf.so'), join(folder, 'libelf.so.1'));
  runTool('make', [
    ...[...MAKE, '-C', join(sources(), 'libbpf/src'), 'install', ...tools, 'BUILD_STATIC_ONLY=1', 'NO_PKG_CONFIG=1'],
    ...[`OBJDIR=${work}`, `PREFIX=${folder}`, `LIBDIR=${folder}`, `CFLAGS=${flags} -I${sources()}/elfutils/libelf`],
  ]);
  rmSync(work, { recursive: true });
}

/** `zlib` is a prefix that has zlib for the machine. */
export function libbpfFor(tools, zlib) {
  const recipe = digest(readFileSync(new URL(import.meta.url)), tools.prefix);
  const folder = cached(`release/libbpf-${recipe}`, (partial) => compile(partial, tools, zlib));
  const libelf = join(folder, 'libelf.so.1');
  // The toolchain's own kernel headers are as old as its glibc.
  const includes = [`-I${folder}/include`, `-I${sources()}/libbpf/include/uapi`];
  return {
    libelf,
    flags: [...includes, `${folder}/libbpf.a`, libelf, `-L${zlib}/lib`, '-lz', '-Wl,--exclude-libs,ALL'],
    components: [
      component('elfutils', 'LGPL-3.0-or-later', ['COPYING-LGPLV3', 'COPYING']),
      component('libbpf', 'BSD-2-Clause', ['LICENSE.BSD-2-Clause']),
    ],
  };
}
