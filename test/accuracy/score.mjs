// Compares counts with the truth, and sums up the comparison.

import { totalsOf } from '../../dist/src/counts/totals.js';
import { allowsBreakpoint } from '../../dist/src/sites/notes.js';
import { dwarfPlans, hitsOf, labelOf, listedFunctions, probesOf } from './rules.mjs';

const BREAKPOINTS = 4;

/** What `attach` gives for each function if it is named by itself, so that breakpoints can complete it. */
export function predictedCounts(file, executions) {
  return listedFunctions(file).map((listed) => {
    const refused = listed.sites.filter((site) => site.refused !== null);
    const isCompleted =
      file.endsWith('.ko') &&
      refused.every((site) => allowsBreakpoint(site.refused.code)) &&
      refused.flatMap(({ probes }) => probes).length <= BREAKPOINTS;
    const sites = listed.sites.map((site) => {
      const isCounted = !site.unreachable && (site.refused === null || isCompleted);
      const hits = isCounted ? Math.max(0, hitsOf(probesOf(site, file), executions)) : null;
      return { ...site, hits, gaps: [], startedAt: 0 };
    });
    // The gap of every module's function, that other modules may have copies, is none when one module is scored.
    return { ...listed, sites, gaps: listed.gaps.filter(({ code }) => code !== 'no-module-metadata') };
  });
}

/**
 * One entry for each function in `calls`, from `functions` in the form of a result's. `peers` are other tools' plans.
 * `kind` is `inlined`, `control` for one that has only out-of-line copies, or `traceless` for one that has neither.
 */
export function scoreFunctions({ file, calls, executions }, functions, peersOf = () => ({})) {
  const { inlined, symbol, upstream } = dwarfPlans(file);
  const byLabel = new Map();
  for (const each of functions) byLabel.set(labelOf(each), [...(byLabel.get(labelOf(each)) ?? []), each]);
  const ran = Object.keys(calls).filter((label) => calls[label] > 0 && inlined.has(label));
  const peers = Object.entries({ symbol, upstream, ...peersOf(ran.sort()) });
  return Object.keys(calls)
    .sort()
    .map((label) => {
      const [sites, caveats, gaps] = ['sites', 'caveats', 'gaps'].map((field) =>
        (byLabel.get(label) ?? []).flatMap((each) => each[field]),
      );
      const { hits, accuracy, counted } = totalsOf(sites, { caveats, gaps });
      const notes = sites.flatMap((site) => (site.hits === null ? (site.refused ?? []) : site.caveats));
      return {
        label,
        kind: inlined.has(label) ? 'inlined' : byLabel.has(label) ? 'control' : 'traceless',
        calls: calls[label],
        hits,
        accuracy: counted > 0 ? accuracy : 'uncounted',
        notes: [...new Set([...caveats, ...gaps, ...notes].map(({ code }) => code))],
        peers: Object.fromEntries(peers.map(([name, plans]) => [name, hitsOf(plans.get(label), executions)])),
      };
    });
}

const percent = (functions, test) =>
  functions.length === 0 ? null : (100 * functions.filter(test).length) / functions.length;

export const isRight = ({ hits, calls }) => hits === calls;

/** Shares are in percent, of the inlined functions that ran unless their names say otherwise. */
export function figuresOf(functions) {
  const ofKind = (kind) => functions.filter((each) => each.kind === kind && each.calls > 0);
  const ran = ofKind('inlined');
  const idle = functions.filter(({ kind, calls }) => kind === 'inlined' && calls === 0);
  const called = (word) => (each) => each.accuracy === word;
  const peer = (name) =>
    percent(
      ran.filter(({ peers }) => name in peers),
      ({ peers, calls }) => peers[name] === calls,
    );
  return {
    functions: ran.length,
    symbol: peer('symbol'),
    upstream: peer('upstream'),
    perf: peer('perf'),
    right: percent(ran, isRight),
    calledExact: percent(ran, called('exact')),
    rightOfThose: percent(ran.filter(called('exact')), isRight),
    approximate: percent(ran, called('approximate')),
    boundsTooHigh: [...ran, ...idle].filter(called('lower-bound')).filter(({ hits, calls }) => hits > calls).length,
    idle: idle.length,
    idleWithHits: idle.filter(({ hits }) => hits > 0).length,
    control: percent(ofKind('control'), isRight),
    unsteady: functions.filter(({ calls }) => calls === null).length,
    traceless: ofKind('traceless').length,
  };
}
