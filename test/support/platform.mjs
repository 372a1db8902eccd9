// The machine that the VM's tests are for: x86-64, or under `npm run test:arm64` the other.

import { needPackages } from '../../dist/vm/packages.js';
import { DEFAULT_PLATFORM, PLATFORMS } from '../../dist/vm/platforms.js';

export const onArm64 = DEFAULT_PLATFORM === 'arm64';

/** The name of gcc, objdump or the like for a guest's code. It installs them. */
export function guestTool(name, platform = DEFAULT_PLATFORM) {
  const { toolPrefix, compilerPackages } = PLATFORMS[platform];
  needPackages(compilerPackages);
  return toolPrefix + name;
}

/** The symbol of a system call's handler. */
export const handlerOf = (call) => `__${onArm64 ? 'arm64' : 'x64'}_sys_${call}`;

/** Options for a guest whose CPU signs return addresses, as newer arm64 servers do. QEMU's own cipher is the quickest. */
export const SIGNING = onArm64 ? { emulatorArguments: ['-cpu', 'max,pauth-impdef=on,sve=off,sme=off'] } : {};
