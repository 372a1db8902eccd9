// Which functions the kernel lets a kprobe into at all (kernel/kprobes.c and kernel/trace/trace_kprobe.c).

import { instructionSetOf } from '../../src/arch/instruction-sets';
import { indexAtOrBelow } from '../../src/base/search';
import type { RefusalCode } from '../../src/sites/notes';
import type { CodeImage, CodeSymbol } from '../image/code-image';
import { findSpan, readTable, type TableSpan } from './kernel-tables';

/** The kernel holds this message exactly when it was configured to refuse such probes. */
const NOTRACE_WARNING = 'Could not probe notrace function';

function refusesNotrace(image: CodeImage): boolean {
  // A module cannot tell, and distributions leave CONFIG_KPROBE_EVENTS_ON_NOTRACE off.
  if (image.kind !== 'kernel') return true;
  const section = image.sections.find((candidate) => candidate.name === '.rodata');
  const bytes = section === undefined ? null : image.read(section.start, section.size);
  return bytes !== null && Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).includes(NOTRACE_WARNING);
}

export class KernelHosts {
  private readonly forbiddenText: TableSpan[];
  private readonly blacklist: ReadonlySet<number>;
  /** In order. Empty when the kernel does not ask for one. */
  private readonly ftraceCalls: Int32Array;
  private readonly byName = new Map<string, CodeSymbol | null>();

  constructor(private readonly image: CodeImage) {
    const { blacklistedText, ftraceEntryBias } = instructionSetOf(image.architecture);
    this.forbiddenText = ['kprobes', 'noinstr', 'entry', ...blacklistedText]
      .map((name) => findSpan(image, `.${name}.text`, `__${name}_text_start`, `__${name}_text_end`))
      .filter((span) => span !== null);
    const listed = readTable(image, '_kprobe_blacklist', '__start_kprobe_blacklist', '__stop_kprobe_blacklist');
    this.blacklist = new Set(listed.pointers());
    const [calls] = ['__mcount_loc', '__patchable_function_entries']
      .map((section) => readTable(image, section, '__start_mcount_loc', '__stop_mcount_loc'))
      .filter(({ bytes }) => bytes.length > 0);
    const entries = calls !== undefined && refusesNotrace(image) ? calls.pointers() : new Int32Array(0);
    this.ftraceCalls = entries.map((entry) => entry + ftraceEntryBias).sort();
  }

  /** The blacklist comes first, since breakpoints may stand in for notrace and never for it. */
  refusalOf(host: CodeSymbol): RefusalCode | null {
    // For `f.cold` or `f.isra.0`, the kernel also asks about the first symbol named `f`.
    const dot = host.name.indexOf('.');
    const stem = dot > 0 ? this.firstNamed(host.name.slice(0, dot)) : null;
    if (this.isBlacklisted(host) || (stem !== null && this.isBlacklisted(stem))) return 'blacklist';
    if (this.ftraceCalls.length === 0 || this.hasFtraceCall(host)) return null;
    return stem !== null && this.hasFtraceCall(stem) ? null : 'notrace';
  }

  private firstNamed(name: string): CodeSymbol | null {
    if (!this.byName.has(name)) this.byName.set(name, this.image.functionNamed(name));
    return this.byName.get(name) ?? null;
  }

  private isBlacklisted({ start }: CodeSymbol): boolean {
    return this.blacklist.has(start) || this.forbiddenText.some((span) => start >= span.start && start < span.end);
  }

  private hasFtraceCall({ start, size }: CodeSymbol): boolean {
    const { ftraceCalls } = this;
    const last = indexAtOrBelow(ftraceCalls, start + size - 1);
    return last >= 0 && ftraceCalls[last] >= start;
  }
}
