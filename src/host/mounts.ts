// The mount table.

import { tryReadText } from './files';

/** Where file systems of one type are mounted. */
export function mountPoints(type: string): string[] {
  const rows = (tryReadText('/proc/self/mounts') ?? '').split('\n').map((line) => line.split(' '));
  const unescaped = (path: string): string =>
    path.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
  return rows.filter((fields) => fields[2] === type).map((fields) => unescaped(fields[1]));
}
