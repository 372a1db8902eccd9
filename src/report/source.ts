// Source code, for the outputs that show it.

export interface SourceFile {
  readonly path: string;
  readonly lines: readonly string[];
}

/** Finds a source file by the name that the metadata gives it; null when it is not on this machine. */
export type SourceFinder = (file: string) => SourceFile | null;

const TAB_STOP = 4;

export function expandTabs(text: string): string {
  return text.split('\t').reduce((line, part) => line + ' '.repeat(TAB_STOP - (line.length % TAB_STOP)) + part);
}
