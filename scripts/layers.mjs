// Checks the shape of the source: which folder may import which, that no import leads in a circle (those of types
// included), and that no two files export one name. docs/architecture.md explains the layers.

import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** What each layer may import. It may also import whatever those may. */
const LAYERS = {
  'src/base': [],
  'src/elf': ['src/base'],
  'src/dwarf': ['src/base'],
  'src/btf': ['src/base'],
  'src/arch': ['src/base'],
  'src/sites': ['src/btf', 'src/arch'],
  'src/select': ['src/sites'],
  'src/expr': ['src/sites'],
  'src/counts': ['src/select'],
  'src/host': ['src/elf'],
  'src/catalog': ['src/sites', 'src/host'],
  'src/trace': ['src/expr', 'src/counts', 'src/catalog', 'src/dwarf'],
  'src/report': ['src/counts'],
  'src/tui': ['src/report'],
  'src/run': ['src/trace', 'src/report'],
  'src/serve': ['src/run'],
  'src/index': ['src/run'],
  btfgen: ['src/dwarf', 'src/sites', 'src/host'],
  cli: ['src/serve', 'src/tui', 'btfgen'],
  vm: ['src/host'],
};
/** They go through src/run. */
const BARRED = { cli: ['src/trace'], 'src/index': ['src/trace'], 'src/serve': ['src/trace'] };
const FORMAT_CODE = ['src/elf', 'src/dwarf', 'src/btf', 'src/arch', 'src/sites', 'src/select', 'src/counts'];
const FILES_AND_PROCESSES = /^node:(fs|child_process)\b/;
/** The library's names are short because its package name qualifies them, and they can never change. */
const OWN_NAMESPACE = 'src/index';

const IMPORT = /(?:\bfrom |\bimport\(|\brequire\(|^import )'([^']+)'/gm;
const EXPORT = /^export (?:abstract |async )?(?:const enum|function\*?|class|interface|type|const|enum|let) (\w+)/gm;

const layerOf = (file) => Object.keys(LAYERS).find((layer) => file.startsWith(`${layer}/`));
const reaches = (from, to) => from === to || LAYERS[from].some((next) => reaches(next, to));

function importFaults(file, specifiers, imported) {
  const layer = layerOf(file);
  if (layer === undefined) return [`${file} is in no layer.`];
  const barred = imported.filter((other) => !reaches(layer, layerOf(other)) || BARRED[layer]?.includes(layerOf(other)));
  const impure = FORMAT_CODE.includes(layer) ? specifiers.filter((name) => FILES_AND_PROCESSES.test(name)) : [];
  return [...barred, ...impure].map((other) => `${file} may not import ${other}.`);
}

function circles(imports) {
  const found = [];
  const finished = new Set();
  const visit = (path) => {
    for (const next of imports.get(path.at(-1))) {
      if (path.includes(next)) found.push(`A circle: ${[...path.slice(path.indexOf(next)), next].join(' > ')}`);
      else if (!finished.has(next)) visit([...path, next]);
    }
    finished.add(path.at(-1));
  };
  for (const file of imports.keys()) if (!finished.has(file)) visit([file]);
  return found;
}

/** `sources` maps each TypeScript file's path to its text. */
export function layerFaults(sources) {
  const faults = [];
  const imports = new Map();
  const exporters = new Map();
  for (const [file, text] of sources) {
    const specifiers = [...text.matchAll(IMPORT)].map(([, specifier]) => specifier);
    const paths = specifiers.filter((name) => name.startsWith('.')).map((name) => `${join(dirname(file), name)}.ts`);
    imports.set(file, [...new Set(paths.filter((path) => sources.has(path)))]);
    faults.push(...importFaults(file, specifiers, imports.get(file)));
    for (const [, name] of layerOf(file) === OWN_NAMESPACE ? [] : text.matchAll(EXPORT)) {
      const first = exporters.get(name) ?? file;
      if (first !== file) faults.push(`${name} is exported by both ${first} and ${file}.`);
      exporters.set(name, first);
    }
  }
  return [...faults, ...circles(imports)];
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const files = ['src', 'btfgen', 'cli', 'vm']
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
    .filter((file) => file.endsWith('.ts'));
  const faults = layerFaults(new Map(files.sort().map((file) => [file, readFileSync(file, 'utf8')])));
  for (const fault of faults) console.error(fault);
  process.exitCode = faults.length === 0 ? 0 : 1;
}
