// Reads which way a branch goes. A program's calls take no probe, so in `if (p) free(p)` nothing else counts the call.

import { instructionSetOf } from '../../arch/instruction-sets';
import { codeSections, fileOfImage } from '../../catalog/program/images';
import type { Reading } from '../../expr/reading';
import { constant, operation } from '../../expr/term';
import { withElf } from '../../host/elf-source';
import type { ImageMetadata } from '../../sites/model';

const OPCODE_BYTES = 2;

/** It shows as `taken` or `passed`. Null if that cannot be read. */
export function branchReading(image: ImageMetadata, address: bigint): Reading | null {
  const { branches } = instructionSetOf(image.info.architecture);
  const file = fileOfImage(image);
  if (branches === null || file === null) return null;
  const isTaken = withElf(file.access, (elf) => {
    const section = codeSections(elf).find(
      (each) => address >= each.address && address < each.address + BigInt(each.size),
    );
    return (
      section &&
      branches.testOf(elf.readRange(section.name, section.offset + Number(address - section.address), OPCODE_BYTES))
    );
  });
  if (!isTaken) return null;
  return {
    fetch: { kind: 'words', words: [operation('and', { kind: 'flags' }, constant(branches.flags))] },
    type: '',
    show: (bytes) => (isTaken(bytes.readUInt32LE(0)) ? 'taken' : 'passed'),
  };
}
