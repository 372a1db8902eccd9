// Metadata that earlier releases wrote must open, whole. The files under fixtures/stored/ are never regenerated.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { locationText } from '../../dist/src/sites/location-text.js';
import { allSites, openMetadata } from '../support/btfgen.mjs';
import { fixture } from '../support/index.mjs';

test('version 1 of .sites, with its BTF', () => {
  const image = openMetadata(fixture('stored/sites-1'), 'sample');
  const described = allSites(image).map((site) =>
    [
      `${site.function.key} ${site.kind} ${site.host.symbol}+${site.host.offset}`,
      ...site.frames.map((frame) => `in ${frame.function.name} ${frame.file}:${frame.line}:${frame.column}`),
      ...site.probes.map(({ address, weight }) => `probe ${address}×${weight}`),
      ...site.params.map(
        ({ type, name, location }) => `${type} ${name} = ${location && locationText(location, image.info)}`,
      ),
      ...site.caveats.map(({ code }) => code),
      site.refused?.code ?? 'accepted',
    ].join('; '),
  );
  assert.deepEqual(described.sort(), [
    'drain@sample.c:16 inline run+36; in run sample.c:26:2; probe 29×1; volatile long int * left = rcx; accepted',
    'note@sample.c:9 inline run+11; in run sample.c:25:2; probe 11×1; long int value = rdx; const long int * place = &.bss+0x10; struct two both = null; accepted',
    'run@sample.c:23 outline run+0; probe 0×1; long int seed = rdi; struct two both = rdx:rsi; volatile long int * left = rcx; accepted',
  ]);
  assert.deepEqual(image.functionsNamed('also_run'), image.functionsNamed('run'));
});
