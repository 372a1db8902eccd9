// Random integer expressions over fixtures/arguments/values.h, and what a C compiler makes of them.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { fixture, runTool, temporaryDirectory } from './host.mjs';

const MEMBERS =
  'tiny byte half uhalf word uword big ubig flag signed_bits bits ready colour whole low high inner.count next->word ' +
  'numbers[1] numbers[sample->flag+2] address[2] name[1]';
const LEAVES = [
  ...MEMBERS.split(' ').map((member) => `sample->${member}`),
  // gcc does arithmetic on a wide bitfield in the bitfield's own width, which no other compiler does.
  '(long)sample->packed.straddle',
  ..."0 1 7 255 2147483647 2147483648 0x80000000 0xffffffffffffffff 3u 9ul 5L 017 'a' GREEN FALLING".split(' '),
];
const CASTS = ['signed char', 'unsigned char', 'short', 'unsigned short', 'int', 'unsigned', 'long', 'unsigned long'];
const INFIXES = '+ - * & | ^ == != < <= > >= && ||'.split(' ');

const { expression } = fc.letrec((tie) => {
  const inner = tie('expression');
  const join = (...parts) => fc.tuple(...parts).map((texts) => `(${texts.join(' ')})`);
  // Only what C defines: no shift by the width or more, no division by 0 or by -1.
  const amount = inner.map((text) => `(${text} & 31)`);
  const divisor = inner.map((text) => `((${text} | 2) & ~1)`);
  return {
    expression: fc.oneof(
      { maxDepth: 3, depthSize: 'xlarge' },
      fc.constantFrom(...LEAVES),
      { weight: 4, arbitrary: join(inner, fc.constantFrom(...INFIXES), inner) },
      join(inner, fc.constantFrom('<<', '>>'), amount),
      join(inner, fc.constantFrom('/', '%'), divisor),
      join(fc.constantFrom('-', '~', '!', ...CASTS.map((type) => `(${type})`)), inner),
    ),
  };
});

/** Different from each other, and the same for the same seed. */
export function randomExpressions(count, seed) {
  return [...new Set(fc.sample(expression, { numRuns: count * 3, seed }))].slice(0, count).map((text) => `${text} + 0`);
}

/** The value of each expression in decimal, with `sample` pointing at `first`. */
export function valuesFromCompiler(expressions) {
  const directory = temporaryDirectory('expressions');
  const [source, program] = [join(directory, 'values.c'), join(directory, 'values')];
  const lines = [
    '#include <stdio.h>',
    '#include "values.h"',
    '#define SHOW(e) ((e) < 0 ? printf("%ld\\n", (long)(e)) : printf("%lu\\n", (unsigned long)(e)))',
    'int main(void) { struct sample *sample = &first;',
    ...expressions.map((text) => `SHOW(${text});`),
    '}',
  ];
  writeFileSync(source, lines.join('\n'));
  runTool('gcc', ['-w', '-fwrapv', '-I', fixture('arguments'), '-o', program, source]);
  return runTool(program, []).trim().split('\n');
}
