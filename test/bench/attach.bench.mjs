// Attach until the prompt returns, for every site of folio_put, beside one libbpf kprobe for each of the same addresses.
// Ours includes starting Node and reading the metadata; the peer is a C program that is handed the addresses.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { openCatalog } from '../../dist/src/catalog/catalog.js';
import { assertNothingLeft, attachJson, callsProgram, tracerMetadata } from '../support/attach.mjs';
import { fixture, guest, medians, printFigures, runTool, seconds, temporaryDirectory } from '../support/index.mjs';

const vm = await guest({ fresh: true });
const [peer, object] = ['per-site', 'per-site.bpf.o'].map((name) => join(temporaryDirectory('bench'), name));
const multiarch = `/usr/include/${runTool('gcc', ['-print-multiarch']).trim()}`;
runTool('gcc', ['-O2', '-o', peer, fixture('trace/per-site.c'), '-lbpf']);
runTool('clang', ['-O2', '-g', '-target', 'bpf', '-I', multiarch, '-c', fixture('trace/per-site.bpf.c'), '-o', object]);

const { linkBase } = (await openCatalog({ btf: tracerMetadata(vm) })).searched()[0].info;
const attach = () => attachJson(vm, ['vmlinux:folio_put', '--no-breakpoints', '--', callsProgram()]);
const probes = (await attach()).functions.flatMap(({ sites }) => sites.flatMap((site) => site.probes));
const offsets = [...new Set(probes.map(({ address }) => `${BigInt(address) - linkBase}`))];
await assertNothingLeft(vm);

const times = await medians(
  {
    async ours() {
      const prompt = await seconds(attach);
      return { prompt, gone: prompt + (await seconds(() => assertNothingLeft(vm))) };
    },
    peer: () =>
      seconds(async () => {
        const attached = await vm.check([peer, object, ...offsets], { timeoutSeconds: 600 });
        assert.equal(Number(attached), offsets.length);
      }),
  },
  { runs: Number(process.env.RUNS ?? 3), warmUps: 0 },
);
await vm.close();

const beside = { unit: 's', peer: times.peer, peerName: 'a libbpf kprobe for each' };
printFigures([
  {
    name: `attach folio_put (${offsets.length} probes), until the prompt`,
    ours: times.ours.prompt,
    ...beside,
    target: 0.3,
  },
  { name: '  until the reaper has removed the last', ours: times.ours.gone, ...beside },
]);
