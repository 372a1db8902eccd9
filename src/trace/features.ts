// What only some kernels can do. Each is tried, since distributions backport and a version says little.

import { InlinetraceError } from '../base/error';
import { type Finding, ok, warning } from '../host/diagnose/checks';
import { addon } from './addon';
import { uprobeAddon } from './program/addon';

/** From `enum bpf_func_id`. */
const BPF_FUNC_GET_ATTACH_COOKIE = 174;
const BPF_FUNC_LOOP = 181;

interface Feature {
  /** As `doctor` calls it. */
  readonly check: string;
  readonly name: string;
  /** The first mainline kernel that has it. Only for the user to read. */
  readonly since: string;
  readonly present: string;
  readonly absent: string;
  isPresent(): boolean;
}

const FEATURES = {
  loops: {
    check: 'arguments',
    name: 'the BPF helper bpf_loop',
    since: '5.17',
    present: 'Arguments, events, stacks and latency can be read.',
    absent:
      'it can count but not read values: --by, --hist, --where, --events, -K, -U and --latency do not work, ' +
      'nor does --calls with indirect calls or in the TUI, nor --lines in some programs',
    isPresent: () => addon().hasHelper(BPF_FUNC_LOOP),
  },
  // BPF links to perf events came just before their cookies.
  cookies: {
    check: 'sampling',
    name: 'BPF cookies',
    since: '5.15',
    present: '`top` and --cost can take samples.',
    absent: 'it cannot take samples: `top` and --cost do not work',
    isPresent: () => addon().hasHelper(BPF_FUNC_GET_ATTACH_COOKIE),
  },
  // Older kernels have a program's count of misses too, and never raise it for a kprobe. One series of patches made
  // them do so and gave links the field that is tried.
  missCounts: {
    check: 'lost hits',
    name: 'counts of missed kprobe programs',
    since: '6.7',
    present: 'The kernel counts the hits that it drops.',
    absent: 'the number of lost hits is unknown',
    isPresent: () => addon().describesMissedHits(),
  },
  uprobeMulti: {
    check: 'many uprobes',
    name: 'uprobe-multi links with a process filter',
    since: '6.10',
    present: "A program's probes are attached in one step.",
    absent: "a program's probes may have to be attached one by one, which is slower",
    isPresent: () => uprobeAddon().uprobeMultiSupport() === 'full',
  },
} as const satisfies Record<string, Feature>;

export type FeatureName = keyof typeof FEATURES;

const tried = new Map<FeatureName, boolean>();

export function kernelHas(feature: FeatureName): boolean {
  const isPresent = tried.get(feature) ?? FEATURES[feature].isPresent();
  tried.set(feature, isPresent);
  return isPresent;
}

function checkFeature(feature: FeatureName): Finding {
  const { check, name, since, present, absent } = FEATURES[feature];
  if (kernelHas(feature)) return ok(check, present);
  return warning(check, `This kernel lacks ${name}, so ${absent}.`, `Mainline Linux has that from ${since}.`);
}

export function checkFeatures(): Finding[] {
  return (Object.keys(FEATURES) as FeatureName[]).map(checkFeature);
}

/** Throws in the words that `doctor` has for it. */
export function requireFeature(feature: FeatureName): void {
  const { status, text, remedy } = checkFeature(feature);
  if (status !== 'ok') throw new InlinetraceError('unsupported', `${text} ${remedy}`);
}
