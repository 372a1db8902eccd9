// The planner's flow graph of a function in a file.

import assert from 'node:assert/strict';
import { openImage } from '../../dist/btfgen/image/open-image.js';
import { BodyFlow } from '../../dist/btfgen/plan/body-flow.js';
import { Scanner } from '../../dist/btfgen/scan/scanner.js';

/** Gives `use` the image and `flowOf`, which builds the flow of a function with its cold part. */
export function withFlow(path, use) {
  const opened = openImage(path, { shared: false });
  try {
    const { image, layouts } = new Scanner(opened.data);
    const flow = new BodyFlow(image, layouts);
    use(image, (name) => {
      const parts = image.functions.filter((each) => each.name === name || each.name === `${name}.cold`);
      const bounds = parts.flatMap(({ start, size }) => [start, start + size]);
      assert.ok(flow.build(bounds, image.symbolOffset(name)));
      return flow;
    });
  } finally {
    opened.close();
  }
}
