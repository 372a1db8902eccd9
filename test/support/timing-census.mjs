// How many of an image's inline sites can be timed, among those whose code holds a call or a loop.

import { createHash } from 'node:crypto';
import { requireCompanion } from '../../dist/src/sites/companion.js';
import { FLOW } from '../../dist/src/sites/flow-file/reader.js';
import { RANGES } from '../../dist/src/sites/ranges-file/reader.js';
import { TimingPlanner } from '../../dist/src/sites/timing/plan.js';
import { walksOf } from '../../dist/src/sites/timing/walks.js';

/** Every instance that has a call among its instructions, or a loop made of them. */
function slowInstances(host, rows) {
  const walks = walksOf(host);
  const nodesOf = new Map();
  for (const row of rows) {
    const [first, last] = [row, { ...row, address: row.address + BigInt(row.size - 1) }].map((at) => host.nodeAt(at));
    for (let instance = row.instance; instance !== null && first >= 0; instance = instance.parent) {
      if (!nodesOf.has(instance)) nodesOf.set(instance, []);
      for (let node = first; node <= last; node++) nodesOf.get(instance).push(node);
    }
  }
  const isSlow = (nodes) => nodes.some((node) => walks.calls(node)) || walks.loopsAmong(nodes).size > 0;
  return new Set([...nodesOf].flatMap(([instance, nodes]) => (isSlow(nodes) ? [instance] : [])));
}

const isDrawn = (symbol, stride) => createHash('md5').update(symbol).digest().readUInt32LE() % stride === 0;

/** Gives {site, plan} for the sites whose entry can be probed, in one host of `stride`. */
function* timingPlans(image, kind, stride = 1) {
  const [ranges, flow] = [RANGES, FLOW].map((file) => requireCompanion(image, file, 'The census'));
  const planner = new TimingPlanner();
  const slowByHost = new Map();
  const holdsCallOrLoop = (site) => {
    const [host, instance] = [flow.hostAt(site), ranges.instanceOf(site)];
    if (host === null || instance === null) return false;
    if (!slowByHost.has(host)) slowByHost.set(host, slowInstances(host, ranges.rowsAround(instance)));
    return slowByHost.get(host).has(instance);
  };
  for (const name of image.functionNames()) {
    for (const site of image.functionsNamed(name).flatMap((each) => image.sitesOf(each))) {
      if (site.kind !== kind || site.unreachable || site.refused !== null) continue;
      if (!isDrawn(site.host?.symbol ?? name, stride)) continue;
      if (kind === 'outline' || holdsCallOrLoop(site)) yield { site, plan: planner.planOf(site) };
    }
  }
}

/** The number of sites, of those that are timed, and of each reason and each doubt. */
export function timingCensus(image, kind, stride = 1) {
  const census = { sites: 0, timed: 0, exits: 0, untimed: {}, doubts: {} };
  for (const { plan } of timingPlans(image, kind, stride)) {
    census.sites++;
    census.exits += plan.endings.length;
    if (plan.untimed === null) census.timed++;
    else census.untimed[plan.untimed.code] = (census.untimed[plan.untimed.code] ?? 0) + 1;
    for (const { code } of plan.doubts) census.doubts[code] = (census.doubts[code] ?? 0) + 1;
  }
  return census;
}
