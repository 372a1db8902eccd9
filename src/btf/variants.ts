// The members under which a Rust enum with fields, which BTF has no kind for, is a struct.

/** An anonymous union, with a struct for each variant. */
export const VARIANTS_MEMBER = '__variants';
/** An anonymous enum that names them. Any other value stands for the one that it does not name. Absent for a lone variant. */
export const TAG_MEMBER = '__tag';
