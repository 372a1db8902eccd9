// The module of fixtures/arguments/forms.c: its metadata, the values that it passes, and runs that observe it.

import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { BTFGEN, buildModule, fixture, kernelMetadata, runTool, temporaryDirectory } from './index.mjs';

/** A command that makes each of the module's calls that many times. */
export const runForms = (turns) => ['sh', '-c', `echo ${turns} > /sys/module/forms/parameters/run`];

/** The module's file, and a folder for `--btf` that covers it and the kernel. */
export function buildForms(kernel, compiler) {
  const file = buildModule(kernel, fixture('arguments/forms.c'), { compiler });
  const metadata = join(temporaryDirectory('forms'), 'metadata');
  cpSync(kernelMetadata(kernel), metadata, { recursive: true });
  runTool(process.execPath, [BTFGEN, '--split', '--base', join(metadata, 'vmlinux.BTF'), '-o', metadata, file]);
  return { file, metadata };
}

export async function withModule(vm, { file }, body) {
  await vm.check(['insmod', file]);
  try {
    return await body();
  } finally {
    await vm.run(['rmmod', 'forms']);
  }
}

/** Runs `attach --json` round a command. A loop under emulation costs more than the overhead guard allows. */
export async function observe(vm, metadata, words, command) {
  const flags = ['--btf', metadata, '--json', '--max-overhead', '100'];
  const output = await vm.check(['inlinetrace', 'attach', ...flags, ...words, '--', ...command], {
    timeoutSeconds: 200,
  });
  if (!words.includes('--events')) return { ...JSON.parse(output), records: [] };
  const lines = output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  return { ...lines.pop(), records: lines };
}

const [BIG, UBIG, WORD, UWORD] = [-5000000000000000007n, 17000000000000000011n, -2000000001n, 4000000003n];

/** By function and parameter, as `--events` shows them. */
export const PASSED = {
  form_register: { big: BIG, word: WORD, half: -30000, tiny: -100, byte: 200, ready: true },
  form_pair: { wide: (BIG << 64n) + UBIG, words: `{first=${WORD}, second=${BIG}}` },
  form_small: { small: '{left=-30000, right=-100}', colour: 'GREEN', trend: 'FALLING' },
  form_offset: { above: BIG + 1000n, below: WORD - 7n, element: 'forms:forms_global+0x8' },
  form_memory: { large: `{words=[${BIG}, ${WORD}, -30000, -100]}` },
  form_field: { big: BIG, half: -30000 },
  form_stack: { seventh: BIG, eighth: WORD, ninth: -100 },
  form_spill: { big: BIG, word: WORD },
  form_constant: { negative: -42, huge: 0xfedcba9876543210n, byte: 255, colour: 'BLUE' },
  form_address: { global: 'forms:forms_global+0x4', text: '"a literal"' },
  form_expression: {
    product: WORD * 3n,
    mixed: BIG ^ WORD,
    shifted: BIG >> 9n,
    masked: UWORD & 0xff0n,
    negated: -WORD,
  },
  form_lost: { lost: BIG, kept: WORD },
};
