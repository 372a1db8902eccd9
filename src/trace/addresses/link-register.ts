// A function that has made no frame has its caller only in the link register, and a walk of frame pointers skips that
// caller. Once it has made one, the register repeats the walk's next address, or points back into the function itself.

import { HOST_CODE } from '../host-code';
import type { ResolvedCode } from './resolved';

/** `linked` is the code before the address in the link register. */
export function isCallerOf(code: ResolvedCode, linked: ResolvedCode): boolean {
  return (
    code.symbol !== null && linked.symbol !== null && (linked.symbol !== code.symbol || linked.module !== code.module)
  );
}

/** The addresses as `kernel_stack` in bpf/user-stack.h gives them, less the link register's unless it is a caller's. */
export function kernelWalkOf(
  addresses: readonly bigint[],
  resolve: (address: bigint) => ResolvedCode,
): readonly bigint[] {
  if (!HOST_CODE.hasLinkRegister || addresses.length < 2) return addresses;
  const [place, link, ...walked] = addresses;
  return link !== walked[0] && isCallerOf(resolve(place), resolve(link - 1n)) ? addresses : [place, ...walked];
}
