// Other people's readers of our profile formats. Each gives a Map from a function's name to its count.

import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { cached, digest, runTool } from './host.mjs';
import { needPackages } from './packages.mjs';

const PPROF_PACKAGE = 'golang-github-google-pprof-dev';

/** Debian ships Google's pprof as source only, so it is built once. */
export function pprofProgram() {
  needPackages(['golang-go', PPROF_PACKAGE]);
  const version = runTool('dpkg-query', ['-W', PPROF_PACKAGE]);
  const folder = cached(`pprof/${digest(version)}`, (directory) => {
    const offline = { GO111MODULE: 'off', GOPATH: '/usr/share/gocode', CGO_ENABLED: '0', GOFLAGS: '' };
    const env = { ...process.env, ...offline, GOCACHE: join(directory, 'objects') };
    runTool('go', ['build', '-o', join(directory, 'pprof'), 'github.com/google/pprof'], { env });
    runTool('go', ['clean', '-cache'], { env });
  });
  return join(folder, 'pprof');
}

/** A warning means that the reader did not like the file. */
function quietly(program, args) {
  const { stdout, stderr, status } = spawnSync(program, args, { encoding: 'utf8', maxBuffer: 1 << 28 });
  if (status !== 0 || stderr !== '') throw new Error(`${program} ${args.join(' ')} gave status ${status}: ${stderr}`);
  return stdout;
}

export function pprof(...args) {
  return quietly(pprofProgram(), args);
}

/** `column` is `flat` or `cum`. */
export function pprofCounts(file, column) {
  const rows = pprof('-top', '-nodefraction=0', '-nodecount=0', file).matchAll(
    /^ *(?<flat>\d+) +\S+% +\S+% +(?<cum>\d+) +\S+% {2}(?<name>.*?)(?: \((?:partial-)?inline\))?$/gm,
  );
  return new Map([...rows].map(({ groups }) => [groups.name, Number(groups[column])]));
}

export function callgrindAnnotate(file, ...flags) {
  needPackages(['valgrind']);
  return quietly('callgrind_annotate', ['--threshold=100', '--auto=no', '--show-percs=no', ...flags, file]);
}

/** The names are `FILE:FUNCTION`. */
export function callgrindCounts(file, inclusive) {
  const table = callgrindAnnotate(file, `--inclusive=${inclusive ? 'yes' : 'no'}`).split('file:function')[1];
  const rows = table.matchAll(/^ *([\d,]+) {2}(.+)$/gm);
  return new Map([...rows].map(([, hits, name]) => [name, Number(hits.replaceAll(',', ''))]));
}

/** Rows as objects, read by Python's csv module. */
export function csvRecords(text) {
  needPackages(['python3']);
  const script = 'import csv, json, sys; print(json.dumps(list(csv.DictReader(sys.stdin, strict=True))))';
  return JSON.parse(runTool('python3', ['-X', 'utf8', '-c', script], { input: text }));
}

/** The counted functions of our own text report under `-v`, where each has a paragraph. */
export function textCounts(report) {
  const rows = report.matchAll(/^(\S.*?) {2}.*:\d+\n {2}(?:About |At least )?([\d,]+) hits? /gm);
  return new Map([...rows].map(([, name, hits]) => [name, Number(hits.replaceAll(',', ''))]));
}
