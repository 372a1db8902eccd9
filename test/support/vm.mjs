// The VM, for tests and benchmarks. vm/guest.ts documents what a guest can do, and vm/machine.ts the boot options.

import { boot } from '../../dist/vm/guest.js';
import { DEFAULT_SERIES } from '../../dist/vm/kernels.js';
import { borrow } from '../../dist/vm/pool.js';
import { onArm64 } from './platform.mjs';

export { DEFAULT_SERIES, debianKernel as kernel, kernelHeaders, ownKernel } from '../../dist/vm/kernels.js';

/** Those on which a test is repeated, unless one kernel is asked for. What depends on the release is the same on arm64. */
export const ALL_SERIES = onArm64 || process.env.INLINETRACE_VM_KERNEL ? [DEFAULT_SERIES] : [DEFAULT_SERIES, '6.1'];

const shared = new Map();

/**
 * A booted guest. Callers with the same options share one, under `npm test` even across files, so leave it as you
 * found it; `close()` only gives it back. With `fresh: true` the boot is the caller's own, and `close()` ends it.
 */
export function guest({ fresh = false, kernel = DEFAULT_SERIES, ...rest } = {}) {
  const options = { kernel, ...rest };
  if (fresh) return boot(options);
  const key = JSON.stringify(options);
  const known = shared.get(key) ?? Promise.resolve(null);
  const pool = process.env.INLINETRACE_VM_POOL;
  const usable = known.then((vm) => (vm?.usable ? vm : pool ? borrow(pool, options) : boot(options)));
  shared.set(key, usable);
  return usable;
}
