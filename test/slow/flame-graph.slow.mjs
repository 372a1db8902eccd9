// The flame graph's script, in a real browser.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { nestedProfile, saved } from '../report/made-run.mjs';
import { needPackages, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';

/** Runs after the graph's own script, and leaves what it saw in an attribute. */
const USER = `
const named = (name) => [...document.querySelectorAll('.box')].filter((box) => box.lastChild.textContent.split(' ')[0] === name);
const share = (box) => Math.round(100 * box.querySelector('rect').getBoundingClientRect().width / (0.99 * innerWidth));
const click = (element) => element.dispatchEvent(new MouseEvent('click'));
addEventListener('load', () => {
  const seen = [share(named('hash')[0])];
  click(named('hash')[0]);
  seen.push(share(named('hash')[0]), share(named('put')[0]));
  dispatchEvent(new KeyboardEvent('keydown', { key: 'Escape' }));
  seen.push(share(named('hash')[0]));
  window.prompt = () => 'lookup';
  click(document.getElementById('search'));
  seen.push(document.getElementById('search').textContent);
  document.documentElement.setAttribute('data-seen', seen.join('|'));
});`;

test('a click zooms, Escape goes back, and a search adds up what it marks', () => {
  needPackages(['chromium']);
  const folder = temporaryDirectory('flame');
  const { stdout } = runInlinetrace(['report', saved(nestedProfile()), '-f', 'svg']);
  writeFileSync(join(folder, 'graph.svg'), stdout.replace(/<\/svg>\n$/, `<script><![CDATA[${USER}]]></script></svg>`));
  const flags = ['--headless', '--no-sandbox', '--disable-background-networking', `--user-data-dir=${folder}/profile`];
  const page = runTool('chromium', [...flags, '--dump-dom', `file://${folder}/graph.svg`]);
  // Of 4,450 hits, hash has 1,800, and lookup, into which it is inlined, 900.
  assert.equal(/data-seen="(.*?)"/.exec(page)?.[1], '40|100|0|40|lookup: 60.67% of all');
});
