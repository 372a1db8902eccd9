// Opening saved results: edited ones, damaged ones, and streams.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import fc from 'fast-check';
import { InlinetraceError } from '../../dist/src/base/error.js';
import { buildListing } from '../../dist/src/counts/listing.js';
import { compareProfiles } from '../../dist/src/report/diff.js';
import { FILE_FORMATS, renderProfile } from '../../dist/src/report/formats.js';
import { jsonDocument, jsonLine } from '../../dist/src/report/json.js';
import { parseSavedResult } from '../../dist/src/report/saved.js';
import { UNICODE_GLYPHS } from '../../dist/src/tui/canvas.js';
import { View } from '../../dist/src/tui/view.js';
import { fixture, INLINETRACE, runInlinetrace } from '../support/index.mjs';
import {
  buildProfile,
  hostileProfile,
  makeCounts,
  makeSelection,
  manySites,
  nestedProfile,
  saved,
} from './made-run.mjs';

const open = (contents) => parseSavedResult(Buffer.from(contents), 'run.json');
const document = jsonDocument(nestedProfile());

function edited(change, json = document) {
  const value = JSON.parse(json);
  change(value);
  return JSON.stringify(value);
}

test('a saved result reads back as it was', () => {
  for (const profile of [nestedProfile(), hostileProfile()]) assert.deepEqual(open(jsonDocument(profile)), profile);
});

// These two files come from real runs of the first release. Never make them anew: later releases must open them.
test('results of schema 1 open, and compare across kernels', () => {
  const [before, after] = ['6.1', '6.12'].map((series) => fixture(`report/schema-1-linux-${series}.json`));
  const { stdout } = runInlinetrace(['report', after]);
  assert.match(stdout, /^ +100 +100% {2}vfs_fsync\n[\s\S]*^vfs_fsync {2}fs\/sync\.c:199$/m);
  assert.match(stdout, /^ *~100 +0% {2}vfs_fsync_range$/m);
  assert.match(
    stdout,
    /^HITS {2}datasync {2}FUNCTION\n 100 {2}0 +vfs_fsync\n.*< __x64_sys_fsync [\s\S]*100 matched.*\n.*Histogram/,
  );
  assert.match(runInlinetrace(['diff', before, after]).stdout, /100 +100 +0 +0% .* fs\/sync\.c:212 in do_fsync/);
});

test('line ends, indentation, byte order marks and unknown fields change nothing', () => {
  const variants = [
    document.replaceAll('\n', '\r\n'),
    document.replaceAll('\n', '\r'),
    document.replace(/^ +/gm, ''),
    document.replaceAll('  ', '\t'),
    `\n${document}\n\n`,
    `\ufeff${document}`,
    Buffer.from(`\ufeff${document}`, 'utf16le'),
    Buffer.from(`\ufeff${document}`, 'utf16le').swap16(),
    Buffer.from(document, 'utf16le'),
    edited((value) => Object.assign(value.functions[0], { addedLater: 1 })),
  ];
  for (const variant of variants) assert.deepEqual(open(variant), nestedProfile());
});

test('a result with only the core fields opens, and keeps its doubts', () => {
  const place = { module: 'vmlinux', section: '.text', address: '0x10', symbol: 'g', offset: 1 };
  const sites = [{ kind: 'inline', ...place, frames: null, probes: [], hits: 4 }];
  const groups = [{ key: { flags: '1' }, hits: 4 }];
  const entry = {
    name: 'f',
    declared: null,
    scope: { selected: 1, total: 1 },
    hits: 4,
    accuracy: 'lower-bound',
    groups,
    sites,
  };
  const { stdout } = runInlinetrace(['report', '-'], { input: JSON.stringify({ schema: 1, functions: [entry] }) });
  assert.match(stdout, /At least 4 hits in total \(lower-bound\)[\s\S]*flags\n +4 +100% {2}1\n/);
});

test('what cannot be opened gets its cause', () => {
  const cases = [
    ['', /is empty/],
    ['function,hits\n', /is not JSON/],
    [Buffer.from([0x1f, 0x8b, 8]), /compressed or a pprof file/],
    [Buffer.from([0x7b, 0xe9, 0x7d]), /not UTF-8/],
    ['{"name": "package"}', /not a result of inlinetrace attach/],
    [document.slice(0, 900), /damaged: it is cut short/],
    [document.replace('"kernel":', '"kernel"'), /damaged: line 11 is not valid JSON/],
    [
      edited((value) => Object.assign(value, { schema: 2, functions: {} })),
      /schema 2, from a newer inlinetrace.*Upgrade/,
    ],
    [
      edited((value) => Object.assign(value.functions[2].sites[0], { hits: -1 })),
      /functions\[2\]\.sites\[0\]\.hits should be a count/,
    ],
    [edited((value) => Object.assign(value.functions[0], { hits: 9 })), /hits is 9, but its sites add up to 1,000/],
    [jsonDocument(buildListing(makeSelection(manySites(2, 1)))), /has no counts/],
    [jsonDocument(compareProfiles(nestedProfile(), nestedProfile())), /is a comparison/],
    [document + document, /not consecutive intervals/],
    [jsonLine({ type: 'event' }).repeat(2), /holds events, but not the result/],
    [`${jsonLine(nestedProfile())}{"schema":`, /cut short/],
  ];
  for (const [contents, message] of cases) assert.throws(() => open(contents), { name: 'InlinetraceError', message });
  const { stdout, stderr, status } = runInlinetrace(['report', '-'], { input: '{' });
  assert.deepEqual({ stdout, status }, { stdout: '', status: 1 });
  assert.match(stderr, /^inlinetrace: The standard input is damaged: it is cut short\. .*\n$/);
});

test('a result with any one value changed gets a message, or works in every output', async () => {
  const places = (value) =>
    Object.entries(value ?? {}).flatMap(([key, item]) => [
      [value, key],
      ...(typeof item === 'object' ? places(item) : []),
    ]);
  const replacements = fc.constantFrom(undefined, null, -1, 0, 1.5, 1e308, '', '__proto__', true, [], {}, [null], [[]]);
  const originals = fc.constantFrom(document, jsonDocument(hostileProfile()));
  const property = fc.asyncProperty(originals, fc.nat(), replacements, async (json, position, replacement) => {
    const change = (value) => {
      const all = places(value);
      const [owner, key] = all[position % all.length];
      owner[key] = replacement;
    };
    let profile;
    try {
      profile = open(edited(change, json));
    } catch (error) {
      return error instanceof InlinetraceError;
    }
    for (const format of FILE_FORMATS) if (format !== 'lcov') await renderProfile(profile, format);
    compareProfiles(profile, nestedProfile());
    return new View(profile, false, UNICODE_GLYPHS, () => null).frame().length === 24;
  });
  await fc.assert(property, { seed: 5, numRuns: 400 });
});

test('a closed pipe ends the run quietly', () => {
  const sites = manySites(5000, 10);
  const result = saved(buildProfile(makeSelection(sites), makeCounts(sites)));
  const script = 'set -o pipefail; "$@" | head -n 1';
  const command = [process.execPath, INLINETRACE, 'report', result, '--json'];
  const { stdout, stderr, status } = spawnSync('bash', ['-c', script, 'bash', ...command], { encoding: 'utf8' });
  assert.deepEqual({ stdout, stderr, status }, { stdout: '{\n', stderr: '', status: 0 });
});

test('wrong output flags are refused, and the input is never replaced', () => {
  const result = saved(nestedProfile());
  const cases = [
    [['--json', '-f', 'csv'], 2, /different formats/],
    [['-f', 'tui'], 2, /needs a terminal/],
    [['-f', 'tui', '-o', 'file'], 2, /cannot be written to a file/],
    [['-f', 'csv', '-o', result], 2, /also the input/],
    [['-o', '/no/such/folder/file'], 1, /Cannot write/],
    [['--source', result], 2, /not a folder/],
  ];
  for (const [flags, status, message] of cases) {
    const outcome = runInlinetrace(['report', result, ...flags]);
    assert.match(outcome.stderr, message);
    assert.equal(outcome.status, status);
  }
  assert.equal(readFileSync(result, 'utf8'), document);
});
