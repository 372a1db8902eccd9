// From a finished scan to the contents of an image's output files.

import { SAFE_LIST_REVISION } from '../../src/arch/safe-list';
import { InlinetraceError } from '../../src/base/error';
import { compareText } from '../../src/base/text';
import { Btf } from '../../src/btf/btf';
import { joinBlobs } from '../../src/btf/builder';
import { encodeCompanion } from '../../src/sites/companion';
import { FLOW_FORMAT } from '../../src/sites/flow-file/schema';
import { encodeNameFilter } from '../../src/sites/name-filter';
import { RANGES_FORMAT } from '../../src/sites/ranges-file/schema';
import { encodeSitesFile } from '../../src/sites/sites-file/header';
import { type BtfParent, digestOf, SitesField } from '../../src/sites/sites-file/schema';
import { writeFlow } from '../flow/encoder';
import type { CodeImage } from '../image/code-image';
import type { OpenImage } from '../image/open-image';
import { RangesEncoder } from '../ranges/encoder';
import { writeCodeSymbols } from '../ranges/symbols';
import type { ScanPart } from '../scan/results';
import type { Scanner } from '../scan/scanner';
import type { ImageSummary } from '../summary';
import { type BtfPlan, encodeBtf } from './btf-encoder';
import { mergeParts } from './merge';
import { SitesEncoder } from './sites-encoder';
import { variablesField } from './variables-encoder';

export interface EncodedImage {
  /** By file name. */
  readonly files: Map<string, Uint8Array>;
  /** The image's types without its locations: for a kernel, what its modules are split on. */
  readonly base: Btf;
  readonly summary: ImageSummary;
}

/** Nothing in split BTF names its parent. But on the wrong one, its names begin in the middle of strings, or nowhere. */
function checkParent(blob: Btf | null, path: string): Btf | null {
  if (!blob?.parent) return blob;
  const { parent } = blob;
  for (let id = blob.firstId; id < blob.endId; id++) {
    const offset = blob.word(id, 0);
    const [strings, at] =
      offset < blob.firstString ? [parent.strings, offset] : [blob.strings, offset - blob.firstString];
    if (at >= strings.length || (at > 0 && strings[at - 1] !== 0)) {
      throw new InlinetraceError(
        'mismatch',
        `The BTF of ${path} does not build on ${parent.file}. Give it with the kernel that it was built for.`,
      );
    }
  }
  return blob;
}

/** `given` is the kernel's BTF for a module, and `--base` for anything else. */
export function planBtf(image: OpenImage, given: Btf | null): BtfPlan {
  const { name, ownBtf, distilledBtf, data } = image;
  const fromImage = ownBtf !== null;
  const own = (parent: Btf | null): Btf | null => ownBtf && new Btf(ownBtf, `${data.path} (.BTF)`, parent);
  if (image.kind !== 'module') return { name, fromImage, own: own(null) ?? given, parent: null, distilled: false };
  if (ownBtf !== null && distilledBtf !== null) {
    const parent = new Btf(distilledBtf, `${data.path} (.BTF.base)`);
    return { name, fromImage, own: own(parent), parent, distilled: true };
  }
  if (given !== null)
    return { name, fromImage, own: checkParent(own(given), data.path), parent: given, distilled: false };
  try {
    return { name, fromImage, own: own(null), parent: null, distilled: false };
  } catch (error) {
    if (!(error instanceof InlinetraceError && error.code === 'mismatch')) throw error;
    throw new InlinetraceError(
      'usage',
      `The BTF of ${data.path} builds on its kernel's. Name the vmlinux before it, or give the kernel's BTF with --base.`,
    );
  }
}

function kernelRelease(image: CodeImage): string | null {
  const offset = image.symbolOffset('linux_banner');
  const banner = offset === null ? null : image.read(offset, 96);
  return banner && (/^Linux version (\S+) /.exec(Buffer.from(banner).toString('latin1'))?.[1] ?? null);
}

function sortedByKey(counts: Record<string, number>): Record<string, number> {
  return Object.fromEntries(Object.entries(counts).sort(([left], [right]) => compareText(left, right)));
}

/** `others` are the shares of other threads; the scanner's own is added here. */
export function encodeImage(
  image: OpenImage,
  scanner: Scanner,
  others: readonly ScanPart[],
  plan: BtfPlan,
  split: boolean,
): EncodedImage {
  const { name, kind, buildId, data } = image;
  const scan = mergeParts(scanner, others, data.path);
  const btf = encodeBtf(scanner, scan, plan);
  const { base, inline, sections, bytesBeforeDedup } = btf;
  const sites = new SitesEncoder(scanner.image, scanner.types, scan, btf).encode();

  const files = new Map<string, Uint8Array>();
  const top = split ? inline : new Btf(joinBlobs([base, inline]), `${name}.BTF`, base.parent);
  if (plan.distilled && plan.parent !== null) files.set(`${name}.BTF.base`, plan.parent.bytes);
  files.set(`${name}.BTF`, (split ? base : top).bytes);
  if (split) files.set(`${name}.BTF.inline`, inline.bytes);
  const release = kind === 'kernel' ? kernelRelease(scanner.image) : image.release;
  const parent: BtfParent = base.parent === null ? 'none' : plan.distilled ? 'distilled' : 'kernel';
  const info = { name, kind, architecture: data.architecture, buildId, release, linkBase: scanner.image.base };
  const nameFilter =
    kind === 'module'
      ? encodeNameFilter([...btf.functions.map((node) => top.name(btf.funcIds[node])), ...sites.aliases])
      : null;
  const blobs = top.chain().map(digestOf);
  const sitesFile = encodeSitesFile(
    { info, parent, split, safeList: SAFE_LIST_REVISION, blobs, sections, statuses: sites.statuses },
    new Map(sites.parts).set(SitesField.variables, variablesField(scanner.image, scan.variables, btf.variableTypes)),
    nameFilter,
  );
  files.set(`${name}.sites`, sitesFile);
  const owner = { sites: sitesFile, buildId };
  if (scanner.companions.includes('ranges')) {
    const ranges = encodeCompanion(RANGES_FORMAT, owner, (file) => {
      writeCodeSymbols(scanner.image, file);
      new RangesEncoder(scanner.types, scan.units, sites.scopeOf).write(file);
    });
    files.set(`${name}.ranges`, ranges);
  }
  if (scanner.companions.includes('flow')) {
    const flow = encodeCompanion(FLOW_FORMAT, owner, (file) => writeFlow(scanner.image, scan.units, file));
    files.set(`${name}.flow`, flow);
  }

  const { counts } = scan;
  const summary: ImageSummary = {
    name,
    kind,
    input: data.path,
    architecture: data.architecture,
    buildId,
    release,
    functions: sites.functions,
    inlineSites: scan.entries.length,
    outlineSites: sites.outlineSites,
    instances: counts.instances,
    leftOut: sortedByKey(counts.leftOut),
    extraEntries: counts.extraEntries,
    bodiesLeftOut: sortedByKey(counts.bodiesLeftOut),
    unknownTables: scanner.layouts?.unknown ?? [],
    arguments: counts.arguments,
    bytes: { beforeDedup: bytesBeforeDedup, afterDedup: inline.bytes.length },
    files: Object.fromEntries([...files].map(([file, bytes]) => [file, bytes.length])),
  };
  return { files, base, summary };
}
