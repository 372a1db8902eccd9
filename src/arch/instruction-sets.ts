import { ARM64 } from './arm64/instruction-set';
import type { InstructionSet } from './instruction-set';
import { X86 } from './x86/instruction-set';

export function instructionSetOf(architecture: 'x86-64' | 'arm64'): InstructionSet {
  return architecture === 'arm64' ? ARM64 : X86;
}
