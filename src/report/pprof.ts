// pprof's gzipped protobuf. A site's inline chain is one location with several lines, as pprof models inlining.

import { gzipSync } from 'node:zlib';
import { parse } from 'protobufjs';
import { printable } from '../base/text';
import type { Profile } from '../counts/profile';
import { sampleNanoseconds } from '../counts/sampling';
import { type PathFrame, profileComments, type Sample, samplesOf } from './samples';
import { timedPaths } from './top/timed-paths';
import { hostText, isSubset, scopeText } from './wording';

/** The part of pprof's wire format that we write. It is text here so that no generated file can go stale. */
const PPROF_PROTO = `
  syntax = "proto3";
  message Profile {
    repeated ValueType sample_types = 1;
    repeated Sample samples = 2;
    repeated Mapping mappings = 3;
    repeated Location locations = 4;
    repeated Function functions = 5;
    repeated string strings = 6;
    int64 duration_nanoseconds = 10;
    ValueType period_type = 11;
    int64 period = 12;
    repeated int64 comments = 13;
  }
  message ValueType { int64 name = 1; int64 unit = 2; }
  message Sample { repeated uint64 location_ids = 1; repeated int64 values = 2; repeated Label labels = 3; }
  message Label { int64 name = 1; int64 text = 2; }
  message Mapping {
    uint64 id = 1;
    int64 file = 5;
    bool has_functions = 7;
    bool has_files = 8;
    bool has_lines = 9;
    bool has_inline_frames = 10;
  }
  message Location { uint64 id = 1; uint64 mapping_id = 2; repeated Line lines = 4; }
  message Line { uint64 function_id = 1; int64 line = 2; }
  message Function { uint64 id = 1; int64 name = 2; int64 file = 4; }
`;

const MAPPING_ID = 1;

/** Distinct records, numbered from 1 in the order of their first use. */
class RecordTable<Fields extends object> {
  readonly records: (Fields & { id: number })[] = [];
  private readonly ids = new Map<string, number>();

  idOf(fields: Fields): number {
    const key = JSON.stringify(fields);
    const id = this.ids.get(key) ?? this.records.push({ ...fields, id: this.records.length + 1 });
    this.ids.set(key, id);
    return id;
  }
}

/** Cuts a path after each frame that is not inlined. */
function physicalFrames(path: readonly PathFrame[]): PathFrame[][] {
  const groups: PathFrame[][] = [[]];
  for (const frame of path) {
    groups[groups.length - 1].push(frame);
    if (!frame.inlined) groups.push([]);
  }
  return groups.filter((group) => group.length > 0);
}

function labelsOf({ function: entry, site, labels }: Sample): (readonly [string, string])[] {
  return [
    ['accuracy', entry.accuracy],
    ['scope', isSubset(entry) ? `${scopeText(entry.scope)} sites` : 'all sites'],
    ['site', printable(hostText(site))],
    ...labels,
  ];
}

interface Weighed {
  /** Names and units. The last is the one that pprof shows first, and that of the period. */
  readonly types: readonly (readonly [string, string])[];
  readonly period: number;
  readonly samples: readonly { path: readonly PathFrame[]; values: number[]; labels: (readonly [string, string])[] }[];
}

function weighed(profile: Profile): Weighed {
  const { paths, sampling } = profile;
  if (paths === undefined || sampling === undefined) {
    const samples = samplesOf(profile, true).map((sample) => ({
      path: sample.path,
      values: [sample.hits],
      labels: labelsOf(sample),
    }));
    return { types: [['hits', 'count']], period: 1, samples };
  }
  return {
    types: [
      ['samples', 'count'],
      ['cpu', 'nanoseconds'],
    ],
    period: Math.round(sampleNanoseconds(sampling)),
    samples: timedPaths(profile, paths).map(({ comm, path, samples, nanoseconds }) => ({
      path,
      values: [samples, nanoseconds],
      labels: [['comm', comm]],
    })),
  };
}

export function pprofReport(profile: Profile): Buffer {
  const strings = new Map([['', 0]]);
  const stringId = (text: string): number => strings.get(text) ?? strings.set(text, strings.size).size - 1;
  const functions = new RecordTable<{ name: number; file: number }>();
  const locations = new RecordTable<{ mappingId: number; lines: object[] }>();
  const lineOf = ({ name, file, line }: PathFrame): object => ({
    functionId: functions.idOf({ name: stringId(name), file: stringId(file ?? '') }),
    line: line ?? 0,
  });
  const { types, period, samples } = weighed(profile);
  const sampleTypes = types.map(([name, unit]) => ({ name: stringId(name), unit: stringId(unit) }));
  // The flags tell pprof that all is symbolised, so that it looks for no binary.
  const symbolised = { hasFunctions: true, hasFiles: true, hasLines: true, hasInlineFrames: true };
  const message = {
    sampleTypes,
    samples: samples.map((sample) => ({
      locationIds: physicalFrames(sample.path).map((frames) =>
        locations.idOf({ mappingId: MAPPING_ID, lines: frames.map(lineOf) }),
      ),
      values: sample.values,
      // pprof drops a label whose text is empty.
      labels: sample.labels.map(([name, text]) => ({ name: stringId(name), text: stringId(text || '""') })),
    })),
    mappings: [{ id: MAPPING_ID, file: stringId(printable(profile.program ?? 'vmlinux')), ...symbolised }],
    locations: locations.records,
    functions: functions.records,
    durationNanoseconds: Math.round(profile.duration * 1e9),
    periodType: sampleTypes.at(-1),
    period,
    comments: profileComments(profile).map(stringId),
  };
  const type = parse(PPROF_PROTO).root.lookupType('Profile');
  return gzipSync(type.encode({ ...message, strings: [...strings.keys()] }).finish());
}
