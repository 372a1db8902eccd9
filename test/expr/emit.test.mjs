// What --emit writes and what it owns up to. test/vm/arguments.vm.mjs runs the definitions.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { emitProbes } from '../../dist/src/expr/emit/index.js';
import { image, imageOf, inRegister, siteOf } from './setting.mjs';

function emit(format, sites, pathOf, holders) {
  const functions = [{ function: sites[0].function, sites, gaps: [], caveats: [] }];
  const { text, notes } = emitProbes(format, { functions }, pathOf, holders);
  const code = text.split('\n').filter((line) => !/^(#|\/\/|$)/.test(line));
  return { text, code, notes: notes.map((note) => note.code) };
}

const LOCATIONS = [
  { kind: 'offset', register: 3, offset: -8n },
  { kind: 'memory', register: 7, offset: -16n },
  inRegister(5),
  { kind: 'constant', value: 0n },
  null,
];

test('kprobe events fetch what their syntax can, and name the rest', () => {
  const { text, code, notes } = emit('kprobe-events', [siteOf('visit', LOCATIONS)]);
  assert.deepEqual(code, ['p:inlined/visit _text+0x1010 turn=-16(%sp):s32 path=+0(%di):string data=\\0:x64']);
  assert.match(text, /# sample: cannot be written in this syntax\n# hidden: unavailable here/);
  assert.deepEqual(notes, ['inexpressible']);
});

test('an address that btfgen has not vetted is left out, unless it starts a function of the kernel', () => {
  const site = siteOf('other', [inRegister(0)]);
  const unvetted = { ...site, probes: [{ ...site.probes[0], address: site.address + 8n, vetted: false }] };
  for (const format of ['kprobe-events', 'bpftrace']) {
    const { text, code, notes } = emit(format, [site, unvetted]);
    assert.deepEqual(code, emit(format, [site]).code);
    assert.match(text, /LEFT OUT: the metadata does not show that the instruction is safe/);
    assert.deepEqual(notes, ['left-out']);
    assert.throws(() => emit(format, [unvetted]), /make it again with this btfgen/);
    const entry = { ...site, host: { ...site.host, offset: 0 }, probes: [{ ...site.probes[0], vetted: false }] };
    assert.deepEqual(emit(format, [entry]).notes, []);
  }
});

test('points share an event only when the kernel allows it, and a weight repeats the point', () => {
  const moved = (site, by, weight = 1) => ({
    ...site,
    probes: [{ ...site.probes[0], address: site.address + by, weight }],
  });
  const site = siteOf('other', [inRegister(0)]);
  const { code } = emit('kprobe-events', [site, moved(site, 8n, 2), moved(siteOf('other', []), 16n)]);
  assert.deepEqual(code, [
    'p:inlined/other _text+0x1010 sample=%ax:s64',
    'p:inlined/other _text+0x1018 sample=%ax:s64',
    'p:inlined/other__2 _text+0x1018 sample=%ax:s64',
    'p:inlined/other__3 _text+0x1020',
  ]);
});

test('bpftrace gets a variable for each argument', () => {
  assert.deepEqual(emit('bpftrace', [siteOf('visit', LOCATIONS)]).code, [
    'kprobe:host+16',
    '{',
    '  $sample = (struct sample *)(reg("bx") - 8); // struct sample *',
    '  $turn = (int32)*(uint32 *)(reg("sp") - 16); // int',
    '  $path = reg("di"); // const char *',
    '  $data = (uint64)0; // void *',
    '  @hits["visit"] = count();',
    '}',
  ]);
  const inModule = [siteOf('visit', LOCATIONS, { image: imageOf(image.types, 'module') })];
  assert.match(emit('bpftrace', inModule, undefined, () => [image]).code[2], /= \(struct sample \*\)/);
  assert.doesNotMatch(emit('bpftrace', inModule).code[2], /= \(struct/);
  const inProgram = siteOf('other', [], { image: imageOf(image.types, 'program') });
  assert.match(emit('bpftrace', [inProgram], () => '/bin/thing').code[0], /^uprobe:"\/bin\/thing":0x/);
  assert.throws(() => emit('kprobe-events', [inProgram]), /use --emit bpftrace/);
});

test('a site that cannot be probed whole is left out, and said to be', () => {
  const site = siteOf('other', []);
  const refused = { ...site, refused: { code: 'notrace', text: 'notrace host' } };
  const partly = { ...site, probes: [site.probes[0], { ...site.probes[0], address: site.address - 64n }] };
  const twin = { kind: 'outline', host: { symbol: 'host' } };
  const ambiguous = { ...site, image: { ...image, functionsNamed: () => [1, 2], sitesOf: () => [twin] } };
  const { text, code, notes } = emit('bpftrace', [site, refused, partly, ambiguous]);
  assert.equal(code.filter((line) => line.startsWith('kprobe:')).length, 1);
  assert.deepEqual(text.match(/(?<=LEFT OUT: ).*/g), [
    'notrace host',
    'a probe lies outside host',
    'several symbols are called host',
  ]);
  assert.deepEqual(notes, ['left-out']);
  assert.throws(() => emit('bpftrace', [refused]), /No site can be written for bpftrace \(1 site: notrace host\)/);
});

test("bpftrace is not given a module's symbol that another image has too", () => {
  const withHost = (kind) => ({
    ...imageOf(image.types, kind),
    functionsNamed: () => [1],
    sitesOf: () => [{ kind: 'outline', host: { symbol: 'host' } }],
  });
  const [kernel, module] = [withHost('kernel'), withHost('module')];
  const emitted = (format, ...holders) =>
    emit(format, [siteOf('other', [], { image: module })], undefined, () => holders);
  assert.equal(emitted('bpftrace', module).code[0], 'kprobe:host+16');
  assert.throws(() => emitted('bpftrace', kernel, module), /several symbols are called host/);
  assert.match(emitted('kprobe-events', kernel, module).code[0], /:host\+16$/);
});

test('a plan that subtracts gives way to the entry, with a caveat', () => {
  const site = siteOf('other', []);
  const looped = { ...site, probes: [site.probes[0], { ...site.probes[0], address: site.address + 9n, weight: -1 }] };
  const { text, code, notes } = emit('kprobe-events', [looped]);
  assert.deepEqual(code, ['p:inlined/other _text+0x1010']);
  assert.match(text, /# caveat: .*loop/);
  assert.deepEqual(notes, ['caveats']);
});
