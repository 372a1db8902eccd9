// What the catalog hands to selection.

import type { ImageMetadata, Note } from './model';

/** The images that patterns are matched against: a kernel and its modules, or a program and its libraries. */
export interface ImageSet {
  /**
   * What a pattern without `module:` searches, the kernel or the program first. Given a function's name, it may leave
   * out the images that cannot have it.
   */
  searched(name?: string): readonly ImageMetadata[];
  /** What `qualifier:` stands for. Throws, with the reason, when that is nothing. */
  named(qualifier: string): readonly ImageMetadata[];
  /** The other images that have metadata, such as modules that are not loaded. Asked for only to explain a miss. */
  dormant(name?: string): Iterable<ImageMetadata>;
  /** The images whose code can run and that have no usable metadata. */
  uncovered(): readonly string[];
  /** What the user should know about the set. It is asked last. */
  notes(): readonly Note[];
  /** The absolute path of the program or library of that name; null if only its metadata is at hand. */
  fileOf?(image: string): string | null;
}
