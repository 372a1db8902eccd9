// Uprobes on two functions of our own addon. They prove that a probe which is attached as the real ones are fires and
// reaches its slot, before any count is believed, and they measure what a hit costs on this machine.

import { InlinetraceError } from '../../base/error';
import { codeMappings, pathToMapped } from '../../host/mappings';
import { closeInBackground } from '../reaper';
import type { Slots } from '../slots';
import { type CanaryForm, uprobeAddon } from './addon';
import type { Linked, Linker } from './linker';

const FORMS: readonly CanaryForm[] = ['emulated', 'stepped'];
const BURSTS = 4;
const CALLS_PER_BURST = 10;

function silent(): InlinetraceError {
  return new InlinetraceError(
    'kernel',
    'A test uprobe did not fire, so no count could be trusted. Check that /proc is mounted, and that ' +
      'inlinetrace is not installed on a noexec or DAX file system or run under an emulator.',
  );
}

/** Returns the nanoseconds that a hit of each form costs. */
export async function runCanary(linker: Linker, slots: Slots): Promise<Record<CanaryForm, number>> {
  const addresses = FORMS.map((form) => uprobeAddon().canaryAddress(form));
  const mapping = codeMappings('self')?.find(({ start, end }) => start <= addresses[0] && addresses[0] < end);
  const path = mapping === undefined ? null : pathToMapped(mapping);
  if (mapping === undefined || path === null) throw silent();
  const slot = slots.allocate();
  const spots = addresses.map((address) => ({ slot, offset: Number(address - mapping.start + mapping.offset) }));
  const linked: Linked = { links: [], refused: new Map() };
  try {
    await linker.link(path, spots, process.pid, linked);
    const [emulated, stepped] = FORMS.map((form, index) => {
      linker.direct(linked.links.filter((link) => link.spots.includes(spots[index])));
      const before = slots.seen(slot);
      const bursts = Array.from({ length: BURSTS }, () => uprobeAddon().timeCanary(form, CALLS_PER_BURST));
      if (slots.seen(slot) - before !== BURSTS * CALLS_PER_BURST) throw silent();
      // The quickest, since an interruption only ever adds time.
      return Math.min(...bursts) / CALLS_PER_BURST;
    });
    return { emulated, stepped };
  } finally {
    linker.mute(spots);
    closeInBackground(linked.links.map(({ descriptor }) => descriptor));
  }
}
