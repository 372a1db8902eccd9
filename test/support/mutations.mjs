// Feeds damaged ELF, DWARF, BTF and .sites files to the readers. It runs as a process of its own, under a limit on memory
// and a watchdog, and prints a tally as JSON:  node mutations.mjs SEED COUNT FOLDER
// FOLDER has a folder `victimN` for each sample, with the program `shapes` and any other files of its debug info.

import { readdirSync, readFileSync, truncateSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { runInThisContext } from 'node:vm';
import { crc32 } from 'node:zlib';
import { InlinetraceError } from '../../dist/src/base/error.js';
import { Btf } from '../../dist/src/btf/btf.js';
import { dumpBtf } from '../../dist/src/btf/dump.js';
import { withElf } from '../../dist/src/host/elf-source.js';
import { openStoredImage } from '../../dist/src/sites/sites-file/image.js';
import { encodeFile } from './dwarf.mjs';

const HANG_MILLISECONDS = 20_000;
const EXTREMES = [0, 1, 0x7f, 0x80, 0xff];

const [seed, count, folder] = [Number(process.argv[2]), Number(process.argv[3]), process.argv[4]];
const victim = join(folder, 'victim');
let state = 0;
/** Mends the file that the current case damaged. A case that times out runs no `finally`. */
let undo = null;

function random(below) {
  state = (state + 0x6d2b79f5) | 0;
  let mixed = Math.imul(state ^ (state >>> 15), state | 1);
  mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
  return ((mixed ^ (mixed >>> 14)) >>> 0) % below;
}

const pick = (values) => values[random(values.length)];

function mutated(original, start = 0, size = original.length) {
  if (random(12) === 0) return Buffer.from(original.subarray(0, start + random(size)));
  const bytes = Buffer.from(original);
  for (let changes = 1 + random(3); changes > 0; changes--) {
    const at = start + random(size);
    const kind = random(4);
    if (kind === 0) bytes[at] ^= 1 << random(8);
    else if (kind === 1) bytes[at] = random(256);
    else if (kind === 2) bytes.fill(pick(EXTREMES), at, Math.min(bytes.length, at + 1 + random(8)));
    else
      bytes
        .copyWithin(at, start + random(size), Math.min(bytes.length, start + random(size) + 1))
        .set(original.subarray(at + 16), Math.min(bytes.length, at + 16));
  }
  return bytes;
}

const encode = (path, base = null) => [...encodeFile(path, base).values()];

/** Everything that a user could learn from the files. */
function readAll([base, inline, sites]) {
  const image = openStoredImage(sites, victim, () => new Btf(inline, victim, new Btf(base, victim)));
  const functions = [...image.functionNames()].flatMap((name) => image.functionsNamed(name));
  const found = functions.flatMap((one) => [...image.sitesOf(one), ...image.sitesInside(one, Infinity)]);
  return JSON.stringify(found, (key, value) =>
    key === 'image' ? undefined : typeof value === 'bigint' ? String(value) : value,
  );
}

function describe(path) {
  const sections = withElf(path, (elf) => elf.sections.filter(({ size, type }) => size > 0 && type !== 8));
  return { path, bytes: readFileSync(path), sections };
}

const samples = readdirSync(folder)
  .sort()
  .map((name) => {
    const path = join(folder, name, 'shapes');
    const files = encode(path);
    const inputs = readdirSync(join(folder, name)).sort();
    return { path, inputs: inputs.map((input) => describe(join(folder, name, input))), files, truth: readAll(files) };
  });

/** Writes in place, since some file systems flush a file that is emptied and written again. */
function overwrite(path, bytes) {
  writeFileSync(path, bytes, { flag: 'r+' });
  truncateSync(path, bytes.length);
}

function encodeDamaged(path, input, { offset, size }) {
  overwrite(input.path, mutated(input.bytes, offset, size));
  undo = () => overwrite(input.path, input.bytes);
  const files = encode(path);
  // Whatever btfgen accepts, it must write so that it can be read.
  try {
    readAll(files);
  } catch (error) {
    throw new Error(`btfgen wrote files that do not open: ${error.message}`, { cause: error });
  }
}

const CASES = {
  elf({ path, inputs }) {
    const input = pick(inputs);
    const headers = Number(input.bytes.readBigUInt64LE(40));
    const tables = [
      { offset: 0, size: 64 },
      { offset: headers, size: input.bytes.length - headers },
    ];
    encodeDamaged(path, input, pick(pick([tables, input.sections])));
  },
  dwarf({ path, inputs }) {
    const input = pick(inputs);
    encodeDamaged(
      path,
      input,
      pick(input.sections.filter(({ name }) => /debug_(?!aranges|gnu_pub)|eh_frame/.test(name))),
    );
  },
  btf({ path, files: [base, inline] }) {
    const damaged = new Btf(random(2) === 0 ? mutated(base) : base, victim);
    if (random(2) === 0) encode(path, damaged);
    else
      for (const blob of new Btf(mutated(inline), victim, damaged).chain())
        Array.from(dumpBtf(blob, pick(['text', 'json'])));
  },
  metadata({ files, truth }) {
    const damaged = random(files.length);
    if (readAll(files.map((bytes, index) => (index === damaged ? mutated(bytes) : bytes))) !== truth)
      throw new Error('damage went unnoticed');
  },
  // Behind its checksum, the reader must still be safe.
  sites({ files: [base, inline, sites] }) {
    const bytes = mutated(sites);
    if (bytes.length >= 5) bytes.writeUInt32LE(crc32(bytes.subarray(0, -5)), bytes.length - 4);
    readAll([base, inline, bytes]);
  },
};

/** Damage must be located. What reads as another valid file, such as a stripped one, need only be named. */
function isClear(error) {
  if (!(error instanceof InlinetraceError)) return false;
  return error.code === 'malformed'
    ? /victim.*: .* at offset 0x[0-9a-f]+: /s.test(error.message)
    : error.message.includes(folder);
}

const tally = { accepted: 0, refused: 0, failures: [] };
for (let number = seed; number < seed + count; number++) {
  state = Math.imul(number, 0x9e3779b1);
  const [kind, sample] = [pick(['elf', 'dwarf', ...Object.keys(CASES), 'dwarf']), pick(samples)];
  globalThis.currentCase = () => CASES[kind](sample);
  try {
    runInThisContext('currentCase()', { timeout: HANG_MILLISECONDS });
    tally.accepted++;
  } catch (error) {
    if (isClear(error)) tally.refused++;
    else tally.failures.push(`seed ${number} (${kind}): ${error.stack.split('\n').slice(0, 4).join('\n')}`);
  }
  undo?.();
  undo = null;
}
writeSync(
  1,
  JSON.stringify({
    ...tally,
    failures: tally.failures.slice(0, 40),
    peakMebibytes: process.resourceUsage().maxRSS / 1024,
  }),
);
