// `--lines` and `file.c:LINE` on real machine code, with callgrind's counts in place of the probes'.

import assert from 'node:assert/strict';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { unanalysedBody } from '../../dist/src/counts/code/plan.js';
import { joinIntervals, profileSince } from '../../dist/src/counts/periods.js';
import { openMetadata, plan } from '../../dist/src/index/index.js';
import { compareProfiles } from '../../dist/src/report/diff.js';
import { diffText } from '../../dist/src/report/diff-formats.js';
import { parseSavedResult } from '../../dist/src/report/saved.js';
import { requireComplete } from '../../dist/src/run/strict.js';
import { UNICODE_GLYPHS } from '../../dist/src/tui/canvas.js';
import { View } from '../../dist/src/tui/view.js';
import { needPackages, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';
import { hitsOfLine, hostTruths, linesProgram, metadataOf, simulate } from '../support/lines.mjs';
import { callgrindCounts } from '../support/profile-readers.mjs';

const paths = linesProgram('paths.c');
const LINES = { patterns: ['loops', 'cases', 'lone'], lines: true };
const profile = await simulate(paths, LINES);
const named = ({ functions }, name) => functions.find((entry) => entry.name === name);
const reopened = (result) => parseSavedResult(Buffer.from(JSON.stringify(result)), 'saved');
const scaled = (program, factor) => ({
  ...program,
  executions: Object.fromEntries(
    Object.entries(program.executions).map(([address, count]) => [address, count * factor]),
  ),
});

function saved(result) {
  const file = join(temporaryDirectory('saved'), 'result.json');
  writeFileSync(file, JSON.stringify(result));
  return file;
}

for (const [compiler, level] of [
  ['gcc', '-O2'],
  ['gcc', '-O0'],
  ['clang', '-O1'],
]) {
  test(`lines and instructions are exact under ${compiler} ${level}`, async () => {
    const program = level === '-O2' ? paths : linesProgram('paths.c', compiler, level);
    const result = await simulate(program, {
      ...LINES,
      patterns: [...LINES.patterns, ...(level === '-O0' ? ['note'] : [])],
    });
    const truths = hostTruths(program);
    for (const name of LINES.patterns) {
      const { instructions, lines, lineNotes } = named(result, name);
      assert.equal(instructions.total, truths.get(name).instructions);
      assert.equal(
        instructions.self,
        lines.reduce((sum, line) => sum + line.instructions, 0),
      );
      assert.deepEqual(lineNotes, []);
    }
    assert.equal(named(result, 'note').hits, 200);
    // A compiler may find that a line never runs, and leave it out.
    for (const [line, hits] of program.expected) assert.equal(hitsOfLine(result, line) ?? 0, hits, `line ${line}`);
  });
}

test('an inlined function alone has the counts that it has in its hosts', async () => {
  const [alone, inside] = [
    named(await simulate(paths, { patterns: ['note'], lines: true }), 'note'),
    named(profile, 'note'),
  ];
  assert.deepEqual([alone.instructions, alone.lines], [inside.instructions, inside.lines]);
  assert.ok(inside.sites.every(({ probes }) => probes.length === 0));
});

test('a block that is only a call is counted at the branch before it', () => {
  const { blocks } = profile.code.find(({ symbol }) => symbol === 'lone');
  assert.deepEqual(
    blocks.flatMap(({ probe }) => probe?.way ?? []),
    ['passed'],
  );
});

test('exceptions leave the counts exact', async () => {
  const program = linesProgram('throws.cpp', 'g++');
  const result = await simulate(program, { patterns: ['relay', 'guarded'], lines: true });
  for (const [line, hits] of program.expected) assert.equal(hitsOfLine(result, line), hits, `line ${line}`);
  assert.equal(named(result, 'relay').instructions.total, hostTruths(program).get('_Z5relayl').instructions);
});

test('a call that never returns is noticed', async () => {
  const { lineNotes } = named(await simulate(paths, { patterns: ['abandoned'], lines: true }), 'abandoned');
  assert.deepEqual(
    lineNotes.map(({ code }) => code),
    ['unbalanced'],
  );
});

test('what hangs on refused or cut probes is unknown, and nothing else changes', async () => {
  const refuse = (record) => ({ ...record, hits: null, probes: [], refused: { code: 'unsafe', text: 'no' } });
  const cut = (record) => ({ ...record, hits: 1, gaps: [{ code: 'cut-short', text: 'cut' }] });
  for (const damage of [refuse, cut]) {
    const result = await simulate(paths, LINES, (record) =>
      record.role === 'line' && record.hits > 1 ? damage(record) : record,
    );
    const { instructions, lines, lineNotes } = named(result, 'cases');
    assert.equal(instructions.total, null);
    assert.equal(lineNotes[0].code, 'undetermined');
    for (const [index, { hits }] of lines.entries())
      assert.ok([null, named(profile, 'cases').lines[index].hits].includes(hits));
    assert.throws(() => requireComplete(result), /lines unknown/);
    assert.match(runInlinetrace(['report', saved(result)]).stdout, /^ +unknown +unknown +\d+ /m);
  }
});

test('intervals subtract and add up, and a saved result loses nothing', async () => {
  const later = { ...(await simulate(scaled(paths, 3), LINES)), duration: 3 };
  const interval = profileSince(later, profile);
  assert.deepEqual(interval.functions, (await simulate(scaled(paths, 2), LINES)).functions);
  assert.deepEqual(joinIntervals(reopened(profile), reopened(interval)).functions, reopened(later).functions);
  assert.deepEqual(JSON.parse(JSON.stringify(reopened(profile))), JSON.parse(JSON.stringify(profile)));
  const [body] = profile.code;
  assert.throws(
    () => reopened({ ...profile, code: [{ ...body, blocks: body.blocks.slice(1) }] }),
    /code\[0\] names a block/,
  );

  const comparison = compareProfiles(profile, later);
  const { total } = named(profile, 'loops').instructions;
  assert.equal(named(comparison, 'loops').instructions.change.total, 2 * total);
  assert.match(diffText(comparison, false), /\+200% +0% +\+[\d,]+ {2}exact +loops$/m);
});

test('the text has the source, and callgrind_annotate and genhtml read the other formats', () => {
  const file = saved(profile);
  assert.match(runInlinetrace(['report', file]).stdout, /^ +10 +\d+ +\d+ +first\(turn\); {2}\/\/ runs 10$/m);
  const folder = temporaryDirectory('formats');
  for (const format of ['callgrind', 'lcov'])
    assert.equal(runInlinetrace(['report', file, '-f', format, '-o', join(folder, format)]).status, 0);
  for (const [part, isInclusive] of [
    ['self', false],
    ['total', true],
  ]) {
    const counts = new Map(
      [...callgrindCounts(join(folder, 'callgrind'), isInclusive)].map(([name, count]) => [
        name.split(':').at(-1),
        count,
      ]),
    );
    for (const { name, instructions } of profile.functions)
      assert.equal(counts.get(name), instructions[part], `${part} of ${name}`);
  }
  needPackages(['lcov']);
  assert.match(runTool('genhtml', ['-o', 'html', 'lcov'], { cwd: folder }), /functions\.+: 100\.0% \(4 of 4/);
  const page = runTool('find', ['html', '-name', 'paths.c.gcov.html'], { cwd: folder }).trim();
  assert.match(readFileSync(join(folder, page), 'utf8'), / 68 : +sink = value;/);
});

test('a pattern counts every copy of a line', async () => {
  const expected = paths.expected.filter(([, hits]) => hits > 0).slice(0, -1);
  const { functions } = await simulate(paths, { patterns: expected.map(([line]) => `lines/paths.c:${line}`) });
  assert.deepEqual(
    functions.map(({ name, hits }) => [name, hits]),
    expected.map(([line, hits]) => [`lines/paths.c:${line}`, hits]),
  );
  const [[line]] = expected;
  const [within] = (await simulate(paths, { patterns: [`paths.c:${line}`], within: ['cases'] })).functions;
  assert.deepEqual(
    [within.hits, within.scope.selected, within.sites[0].frames.map(({ name }) => name)],
    [34, 1, ['note', 'cases']],
  );
});

test('a line that only some copies of its function have is in doubt, and its pattern a lower bound', async () => {
  const program = linesProgram('copies.c');
  const [[line, hits]] = program.expected;
  const { lines } = named(await simulate(program, { patterns: ['step'], lines: true }), 'step');
  assert.equal(lines.find((each) => each.line === line).doubt, 'lost-line');
  const [counted] = (await simulate(program, { patterns: [`copies.c:${line}`] })).functions;
  assert.deepEqual([counted.accuracy, counted.gaps[0].code], ['lower-bound', 'lost-line']);
  assert.ok(counted.hits > 0 && counted.hits < hits);
});

test("the TUI's pane lists the source with its counts", () => {
  const view = new View(profile, false, UNICODE_GLYPHS, () => ({
    path: 'paths.c',
    lines: readFileSync(paths.source, 'utf8').split('\n'),
  }));
  view.size = { width: 200, height: 50 };
  view.select(view.outline.rows().findIndex(({ node }) => node.label === 'loops'));
  const screen = view.frame().map((row) => row.map(({ text }) => text).join(''));
  assert.match(screen.join('\n'), / 10 +\d+ +\d+ +first\(turn\);/);
});

test('the library plans lines and calls', async () => {
  const metadata = await openMetadata({ binary: paths.binary, btf: paths.btf });
  const planned = await plan(await metadata.select('loops', { calls: true }), { lines: true });
  assert.equal(named(planned, 'first').sites[0].role, 'call');
  assert.equal(planned.code[0].symbol, 'loops');
});

test('mistakes are named', async () => {
  const blank =
    readFileSync(paths.source, 'utf8')
      .split('\n')
      .findIndex((line) => line.includes('has no code')) + 1;
  const btf = metadataOf(paths.binary);
  rmSync(join(btf, 'paths.flow'));
  for (const [request, message] of [
    [
      { patterns: [`paths.c:${blank}`] },
      new RegExp(`has no code. The nearest .*paths.c:\\d+, .*paths.c:${blank + 1}\\.`),
    ],
    [{ patterns: ['path.c:20'] }, /No code comes from a file 'path.c'. Did you mean .*paths.c\?/],
    [{ patterns: ['note'], within: ['paths.c:20'] }, /is a source line, and a function is needed/],
    [{ patterns: [`paths.c:${blank + 1}`], lines: true }, /--lines takes functions/],
    [{ ...LINES, by: ['pid'] }, /attach one line as file.c:LINE/],
    [{ ...LINES, btf }, /--lines needs paths.flow/],
  ])
    await assert.rejects(simulate(paths, request), message);
});

test('a dry run shows each block probe', () => {
  const words = ['attach', '--dry-run', '--lines', '-x', paths.binary, '--btf', paths.btf, 'loops'];
  const { stdout } = runInlinetrace(words);
  const probes = Number(/^Lines in loops: (\d+) probes on \d+ blocks$/m.exec(stdout)[1]);
  assert.equal(stdout.match(/^ {2}uprobe {2}0x\w+ {2}\S+paths.c:\d+$/gm).length, probes);
  assert.match(stdout, new RegExp(`with ${probes} uprobes`));
});

test('--cost of nothing but lines is refused, since it could give no figure', async () => {
  const { file, line } = named(profile, 'loops').lines.find(({ hits }) => hits > 0);
  const selection = await (await openMetadata({ binary: paths.binary, btf: paths.btf })).select(`${file}:${line}`);
  await assert.rejects(plan(selection, { cost: true }), { code: 'usage', message: /--cost takes functions/ });
});

test('a copy that was not analysed casts doubt on the lines of the others', () => {
  const { name, declared } = named(profile, 'loops');
  const site = { function: { name, declared }, image: { info: { name: 'paths', kind: 'program' } }, address: 1n };
  const { lines } = named(reopened({ ...profile, code: [...profile.code, unanalysedBody(site)] }), 'loops');
  const counted = lines.filter(({ hits }) => hits !== null);
  assert.ok(counted.length > 0 && counted.every(({ doubt }) => doubt !== undefined));
});
