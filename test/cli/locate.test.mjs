// `inlinetrace locate` on the real kernel's metadata. Offsets are looked up, since each point release has its own.

import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { openMetadata } from '../../dist/src/index/index.js';
import { buildShapes, sitesNamed } from '../support/btfgen.mjs';
import { kernel, kernelMetadata, runInlinetrace, temporaryDirectory } from '../support/index.mjs';
import { openRanges } from '../support/ranges.mjs';

const folder = kernelMetadata(kernel('6.12'), ['loop']);
const metadata = await openMetadata({ btf: folder });
const hex = (value) => `0x${value.toString(16)}`;
const namesOf = ({ frames }) => frames?.map(({ name }) => name).join(' ');

/** An offset at which an inlined copy has just ended, so that the address before it has another chain. */
function seam(image, symbol) {
  const { ranges } = openRanges(folder, image);
  const [host] = ranges.hostsNamed(symbol);
  const rows = ranges.rowsOf(host);
  const index = rows.findIndex(
    (row, at) => at > 0 && row.instance.parent === null && rows[at - 1].instance.parent?.parent === null,
  );
  const offset = Number(rows[index].address - host.address);
  const [plain, inside] = [`${symbol}+${hex(offset)}`, `${rows[index - 1].instance.function.name} ${symbol}`];
  return { host, offset, plain, sized: `${plain}/${hex(host.extent)}`, inside, address: rows[index].address };
}
const FSYNC = seam('vmlinux', 'do_fsync');
const LOOP = seam('loop', 'lo_ioctl');

test('a place may be written in many ways', async () => {
  const before = FSYNC.offset - 1;
  const forms = [
    `do_fsync+${before}`,
    ` do_fsync + ${hex(before)}\r`,
    `0010:do_fsync+${hex(before)}/${hex(FSYNC.host.extent)}`,
    `vmlinux:do_fsync+${hex(before)}`,
    hex(FSYNC.address - 1n),
    (FSYNC.address - 1n).toString(16),
  ];
  for (const location of await metadata.locate(forms))
    assert.deepEqual(
      [namesOf(location), location.symbol, location.offset],
      [FSYNC.inside, 'do_fsync', before],
      location.query,
    );
  const inLoop = `lo_ioctl+${LOOP.offset - 1}`;
  for (const location of await metadata.locate([`${inLoop} [loop]`, `loop:${inLoop}`, inLoop, '[loop 0123abcd]']))
    assert.deepEqual([namesOf(location), location.module], [LOOP.inside, 'loop'], location.query);
  await assert.rejects(metadata.locate('do_fsync+x'), { code: 'usage' });
});

test('what has no single answer says why', async () => {
  const { image } = openRanges(folder, 'vmlinux');
  const [{ function: neverAlone }] = sitesNamed(image, '__do_sys_fsync');
  const queries = [
    `${FSYNC.plain}/0x9990`,
    'do_fsync+0x9990',
    neverAlone.name,
    '0x1000',
    'f+1 [absent]',
    'name_show+4',
  ];
  const locations = await metadata.locate(queries);
  assert.deepEqual(
    locations.map(({ frames, problem }) => [frames, problem.code]),
    ['other-build', 'other-build', 'no-symbol', 'no-code', 'no-metadata', 'ambiguous'].map((code) => [null, code]),
  );
  assert.match(locations[2].problem.text, /only inlined/);
  assert.ok(new Set(locations[5].candidates.map(({ frames }) => frames.at(-1).file)).size > 2);
});

test('the command prints text and JSON, and fails for another build', () => {
  const text = runInlinetrace(['locate', '--btf', folder, `do_fsync+${FSYNC.offset - 1}`, `${FSYNC.plain}/0x9990`]);
  assert.match(text.stdout, /^do_fsync\+\d+\n {2}\w+ \(inlined\) {2}\S+:\d+\n {2}do_fsync {2}fs\/sync\.c:\d+\n$/);
  assert.match(text.stderr, /not 0x9990: this is from another build/);
  assert.equal(text.status, 1);
  const { schema, locations } = JSON.parse(
    runInlinetrace(['locate', '--btf', folder, '--json', LOOP.sized, '[loop]']).stdout,
  );
  const [{ query, frames }] = locations;
  assert.deepEqual([schema, query, Object.keys(frames[0])], [1, `${LOOP.sized} [loop]`, ['name', 'file', 'line']]);
});

test('in a stack, only an address that is returned to belongs to the call before it', async () => {
  const [exact, returned] = ['do_fsync', FSYNC.inside];
  const decimal = `do_fsync+${FSYNC.offset}`;
  const perf = (file) => `\tffffffff9a234567 ${FSYNC.plain} (${file})`;
  const lines = [
    [`[   12.345678] WARNING: CPU: 0 PID: 1 at fs/sync.c:1 ${FSYNC.sized}`, exact],
    [`[   12.345678] RIP: 0010:${FSYNC.sized}`, exact],
    [`[   12.345678] pc : ${FSYNC.sized}`, exact],
    [`[   12.345678] lr : ${FSYNC.sized}`, returned],
    [`Dec 27 12:00:00 host kernel:  ? ${FSYNC.sized}`, returned],
    [`\x1b[32m[   12.3] \x1b[0m\u00a0${LOOP.sized}\u00a0[loop 0123abcd]`, LOOP.inside],
    [' ? asm_exc_page_fault+0x0/0x30', 'asm_exc_page_fault'],
    [`[<0>] ${FSYNC.sized}`, returned],
    ['@['],
    [`    ${decimal}`, exact],
    [`    ${decimal}`, returned],
    [`    lo_ioctl+${LOOP.offset}`, LOOP.inside],
    ['    some_user_function+12'],
    [']: 3'],
    ['    std::vector<int>::push_back(int const&)+28\r'],
    [`    ${decimal}`, returned],
    [`  sync-12  [000] .....  1.5: mine: (${FSYNC.sized}) fd=3`, exact],
    [`  sync-12  [000] .....  1.5: mine: (${FSYNC.sized} <- vfs_fsync_range)`, returned],
    [''],
    [perf('inlined')],
    [perf('[kernel.kallsyms]'), exact],
    [perf('inlined')],
    [perf('[kernel.kallsyms]'), returned],
    [`then ${decimal} is called`],
    [perf('[kernel.kallsyms]'), exact],
    ['\tffffffff9a234000 asm_exc_page_fault+0x0 ([kernel.kallsyms])', 'asm_exc_page_fault'],
    [perf('[kernel.kallsyms]'), exact],
    [perf('/usr/lib/libc.so.6')],
    [`\tffffffffc0234567 ${LOOP.plain} (/lib/modules/6/loop.ko.xz)`, LOOP.inside],
    [`  sync  12 [000] 1.5: 250000 cpu-clock: ${perf('[kernel.kallsyms]').trim()}`, exact],
  ];
  const { locations, notes } = await metadata.annotate(lines.map(([line]) => line).join('\n'));
  assert.deepEqual([locations.map(namesOf), notes], [lines.flatMap(([, names]) => names ?? []), []]);
});

test('the filter passes every byte on, and adds lines with the same ending', () => {
  const parts = ['\xef\xbb\xbfcaf\xe9 \0\r\n', `${'a+'.repeat(100_000)}\n`, ` ${FSYNC.sized}\r\n`, 'no newline'];
  const input = Buffer.from(parts.join(''), 'latin1');
  const { stdout, stderr, status } = runInlinetrace(['locate', '--btf', folder], { input, encoding: 'latin1' });
  const added = /^ {5}\w+ \(inlined\) {2}\S+\r\n {5}do_fsync {2}fs\/sync\.c:\d+\r\n/m;
  assert.match(stdout, added);
  assert.deepEqual([stdout.replace(added, '') === parts.join(''), stderr, status], [true, '', 0]);
});

test("a text from another build is marked, by a size or by the kernel's release", async () => {
  const { stdout, stderr, status } = runInlinetrace(['locate', '--btf', folder], { input: `${FSYNC.plain}/0x9990\n` });
  assert.match(stdout, /another build/);
  assert.deepEqual([/does not fit 1 of 1 frame/.test(stderr), status], [true, 1]);
  const heading = (release) =>
    `CPU: 0 PID: 1 Comm: x Tainted: G        W  OE      ${release} #1 Debian\n${FSYNC.sized}`;
  assert.deepEqual((await metadata.annotate(heading(kernel('6.12').release))).notes, []);
  assert.match(
    (await metadata.annotate(heading('5.4.0-1'))).notes[0].text,
    /from kernel 5\.4\.0-1 and the metadata is for 6\.12/,
  );
});

test('without vmlinux.ranges it names that file', () => {
  const bare = temporaryDirectory('bare');
  for (const file of ['vmlinux.BTF', 'vmlinux.BTF.inline', 'vmlinux.sites'])
    symlinkSync(join(folder, file), join(bare, file));
  const { stdout, stderr, status } = runInlinetrace(['locate', '--btf', bare], { input: 'text\n' });
  assert.deepEqual([stdout, status], ['', 1]);
  assert.match(stderr, /locate needs vmlinux\.ranges/);
});

test("-x reads a program's DWARF, and leaves the kernel's frames alone", () => {
  const input = `\t401000 _start+0x0 (/opt/shapes)\n\tffffffff81000000 _start+0x0 ([kernel.kallsyms])\ndo_fsync+0x0/0x10\n`;
  const { stdout } = runInlinetrace(['locate', '--json', '-x', buildShapes('gcc')], { input });
  assert.deepEqual(
    JSON.parse(stdout).locations.map(({ module, symbol }) => [module, symbol]),
    [['shapes', '_start']],
  );
});
