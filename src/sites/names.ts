// How the names of symbols and modules relate to those that users write.

import { compileGlob } from '../base/glob';

// What GCC and LLVM append to the symbol of a clone or of a split-off part.
const CLONE_SUFFIX = /\.(?:isra|constprop|part|cold|llvm|lto_priv|localalias|clone|specialized|__uniq|\d+)(?:\..*)?$/;

/** `f` for `f.isra.0`, `f.constprop.0.cold` and `f.llvm.123`. */
export function sourceNameOf(symbol: string): string {
  return symbol.replace(CLONE_SUFFIX, '');
}

/** Whether the address that follows this symbol in a kernel's stack is that of an interrupted instruction, not a return address. */
export function isInterruptEntry(symbol: string): boolean {
  return /^(?:asm_(?:exc_|sysvec_|\w+_interrupt$)|end_repeat_nmi$|el[01][ht]_64_(?:irq|fiq|sync|error)$)/.test(symbol);
}

/** Matches the names of modules, in which the kernel takes `-` and `_` for the same. */
export function qualifierMatcher(qualifier: string): (image: string) => boolean {
  const expression = compileGlob(qualifier.replace(/(\[[^\]]+\])|-/g, (_, range) => range ?? '_'));
  return (image) => expression.test(image.replaceAll('-', '_'));
}
