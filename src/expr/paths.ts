// `path(file)`: where the walk starts, and where this kernel keeps what it follows.

import { reach, recordNameOf, structNamed } from './access';
import type { TypeScope } from './c-types';
import { describe, Misfit, type Operand, scalarOf } from './operand';
import { constant, plus } from './term';
import type { SourceSpan } from './tokens';

export function pathOf(types: TypeScope, { start, end }: SourceSpan, operand: Operand): Operand {
  const record = recordNameOf(operand);
  if (record !== 'struct file' && record !== 'struct path') {
    throw new Misfit(operand, `path() needs a struct file or a struct path, and this is ${describe(operand)}.`);
  }
  const offsetOf = (struct: string, ...names: string[]): number => {
    const type = structNamed(types, struct, { start, end });
    const member = reach({ kind: 'object', type, place: { address: constant(0) }, start, end }, ...names);
    const address = member.kind === 'object' && 'address' in member.place ? member.place.address : null;
    if (address?.kind === 'constant') return Number(address.value);
    throw new Misfit(member, `${names.join('.')} has no fixed place in struct ${struct}.`);
  };
  const path = record === 'struct file' ? reach(operand, 'f_path') : operand;
  const walk = {
    dentry: scalarOf(reach(path, 'dentry')).term,
    mount: plus(scalarOf(reach(path, 'mnt')).term, -offsetOf('mount', 'mnt')),
    offsets: {
      name: offsetOf('dentry', 'd_name', 'name'),
      parent: offsetOf('dentry', 'd_parent'),
      mountRoot: offsetOf('mount', 'mnt', 'mnt_root'),
      mountParent: offsetOf('mount', 'mnt_parent'),
      mountPoint: offsetOf('mount', 'mnt_mountpoint'),
      mountNamespace: offsetOf('mount', 'mnt_ns'),
    },
  };
  return { kind: 'path', walk, start, end };
}
