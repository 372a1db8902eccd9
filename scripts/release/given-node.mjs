// `--node DIR`: a build of Node to carry in place of conda-forge's, laid out as the Node project's own downloads are.

import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { NODE_LINE } from './machines.mjs';

export function givenNode(folder, machine) {
  const [program, licence, header, settings] = [
    'bin/node',
    'LICENSE',
    'include/node/node_version.h',
    'include/node/config.gypi',
  ].map((file) => {
    if (!existsSync(resolve(folder, file))) throw new Error(`${folder} is no unpacked Node: it has no ${file}.`);
    return resolve(folder, file);
  });
  const numbers = readFileSync(header, 'utf8').matchAll(/^#define NODE_(?:MAJOR|MINOR|PATCH)_VERSION (\d+)/gm);
  const version = [...numbers].map(([, number]) => number).join('.');
  const arch = /"target_arch": "(\w+)"/.exec(readFileSync(settings, 'utf8'))?.[1];
  if (!version.startsWith(`${NODE_LINE}.`) || arch !== machine.arch) {
    const wanted = `Node ${NODE_LINE} for ${machine.arch}`;
    throw new Error(`${folder} holds Node ${version} for ${arch}, and the package needs ${wanted}.`);
  }
  const origin = "a build of the Node project's sources, given to the packaging script";
  return { program, component: { name: 'nodejs', version, license: 'MIT', origin, texts: [licence] } };
}
