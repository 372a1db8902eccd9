// The share of vmlinux's sites that can be timed, and the reasons for the rest. It draws one host in STRIDE, since
// the flow of all of them takes several GiB.

import { kernel, kernelMetadata } from '../support/index.mjs';
import { openRanges } from '../support/ranges.mjs';
import { timingCensus } from '../support/timing-census.mjs';

const { image } = openRanges(kernelMetadata(kernel('6.12')), 'vmlinux');
for (const [kind, title] of Object.entries({
  inline: 'inline sites with a call or a loop',
  outline: 'out-of-line sites',
})) {
  const { sites, timed, exits, untimed, doubts } = timingCensus(image, kind, Number(process.env.STRIDE ?? 5));
  const line = (name, count) => console.log(`  ${((100 * count) / sites).toFixed(1).padStart(5)}%  ${name} (${count})`);
  console.log(
    `${sites} ${title} whose entry can be probed; ${(exits / timed).toFixed(2)} exits for each that is timed`,
  );
  line('timed', timed);
  for (const [code, count] of Object.entries(doubts)) line(`timed, with the caveat ${code}`, count);
  for (const [code, count] of Object.entries(untimed).sort((left, right) => right[1] - left[1])) line(code, count);
}
