// The machine's CPUs, and the kernel's way of writing a list of them (`0,2-5`).

import { readBytes } from './files';

/** The largest NR_CPUS that any architecture allows. */
const MAX_CPUS = 8192;

/** In ascending order; null if the text is not such a list. */
export function parseCpuList(text: string): number[] | null {
  const cpus = new Set<number>();
  for (const part of text.trim().split(',')) {
    const range = /^(\d+)(?:-(\d+))?$/.exec(part);
    if (range === null) return null;
    const first = Number(range[1]);
    const last = Number(range[2] ?? range[1]);
    if (first > last || last >= MAX_CPUS) return null;
    for (let cpu = first; cpu <= last; cpu++) cpus.add(cpu);
  }
  return [...cpus].sort((left, right) => left - right);
}

/** `cpus` must ascend. */
export function formatCpuList(cpus: readonly number[]): string {
  const parts: string[] = [];
  for (let first = 0, last = 0; first < cpus.length; first = ++last) {
    while (cpus[last + 1] === cpus[last] + 1) last++;
    parts.push(first === last ? `${cpus[first]}` : `${cpus[first]}-${cpus[last]}`);
  }
  return parts.join(',');
}

function readCpuList(name: string): number[] {
  return parseCpuList(readBytes(`/sys/devices/system/cpu/${name}`).toString('latin1')) ?? [0];
}

export function onlineCpus(): number[] {
  return readCpuList('online');
}

/** One more than the highest number that a CPU can ever have in this boot. */
export function cpuNumberLimit(): number {
  return Math.max(...readCpuList('possible')) + 1;
}
