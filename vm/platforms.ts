// What differs between the machines that the VM can be. The host is always x86-64.

export interface Platform {
  /** Debian's name for it. */
  readonly debian: string;
  /** Before `gcc`, `objdump` and the like. */
  readonly toolPrefix: string;
  readonly triple: string;
  readonly compilerPackages: readonly string[];
  /** The kernel's ARCH. */
  readonly kbuild: string;
  readonly moduleFlags: string;
  readonly qemu: string;
  readonly qemuPackage: string;
  readonly board: string;
  readonly cpu: string;
  readonly kernelArguments: readonly string[];
}

export const PLATFORMS = {
  'x86-64': {
    debian: 'amd64',
    toolPrefix: '',
    triple: 'x86_64-linux-gnu',
    compilerPackages: ['gcc', 'libc6-dev'],
    kbuild: 'x86',
    moduleFlags: '',
    qemu: 'qemu-system-x86_64',
    qemuPackage: 'qemu-system-x86',
    board: 'pc',
    cpu: 'qemu64,+rdrand',
    // A busy host makes the guest's timers look broken.
    kernelArguments: ['console=ttyS0', 'no_timer_check', 'tsc=reliable'],
  },
  arm64: {
    debian: 'arm64',
    toolPrefix: 'aarch64-linux-gnu-',
    triple: 'aarch64-linux-gnu',
    compilerPackages: ['gcc-aarch64-linux-gnu', 'libc6-dev-arm64-cross'],
    kbuild: 'arm64',
    // Or the compiler's own atomics call into libgcc.
    moduleFlags: '-mno-outline-atomics',
    qemu: 'qemu-system-aarch64',
    qemuPackage: 'qemu-system-arm',
    board: 'virt,gic-version=3',
    // It has LSE atomics. It signs no return addresses, which would cost the emulator two calls for each of the guest's.
    cpu: 'neoverse-n1',
    kernelArguments: ['console=ttyAMA0', 'kpti=0'],
  },
} as const satisfies Record<string, Platform>;

export type PlatformName = keyof typeof PLATFORMS;

/** `npm run test:arm64` sets the variable, so that the same tests boot, compile and generate for the other machine. */
export const DEFAULT_PLATFORM: PlatformName = process.env.INLINETRACE_VM_ARCH === 'arm64' ? 'arm64' : 'x86-64';
