// The names that btfgen, which builds the carrier module, and inlinetrace, which reads it, must agree on.

export const CARRIER_MODULE = 'inlinetrace_vmlinux';
/** Linux 7.4's own carrier. vmlinux pins its contents by hash, so nothing of ours may take this name. */
export const UPSTREAM_CARRIER_MODULE = 'btf_vmlinux_inline';
/** Below the root of sysfs; a module cannot add files to kernel/btf. */
export const CARRIER_SYSFS_FOLDER = 'kernel/inlinetrace';

/** The ELF section of the carrier that holds `vmlinux.sites`, say. */
export function carrierSection(file: string): string {
  return `.inlinetrace.${file}`;
}
