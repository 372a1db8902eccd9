// Encodes a scan as BTF: the base types if the image has none, and the inline blob on top of them.

import type { IntTable } from '../../src/base/int-map';
import { Btf } from '../../src/btf/btf';
import { BtfBuilder } from '../../src/btf/builder';
import { infoWord, Kind, LOCSEC_PREFIX } from '../../src/btf/kinds';
import { ENTRY_WORDS } from '../../src/btf/location-sections';
import type { StoredSection } from '../../src/sites/sites-file/schema';
import { Row } from '../scan/results';
import type { Scanner } from '../scan/scanner';
import { Definitions } from '../types/definitions';
import { TypeMapper } from '../types/type-mapper';
import { Item, TypeNode } from '../types/type-table';
import type { MergedScan } from './merge';

const RECORD_HEAD_BYTES = 12;

export interface BtfPlan {
  /** The image's own types, or null if they are to be encoded from DWARF. */
  readonly own: Btf | null;
  /** Whether `own` is the image's `.BTF` section, and not a file that the user gave. */
  readonly fromImage: boolean;
  /** What encoded types are split on. */
  readonly parent: Btf | null;
  /** Whether the chain begins with a distilled base. */
  readonly distilled: boolean;
  readonly name: string;
}

export interface EncodedBtf {
  readonly base: Btf;
  readonly inline: Btf;
  /** The nodes of the functions that have a scope, and by node, the id of each one's FUNC. */
  readonly functions: readonly number[];
  readonly funcIds: Int32Array;
  /** The id of the type of each of the scan's variables. */
  readonly variableTypes: readonly number[];
  readonly sections: readonly StoredSection[];
  /** What the inline blob would take with every record written again for each site. */
  readonly bytesBeforeDedup: number;
}

function functionsOf(scan: MergedScan, order: Int32Array, nodeCount: number): number[] {
  const seen = new Uint8Array(nodeCount);
  const nodes: number[] = [];
  for (let index = 0; index < order.length; index++) {
    const node = scan.rows[order[index] * Row.END + Row.function];
    if (seen[node] === 0) nodes.push(node);
    seen[node] = 1;
  }
  return nodes;
}

export function encodeBtf(scanner: Scanner, scan: MergedScan, plan: BtfPlan): EncodedBtf {
  const { types } = scanner;
  const definitions = new Definitions(types, scanner.typeReader, scanner.dwarf);
  const inlined = functionsOf(scan, scan.entries, types.nodes.count);
  const outlined = functionsOf(scan, scan.scopes, types.nodes.count);
  const distilledEnd = plan.distilled ? ((plan.own ?? plan.parent)?.chain()[0].endId ?? 0) : 0;
  // With no types to lean on, all are read first, so that a declaration in one unit finds its definition in another.
  while (!plan.fromImage && definitions.readPending() && plan.own === null && plan.parent === null);

  let base = plan.own;
  let ids: IntTable | undefined;
  if (base === null) {
    const builder = new BtfBuilder(plan.parent);
    const mapper = new TypeMapper(types, definitions, builder, distilledEnd, false);
    for (const node of outlined) mapper.encode(node);
    for (const node of inlined) {
      mapper.encode(types.get(node, TypeNode.target));
      for (let index = 0; index < types.itemCount(node); index++) mapper.encode(types.item(node, index, Item.type));
    }
    for (const { type } of scan.variables) mapper.encode(type);
    base = new Btf(builder.finish(), `${plan.name}.BTF`, plan.parent);
    ids = mapper.ids;
  }

  const builder = new BtfBuilder(base);
  const mapper = new TypeMapper(types, definitions, builder, distilledEnd, plan.fromImage, ids);
  const funcIds = new Int32Array(types.nodes.count);
  const functions = inlined.concat(outlined).filter((node) => {
    const isNew = funcIds[node] === 0;
    funcIds[node] = mapper.encode(node);
    return isNew;
  });
  const variableTypes = scan.variables.map(({ type }) => mapper.encode(type));
  const { sections, siteBytes } = addLocations(builder, scanner, scan, funcIds);
  const inline = new Btf(builder.finish(), `${plan.name}.BTF.inline`, base);
  return {
    base,
    inline,
    functions,
    funcIds,
    variableTypes,
    sections,
    bytesBeforeDedup: siteBytes + inline.strings.length,
  };
}

function addLocations(
  builder: BtfBuilder,
  scanner: Scanner,
  scan: MergedScan,
  funcIds: Int32Array,
): { sections: StoredSection[]; siteBytes: number } {
  const { rows, entries, locParams, locProtos } = scan;
  // Ids are given in the order of first use, and one kind after the other, which compresses best.
  const paramIds = new Int32Array(locParams.count + 1);
  const protoIds = new Int32Array(locProtos.count);
  const uses = new Int32Array(locProtos.count);
  const protos: number[] = [];
  for (let index = 0; index < entries.length; index++) {
    const proto = rows[entries[index] * Row.END + Row.locProto];
    if (uses[proto]++ === 0) protos.push(proto);
  }
  const { words: slots, starts } = locProtos.sequences();
  let siteBytes = 0;
  for (const proto of protos) {
    // A site's entry, its FUNC, FUNC_PROTO and LOC_PROTO; then a parameter, a slot and a LOC_PARAM for each argument.
    let bytes = 4 * RECORD_HEAD_BYTES;
    for (let at = starts[proto]; at < starts[proto + 1]; at++) {
      const slot = slots[at];
      bytes += 12 + (slot === 0 ? 0 : 4 * (locParams.starts.data[slot] - locParams.starts.data[slot - 1]));
      if (slot !== 0) paramIds[slot] ||= builder.append(locParams.at(slot - 1));
    }
    siteBytes += bytes * uses[proto];
  }
  for (const proto of protos) {
    const record = [0, infoWord(Kind.LOC_PROTO, starts[proto + 1] - starts[proto]), 0];
    for (let at = starts[proto]; at < starts[proto + 1]; at++) record.push(paramIds[slots[at]]);
    protoIds[proto] = builder.append(record);
  }

  let first = 0;
  const sections = scanner.image.sections.map(({ name, start, size, executable }): StoredSection => {
    let end = first;
    while (executable && end < entries.length && rows[entries[end] * Row.END + Row.address] < start + size) end++;
    const count = end - first;
    if (count > 0) {
      const record = new Int32Array(3 + count * ENTRY_WORDS);
      record.set([builder.string(LOCSEC_PREFIX + name), infoWord(Kind.LOCSEC, count), 0]);
      for (let at = 3; first < end; first++, at += ENTRY_WORDS) {
        const row = entries[first] * Row.END;
        record[at] = funcIds[rows[row + Row.function]];
        record[at + 1] = protoIds[rows[row + Row.locProto]];
        record[at + 2] = rows[row + Row.address] - start;
      }
      builder.append(record);
    }
    return { name, start, size, executable, entries: count };
  });
  return { sections, siteBytes };
}
