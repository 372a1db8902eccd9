// Attaches a seeded random sample of a real kernel's sites, and compares the refusals with what `list` predicts.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { openCatalog } from '../../dist/src/catalog/catalog.js';
import { fixture, guest, kernel, kernelMetadata } from './index.mjs';

const HOST_REFUSALS = ['notrace', 'blacklist'];

/** Draws sites that can run, each as likely as any other, until there are `count` for which `list` predicts no refusal. */
async function drawSites(metadata, count, seed) {
  const [image] = (await openCatalog({ btf: metadata })).named('vmlinux');
  const functions = [...image.functionNames()].sort().flatMap((name) => image.functionsNamed(name));
  const slots = functions.flatMap((each) => Array.from({ length: image.countSites(each) }, (_, at) => [each, at]));
  const draws = fc.sample(fc.noBias(fc.nat(slots.length - 1)), { seed, numRuns: 2 * count });
  const sample = [];
  let eligible = 0;
  for (const draw of new Set(draws)) {
    const [sourceFunction, at] = slots[draw];
    const site = image.sitesOf(sourceFunction)[at];
    if (site.unreachable) continue;
    sample.push({ name: sourceFunction.name, key: site.key });
    if (site.refused === null && ++eligible === count) break;
  }
  assert.equal(eligible, count);
  return sample;
}

/**
 * Returns a line of figures. `lost` is the share of sites in hosts that take kprobes which may go unattached, predicted or
 * not. The guest is a fresh one, since refused probes leave warnings in its log.
 */
export async function checkRandomSites(series, count, seed, { lost = 0.01, unforeseen = 0.02, inVain = 0.02 } = {}) {
  const metadata = kernelMetadata(kernel(series));
  const sample = await drawSites(metadata, count, seed);
  const vm = await guest({ kernel: series, fresh: true });
  let outcomes;
  try {
    const file = join(vm.scratch, 'sample.json');
    writeFileSync(file, JSON.stringify(sample));
    const command = [process.execPath, fixture('accuracy/attach-sample.mjs'), metadata, file];
    outcomes = JSON.parse(await vm.check(command, { timeoutSeconds: 120 + count / 5 }));
  } finally {
    await vm.close();
  }
  const unattached = outcomes.filter(({ predicted }) => !HOST_REFUSALS.includes(predicted));
  const refused = outcomes.filter((outcome) => outcome.refused);
  const surprises = refused.filter(({ predicted }) => predicted === null);
  const falseAlarms = outcomes.filter((outcome) => outcome.predicted !== null && !outcome.refused);
  const predicted = unattached.filter((outcome) => outcome.predicted !== null);
  const attached = count - (unattached.length - predicted.length);
  assert.ok(attached >= count * (1 - unforeseen), JSON.stringify(unattached));
  assert.ok(unattached.length <= count * lost, JSON.stringify(unattached));
  assert.ok(refused.length > count * 0.03, 'the sample holds refusals');
  assert.ok(surprises.length <= refused.length * unforeseen, JSON.stringify(surprises));
  // The kernel takes some instructions that are not safe, so refusing those is no mistaken prediction.
  const mistaken = falseAlarms.filter((outcome) => outcome.predicted !== 'instruction');
  assert.ok(mistaken.length <= refused.length * inVain, JSON.stringify(mistaken));
  return (
    `${series}: ${attached} of ${count} attached; ${refused.length - surprises.length} of ` +
    `${refused.length} refusals predicted, ${predicted.length} in hosts that take kprobes; ` +
    `${falseAlarms.length} predicted in vain`
  );
}
