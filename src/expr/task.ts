// `curtask`, `uid` and `cgroup` of the task that made the hit.

import { reach, structNamed } from './access';
import { integerType, pointerTo, type TypeScope } from './c-types';
import { Misfit, type Operand, scalarOf, valueAt } from './operand';
import type { SourceSpan } from './tokens';

export const OWNER_NAMES: readonly string[] = ['uid', 'cgroup', 'curtask'];

export function ownerOperand(types: TypeScope, inProgram: boolean, name: string, span: SourceSpan): Operand {
  if (name === 'uid') return valueAt(span, integerType(4, false), { kind: 'task', value: 'uid' });
  if (inProgram) throw new Misfit(span, `${name} is read from the kernel's memory, which a program's probe cannot do.`);
  const task = valueAt(span, pointerTo(structNamed(types, 'task_struct', span)), { kind: 'task', value: 'pointer' });
  if (name === 'curtask') return task;
  // A kernel without cgroups lacks the BPF helper for this, and would refuse the whole interpreter.
  const { type, term } = scalarOf(reach(task, 'cgroups', 'dfl_cgrp', 'kn', 'id'));
  return valueAt(span, type, term);
}
