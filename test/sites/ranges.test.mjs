// `.ranges` of small programs: every byte against llvm-symbolizer, the reader's views against each other, and damage.

import assert from 'node:assert/strict';
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { crc32 } from 'node:zlib';
import protobuf from 'protobufjs';
import { InlinetraceError } from '../../dist/src/base/error.js';
import { framesOfRow } from '../../dist/src/sites/ranges.js';
import { allSites, buildShapes, generated } from '../support/btfgen.mjs';
import {
  fixture,
  kernel,
  kernelMetadata,
  needPackages,
  PROJECT_ROOT,
  runBtfgen,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';
import { compareWithLlvm, everyPlace, openRanges } from '../support/ranges.mjs';

function buildCpp() {
  needPackages(['g++']);
  const binary = join(temporaryDirectory('shapes'), 'shapes');
  runTool('g++', [
    '-O2',
    '-g',
    ...['main.cpp', 'make.cpp'].map((name) => fixture(`programs/shapes/${name}`)),
    '-o',
    binary,
  ]);
  return binary;
}

const shapes = buildShapes('gcc');
const { directory } = generated(['--split', shapes]);

for (const [name, build] of [
  ['gcc', () => shapes],
  ['gcc with DWARF 4 and LTO', () => buildShapes('gcc', ['-gdwarf-4', '-flto'])],
  ['clang', () => buildShapes('clang')],
  ['g++, whose units describe merged bodies twice', buildCpp],
]) {
  test(`${name}: every byte has the chain and line that llvm-symbolizer gives`, async () => {
    const binary = build();
    const metadata = binary === shapes ? directory : generated(['--split', binary]).directory;
    const { agreed, inlined, differences } = await compareWithLlvm(
      binary,
      metadata,
      everyPlace(openRanges(metadata, 'shapes').image),
    );
    assert.deepEqual(differences.unexplained.slice(0, 10), []);
    assert.ok(inlined > 20 && agreed > inlined, `${agreed} agree, ${inlined} inlined`);
  });
}

test("a module's sites, hosts and lines agree with the lookup of each address", () => {
  const { image, ranges } = openRanges(kernelMetadata(kernel('6.12'), ['loop']), 'loop');
  const sites = allSites(image);
  const matched = sites.filter((site) => ranges.instanceOf(site) !== null);
  assert.ok(sites.length > 300 && matched.length === sites.length, `${matched.length} of ${sites.length}`);
  for (const site of matched) {
    const instance = ranges.instanceOf(site);
    const [own, ...callers] = framesOfRow({ instance, file: null, line: null });
    assert.deepEqual([own.function, callers], [site.function, site.frames]);
    assert.ok(ranges.rowsAround(instance).length > 0);
  }

  const hosts = new Set();
  const lines = new Map();
  for (const place of everyPlace(image)) {
    const { host, row } = ranges.locate(place);
    if (host !== null) hosts.add(host);
    if (!row?.instance || row.address !== place.address) continue;
    const positions = framesOfRow(row).map(({ file, line }) => `${file}:${line}`);
    for (const position of new Set(positions)) lines.set(position, [...(lines.get(position) ?? []), row]);
  }
  for (const host of hosts) {
    assert.ok(ranges.hostsNamed(host.symbol).includes(host), host.symbol);
    let next = host.address;
    for (const { address, size, instance, line } of ranges.rowsOf(host)) {
      const { row } = ranges.locate({ section: host.section, address: address + BigInt(size - 1) });
      assert.deepEqual([address >= next, row.instance === instance, row.line], [true, true, line]);
      next = address + BigInt(size);
    }
    assert.ok(next <= host.address + BigInt(host.size));
  }
  const listed = ranges
    .sourceFiles()
    .flatMap((file) => [...ranges.linesOf(file)].map(([line, rows]) => [`${file}:${line}`, rows]));
  assert.deepEqual(listed.map(([position]) => position).sort(), [...lines.keys()].sort());
  for (const [position, rows] of listed)
    assert.ok(
      rows.length === lines.get(position).length && rows.every((row, index) => row === lines.get(position)[index]),
      position,
    );
});

test('protobufjs reads it by docs/ranges.proto', () => {
  const root = protobuf.loadSync(join(PROJECT_ROOT, 'docs/ranges.proto'));
  const file = root.lookupType('Ranges').decode(readFileSync(join(directory, 'shapes.ranges')));
  const { image, ranges } = openRanges(directory, 'shapes');
  assert.deepEqual([file.format, file.version, file.buildId], ['inlinetrace.ranges', 1, image.info.buildId]);
  const rows = new Set(everyPlace(image).flatMap((place) => ranges.locate(place).row ?? []));
  const { sizes } = root.lookupType('BodyChunk').decode(file.bodies.chunks);
  assert.deepEqual(sizes.sort(), [...rows].map(({ size }) => size).sort());
});

test("one that is missing, another build's or another tool's is named, and a stale one is removed", () => {
  const other = generated(['--split', buildShapes('gcc', ['-Os'])]).directory;
  const path = join(other, 'shapes.ranges');
  copyFileSync(join(directory, 'shapes.ranges'), path);
  assert.throws(() => openRanges(other, 'shapes'), {
    code: 'mismatch',
    message: /shapes\.ranges is from another build/,
  });
  generated(['--split', '--no-ranges', shapes], other);
  assert.ok(!readdirSync(other).includes('shapes.ranges'));
  assert.ok(readFileSync(join(other, 'shapes.sites')).equals(readFileSync(join(directory, 'shapes.sites'))));
  assert.throws(() => openRanges(other, 'shapes'), {
    code: 'not-found',
    message: /needs shapes\.ranges, and there is none/,
  });
  writeFileSync(path, 'my notes');
  assert.match(
    runBtfgen(['--split', '-o', other, shapes]).stderr,
    /shapes\.ranges exists, and btfgen did not write it/,
  );
  assert.equal(readFileSync(path, 'utf8'), 'my notes');
});

test('damage is a clear error, also behind a right checksum', () => {
  const folder = generated(['--split', shapes]).directory;
  const path = join(folder, 'shapes.ranges');
  const whole = readFileSync(path);
  const readAll = (bytes) => {
    writeFileSync(path, bytes);
    try {
      const { image, ranges } = openRanges(folder, 'shapes');
      for (const place of everyPlace(image).filter((_, index) => index % 16 === 0)) {
        const { host, row } = ranges.locate(place);
        if (host !== null) ranges.rowsOf(host);
        if (row !== null) framesOfRow(row);
      }
      for (const file of ranges.sourceFiles()) ranges.linesOf(file);
      return false;
    } catch (error) {
      if (!(error instanceof InlinetraceError)) throw error;
      return true;
    }
  };
  for (const length of [0, 3, 20, 22, whole.length >> 1, whole.length - 1])
    assert.ok(readAll(whole.subarray(0, length)));
  let refused = 0;
  for (let at = 0; at < whole.length - 5; at++) {
    const bytes = Buffer.from(whole);
    bytes[at] ^= 1 << ((at * 5) % 8);
    bytes.writeUInt32LE(crc32(bytes.subarray(0, -5)), bytes.length - 4);
    refused += Number(readAll(bytes));
  }
  assert.ok(refused > whole.length / 10, `${refused} of ${whole.length}`);
});
