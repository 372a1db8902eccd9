// The files of a package, laid out as under /usr. The tarball is this folder, and the .deb installs it.

import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { gzipSync } from 'node:zlib';
import { SCRIPTS } from '../../dist/cli/commands/completion/scripts.js';
import { runTool } from '../../dist/vm/tools.js';
import { ROOT } from '../native.mjs';
import { addBinaries } from './binaries.mjs';

/** Those of the npm package's files that build it, or that have another place here. */
const NOT_RUN = /^(!|addon$|bpf$|dist\/(addon|bpf|man)$|docs$|packaging\/|scripts\/)/;
const NOT_LOADED = /\.(h|ts|map|md)$|(^|\/)(\.[^/]+|bin(\.mjs)?|browser|esm|esnext|examples?|fonts|specs|test|tools)$/;
const DOCUMENTS = 'share/doc/inlinetrace';

const readJson = (file) => JSON.parse(readFileSync(join(ROOT, file), 'utf8'));

export function write(path, contents, mode = 0o644) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, contents, { mode });
}

function copyCode(path, home) {
  const filter = (source) => !NOT_LOADED.test(relative(join(ROOT, path), source));
  cpSync(join(ROOT, path), join(home, path), { recursive: true, dereference: true, filter });
}

/** Returns the libraries from npm as components. */
function addJavaScript(home) {
  for (const path of ['package.json', ...readJson('package.json').files]) if (!NOT_RUN.test(path)) copyCode(path, home);
  const libraries = Object.entries(readJson('package-lock.json').packages).filter(([path, { dev }]) => path && !dev);
  return libraries.map(([path, { version, license }]) => {
    copyCode(path, home);
    const texts = readdirSync(join(ROOT, path)).filter((file) => /^licen[cs]e/i.test(file));
    const name = path.split('node_modules/').at(-1).replace('/', '-');
    return { name, version, license, origin: 'npm', texts: texts.map((file) => join(ROOT, path, file)) };
  });
}

function remakeCodeCaches(home, [program, ...words]) {
  const caches = readdirSync(join(home, 'dist'), { recursive: true }).filter((file) => file.endsWith('.cache'));
  const bundles = caches.map((file) => join(home, 'dist', file.replace(/cache$/, 'js')));
  runTool(program, [...words, join(ROOT, 'scripts/code-cache.mjs'), ...bundles], { env: { NODE_OPTIONS: undefined } });
}

function addLicences(folder, components) {
  const lines = new Set();
  for (const { name, version, license, origin, texts } of components) {
    lines.add(`  ${name} ${version} (${origin}): ${license}\n`);
    for (const text of texts) write(join(folder, 'licenses', name, basename(text)), readFileSync(text));
  }
  const others =
    'It carries these works of others, whose notices and licences are in the folder licenses beside this file.\n' +
    'Their sources are to be had, by name and version, from where each came.\n' +
    'Debian also has the GPL, the LGPL and the Apache licence in /usr/share/common-licenses.\n';
  write(join(folder, 'copyright'), `${readFileSync(join(ROOT, 'LICENSE'))}\n${others}\n${[...lines].sort().join('')}`);
}

function addSystemFiles(prefix) {
  for (const command of ['inlinetrace', 'btfgen']) {
    const page = readFileSync(join(ROOT, `dist/man/${command}.1`));
    write(join(prefix, `share/man/man1/${command}.1.gz`), gzipSync(page, { level: 9 }));
    write(join(prefix, `share/bash-completion/completions/${command}`), SCRIPTS.bash);
    write(join(prefix, `share/fish/vendor_completions.d/${command}.fish`), SCRIPTS.fish);
  }
  write(join(prefix, 'share/zsh/vendor-completions/_inlinetrace'), SCRIPTS.zsh);
  cpSync(join(ROOT, 'packaging/inlinetrace.service'), join(prefix, 'lib/systemd/system/inlinetrace.service'));
  // In their places in the checkout, so that their links hold.
  for (const path of ['README.md', 'docs', 'packaging/inlinetrace.service', 'packaging/serve.yaml'])
    cpSync(join(ROOT, path), join(prefix, DOCUMENTS, path), { recursive: true });
}

export function fillPrefix(prefix, machine, work, givenNode) {
  const home = join(prefix, 'lib/inlinetrace');
  const libraries = addJavaScript(home);
  // Nothing here is run by its own first line but the kernel's hook.
  runTool('chmod', ['-R', 'a-x+X', home]);
  runTool('chmod', ['+x', join(home, 'kbuild/install-hook')]);
  const { components, node } = addBinaries(prefix, home, machine, work, givenNode);
  remakeCodeCaches(home, node);
  addSystemFiles(prefix);
  addLicences(join(prefix, DOCUMENTS), [...components, ...libraries]);
  runTool('chmod', ['-R', 'u+w,go-w,a+rX', prefix]);
}
