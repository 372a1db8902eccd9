import type { InstructionSet } from '../arch/instruction-set';
import { instructionSetOf } from '../arch/instruction-sets';
import { HOST_ARCHITECTURE } from '../host/architecture';

/** That of all the code which is traced. On a machine of any other kind, a run is refused before this is asked. */
export const HOST_CODE: InstructionSet = instructionSetOf(HOST_ARCHITECTURE ?? 'x86-64');
