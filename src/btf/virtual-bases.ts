// The name under which a C++ virtual base, which BTF has no kind for, is a member of the class that derives from it.

/** `slot`: how many bytes before the address in the object's vtable pointer the base's offset is stored. */
export function virtualBaseName(slot: number): string {
  return `__vbase_${slot}`;
}

/** Null for the name of any other member. */
export function virtualBaseSlot(name: string): number | null {
  const digits = /^__vbase_(\d{1,9})$/.exec(name)?.[1];
  return digits === undefined ? null : Number(digits);
}
