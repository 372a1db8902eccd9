// The fixtures that have an instruction of each kind, and their labels: `at_KIND` is allowed, and `not_EXCLUSION` is not.

import assert from 'node:assert/strict';
import {
  buildModule,
  compileStatic,
  fixture,
  guestTool,
  onArm64,
  runBtfgen,
  runTool,
  temporaryDirectory,
} from './index.mjs';

const kindsFile = (platform, name) => fixture(`safety/${platform === 'arm64' ? 'arm64/' : ''}${name}`);
export const kindsModule = (kernel) => buildModule(kernel, kindsFile(kernel.platform, 'kinds.c'));
export const kindsProgram = (platform = onArm64 ? 'arm64' : 'x86-64') =>
  compileStatic(kindsFile(platform, 'program-kinds.c'), { platform });

/** Each has its `name`, `section`, `address` (a number) and `host`, and its `kind` or its `exclusion`. */
export function labelsOf(path, platform) {
  const listing = runTool(guestTool('objdump', platform), ['-t', path], { maxBuffer: 1 << 28 });
  const symbols = [...listing.matchAll(/^([0-9a-f]{16}) (.{7}) (\.text\S*)\t([0-9a-f]+) +(\S+)$/gm)].map(
    ([, address, flags, section, size, name]) => ({
      name,
      section,
      address: Number.parseInt(address, 16),
      size: flags.includes('F') ? Number.parseInt(size, 16) : 0,
    }),
  );
  return symbols
    .filter(({ name, size }) => /^(at|not)_/.test(name) && size === 0)
    .map(({ name, section, address }) => {
      const host = symbols.find(
        (each) => each.section === section && each.address <= address && address < each.address + each.size,
      );
      const meaning = name.startsWith('at_')
        ? { kind: name.slice(3).replaceAll('_', '-') }
        : { exclusion: name.split('_')[1] };
      return { name, section, address, host: { symbol: host?.name, offset: address - host?.address }, ...meaning };
    })
    .filter(({ host }) => ['allowed', 'excluded', 'faulting'].includes(host.symbol));
}

/** Runs btfgen, and gives the folder and the summary. */
export function generate(args, folder = temporaryDirectory('safety')) {
  const { status, stdout, stderr } = runBtfgen(['--split', '-o', folder, ...args]);
  assert.equal(status, 0, stderr);
  return { folder, summary: stdout + stderr };
}

/** Those of `choices` that an environment variable names, separated by commas; all of them if it is not set. */
export function selectedBy(variable, choices) {
  const names = process.env[variable]?.split(',') ?? choices.map(String);
  const chosen = choices.filter((choice) => names.includes(String(choice)));
  assert.equal(chosen.length, names.length, `${variable} may name: ${choices.join(', ')}`);
  return chosen;
}

/** How many probes fired, of each `kind` and in all. */
export function tallyText(outcomes) {
  const share = (some) => `${some.filter(({ fired }) => fired).length} of ${some.length}`;
  const kinds = [...new Set(outcomes.map(({ kind }) => kind))].sort();
  const parts = kinds.map((kind) => `${kind} ${share(outcomes.filter((outcome) => outcome.kind === kind))}`);
  return `fired: ${share(outcomes)} (${parts.join(', ')})`;
}
