// The flame graph, read by an XML parser that we did not write. test/slow/flame-graph.slow.mjs opens it in a browser.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { printable } from '../../dist/src/base/text.js';
import { fixture, needPackages, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';
import { HOSTILE_NAMES, hostileProfile, makeProfile, nestedProfile, saved, sourceFunction } from './made-run.mjs';

const READER = `
import json, sys, xml.etree.ElementTree as tree
root = tree.parse(sys.argv[1]).getroot()
boxes = [{**box.attrib, 'title': box[0].text, 'name': box[2].text} for box in root.iter() if box.get('class') == 'box']
print(json.dumps({'boxes': boxes, 'tags': [each.tag.split('}')[1] for each in root.iter()], 'text': ' '.join(root.itertext())}))`;

function drawn(result) {
  needPackages(['python3']);
  const path = join(temporaryDirectory('flame'), 'graph.svg');
  assert.deepEqual(runInlinetrace(['report', result, '-f', 'svg', '-o', path]), { stdout: '', stderr: '', status: 0 });
  return JSON.parse(runTool('python3', ['-c', READER, path]));
}

/** The folded stacks that the picture shows, by the places and widths of its boxes alone. */
function stacksShown(boxes, total) {
  const spans = boxes.map(({ name, x, y, width }) => {
    const [start, size] = [x, width].map((percent) => Math.round((Number.parseFloat(percent) * total) / 100));
    return { name, y: Number(y), start, end: start + size };
  });
  const stacks = {};
  for (let hit = 0; hit < total; hit++) {
    const column = spans.filter(({ start, end }) => start <= hit && hit < end).sort((left, right) => right.y - left.y);
    const stack = column
      .slice(1)
      .map(({ name }) => name)
      .join(';');
    stacks[stack] = (stacks[stack] ?? 0) + 1;
  }
  return stacks;
}

test('its boxes show the folded stacks, and its text the doubts', () => {
  for (const result of [saved(nestedProfile()), fixture('report/schema-1-linux-6.12.json')]) {
    const lines = runInlinetrace(['report', result, '-f', 'folded']).stdout.trimEnd().split('\n');
    const folded = lines.map((line) => /^(.*) (\d+)$/.exec(line)).map(([, stack, hits]) => [stack, Number(hits)]);
    const { boxes, text } = drawn(result);
    assert.deepEqual(
      stacksShown(
        boxes,
        folded.reduce((sum, [, hits]) => sum + hits, 0),
      ),
      Object.fromEntries(folded),
    );
    assert.match(text, /sites? attached, \d+ refused/);
  }
});

test('names stay text', () => {
  const markup = '</text><script>alert(1)</script>]]>&amp;\uffff';
  for (const [profile, names] of [
    [hostileProfile(), HOSTILE_NAMES.map(printable)],
    [
      makeProfile([[sourceFunction(markup), [], { hits: 1 }]], { kernel: markup }),
      [markup.replace('\uffff', '\ufffd')],
    ],
  ]) {
    const { boxes, tags } = drawn(saved(profile));
    for (const name of names)
      assert.ok(
        boxes.some((box) => box.name.replace(/ \[approximate\]$/, '') === name),
        name,
      );
    assert.equal(tags.filter((tag) => tag === 'script').length, 1);
  }
});

test('it says when there is nothing to draw, and what is too narrow', () => {
  const withHits = (...counts) =>
    saved(makeProfile(counts.map((hits, index) => [sourceFunction(`f${index}`), [], { hits }])));
  assert.match(drawn(withHits(0)).text, /There is nothing to draw/);
  const { boxes, text } = drawn(withHits(1_000_000, 1, 2));
  assert.deepEqual(
    boxes.map(({ name }) => name),
    ['all', 'f0'],
  );
  assert.match(text, /2 boxes below 0\.01% are not drawn/);
});
