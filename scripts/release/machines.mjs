// What the packages are for.

/** Debian 11's and Ubuntu 20.04's. */
export const OLDEST_GLIBC = '2.31';

/** The Node that they carry. It is supported until April 2028. */
export const NODE_LINE = '24';

/** By `process.arch`. */
export const MACHINES = {
  x64: { arch: 'x64', debian: 'amd64', conda: 'linux-64', cpu: 'x86_64', needs: [] },
  arm64: {
    arch: 'arm64',
    debian: 'arm64',
    conda: 'linux-aarch64',
    cpu: 'aarch64',
    emulator: 'qemu-aarch64-static',
    needs: ['libc6-dev-arm64-cross', 'qemu-user-static'],
  },
};
