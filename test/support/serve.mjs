// Running `inlinetrace serve` in a guest, and reading what it exports.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { tracerMetadata } from './attach.mjs';
import { needPackages, quote } from './index.mjs';

/** The samples of a text in Prometheus's format, by their name and labels as written. */
export class Scrape {
  constructor(text) {
    this.text = text;
    const lines = [...text.matchAll(/^([^#\s].*) (\S+)$/gm)];
    this.samples = new Map(lines.map(([, series, value]) => [series, Number(value)]));
    assert.equal(this.samples.size, lines.length, 'a series is there twice');
  }

  matching(name, labels = {}) {
    const has = (series) => Object.entries(labels).every(([label, value]) => series.includes(`${label}="${value}"`));
    return [...this.samples].filter(([series]) => series.split('{')[0] === name && has(series));
  }

  /** Undefined if there is no such series. */
  sum(name, labels) {
    return this.matching(name, labels).reduce((sum, [, value]) => (sum ?? 0) + value, undefined);
  }

  hits(labels) {
    return this.sum('inlinetrace_hits_total', labels);
  }

  /** `seen` holds the last value of every counter, also of those that have been absent since. */
  assertNoneFell(seen) {
    for (const [series, value] of this.samples) {
      if (!/^\w+_(total|bucket|count|sum)\b/.test(series)) continue;
      assert.ok(value >= (seen.get(series) ?? 0), `${series} fell from ${seen.get(series)} to ${value}`);
      seen.set(series, value);
    }
  }
}

/** Every scrape is checked to have no counter below an earlier scrape's. */
export async function startServe(vm, config, { timeoutSeconds = 900 } = {}) {
  needPackages(['curl']);
  const file = `/tmp/serve-${process.pid}.yaml`;
  const write = (contents) => {
    const text = typeof contents === 'string' ? contents : JSON.stringify({ btf: tracerMetadata(vm), ...contents });
    return vm.check(`printf %s ${quote(text)} > ${file}`);
  };
  await write(config);
  const log = `${file}.log`;
  const child = await vm.start(`exec inlinetrace serve ${file} --listen 0 2> ${log}`, { timeoutSeconds });
  const listening = `until grep -o 'http://.*:[0-9]*' ${log}; do kill -0 ${child.pid} || { cat ${log}; exit 1; }; sleep 0.5; done`;
  const url = (await vm.check(listening, { timeoutSeconds: 300 })).trim();
  const seen = new Map();
  let reloads = 0;
  const served = {
    url,
    pid: child.pid,
    log: () => vm.check(['cat', log]),
    async scrape() {
      const scrape = new Scrape(await vm.check(['curl', '-sS', '--fail-with-body', `${url}/metrics`]));
      scrape.assertNoneFell(seen);
      return scrape;
    },
    async until(holds) {
      for (const deadline = Date.now() + 60_000; ; await sleep(500)) {
        const scrape = await served.scrape();
        if (holds(scrape)) return scrape;
        if (Date.now() > deadline) assert.fail(`Never came true: ${holds}\n${await served.log()}\n${scrape.text}`);
      }
    },
    async reload(contents) {
      await write(contents);
      child.kill('HUP');
      reloads++;
      return served.until((scrape) => scrape.sum('inlinetrace_config_reloads_total') === reloads);
    },
    /** For a module that had probes before, whose series therefore say nothing of when they are back. */
    async untilProbed(module) {
      const list = 'cat /sys/kernel/debug/kprobes/list';
      await vm.check(`until ${list} | grep -F ' ${module} ' | grep -qvE 'GONE|DISABLED'; do
        [ $SECONDS -lt 40 ] || { ${list}; cat ${log}; exit 1; }; sleep 0.3; done`);
      // It answers only when it has finished arming them.
      await served.scrape();
    },
    async stop() {
      child.kill('TERM');
      assert.equal((await child.result).status, 0, await served.log());
    },
  };
  return served;
}

/** Steps of calls.c: one fsync under each of `count` task names. */
export function fsyncsUnderNames(prefix, count) {
  return Array.from({ length: count }, (_, index) => [`name=${prefix}${index}`, 'fsync=1']).flat();
}
