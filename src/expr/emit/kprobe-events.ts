// Definitions for tracefs's kprobe_events, as Documentation/trace/kprobetrace.rst describes them.

import { tracerRegisterName } from '../../arch/registers';
import { hex } from '../../base/text';
import type { Probe, Site } from '../../sites/model';
import { load, type Term } from '../term';
import { type Argument, type Definition, type Dialect, symbolicPoint } from './dialect';

/** Not a name that a run of our own would use, so no reaper takes these events for leftovers. */
const GROUP = 'inlined';
/** The kernel allows 63 characters; some are kept for a suffix. */
const MAX_EVENT_NAME = 56;

function dereference(address: Term, definition: Definition): string | null {
  const displaced = address.kind === 'operation' && address.operator === 'add' && address.right.kind === 'constant';
  const base = displaced ? address.left : address;
  const offset = displaced && address.right.kind === 'constant' ? BigInt.asIntN(64, address.right.value) : 0n;
  if (base.kind === 'address') {
    const inKernel = base.section === null && definition.site.image.info.kind === 'kernel';
    return inKernel && base.offset + offset >= 0n ? `@_text+${hex(base.offset + offset)}` : null;
  }
  const inner = base.kind === 'load' && base.size !== 8 ? null : spell(base, definition);
  return inner && `${offset < 0n ? '' : '+'}${offset}(${inner})`;
}

/** The syntax has registers, constants and loads, and no arithmetic. */
function spell(term: Term, definition: Definition): string | null {
  const { architecture } = definition.site.image.info;
  if (term.kind === 'register') return `%${tracerRegisterName(architecture, term.register, 'tracefs')}`;
  if (term.kind === 'constant') return `\\${BigInt.asIntN(64, term.value)}`;
  return term.kind === 'load' ? dereference(term.address, definition) : null;
}

export function kprobeEventsDialect(): Dialect {
  const events: { name: string; shape: string; points: Set<string> }[] = [];

  /** Points can share an event only if their arguments agree in name and type, and each only once. */
  function eventFor({ site, label }: Definition, point: string, fetches: readonly string[]): string {
    const shape = [label, ...fetches.map((fetch) => fetch.replace(/=.*:/, ':'))].join(' ');
    let event = events.find((other) => other.shape === shape && !other.points.has(point));
    if (event === undefined) {
      const stem = site.function.name.replace(/\W|^\d/g, '_').slice(0, MAX_EVENT_NAME);
      let name = stem;
      for (let number = 2; events.some((other) => other.name === name); number++) name = `${stem}__${number}`;
      event = { name, shape, points: new Set() };
      events.push(event);
    }
    event.points.add(point);
    return event.name;
  }

  return {
    comment: '#',
    header: [
      'Add them with: cat FILE >> /sys/kernel/tracing/kprobe_events   (one > would remove all other probes)',
      `Each record of an event in the group ${GROUP} is one hit; NAME__2 and so on belong to NAME.`,
    ],

    pointOf(site: Site, probe: Probe) {
      const { kind, name, linkBase } = site.image.info;
      if (kind === 'program') return { obstacle: 'kprobes cannot reach a program (use --emit bpftrace)' };
      // Unlike its host's name, _text is always unique.
      if (kind === 'kernel') return `_text+${hex(probe.address - linkBase)}`;
      const point = symbolicPoint(site, probe);
      return 'obstacle' in point ? point : `${name.replace(/\W/g, '_')}:${point.symbol}+${point.offset}`;
    },

    fetchOf({ name, place, size, look }: Argument, definition: Definition) {
      const term = 'address' in place ? load(place.address, size) : place.low;
      const source = look === 'string' ? dereference(term, definition) : spell(term, definition);
      if (source === null) return null;
      if (look === 'string') return `${name}=${source}:string`;
      // The type sets the width of the last load, and a load narrower than the parameter is zero-extended.
      const width = term.kind === 'load' ? Math.min(term.size, size) : size;
      if (![1, 2, 4, 8].includes(width)) return null;
      return `${name}=${source}:${look === 'hex' ? 'x' : look === 'signed' && width === size ? 's' : 'u'}${width * 8}`;
    },

    define(definition: Definition, point: string, fetches: readonly string[]) {
      return Array.from({ length: definition.probe.weight }, () =>
        [`p:${GROUP}/${eventFor(definition, point, fetches)}`, point, ...fetches].join(' '),
      );
    },
  };
}
