// The Itanium C++ ABI makes up to three functions of one destructor: the deleting one (D0) calls the complete-object
// one (D1), which may call the base-object one (D2). A constructor's C1 may likewise call its C2. They all have the
// source's name and line, and the source made only one call.

import type { CodeImage } from '../image/code-image';
import { type Origin, type Scope, SPLIT_TAIL } from './scope';

const VARIANT = 'abi-variant';
const STRUCTOR = /::~[^:]*$|(?:^|::)([^:]+)::\1$/;
const DELETING_DESTRUCTOR = /D0Ev(\.|$)/;

function isSameSource(left: Origin, right: Origin): boolean {
  return left.name === right.name && left.line === right.line && left.file === right.file;
}

/** A function's own tail, inlined back into it. */
export function isOwnTail({ leftOut, origin, parent }: Scope): boolean {
  return leftOut === SPLIT_TAIL && parent?.origin.functionIndex === origin.functionIndex;
}

/** Whether an instance stands for no call in the source, but is more of its parent. */
export function continuesParent(scope: Scope): boolean {
  return scope.parent !== null && (scope.leftOut === VARIANT || isOwnTail(scope));
}

/** Leaves out all but one scope of each such chain of calls. `body` has been planned. */
export function leaveOutVariants(body: readonly Scope[], image: CodeImage): void {
  const [root] = body;
  const isDeleting = DELETING_DESTRUCTOR.test(image.functionAt(root.entry)?.name ?? '');
  let inlinesItsCallee = false;
  for (const scope of body) {
    const { parent, origin } = scope;
    if (parent === null || !isSameSource(origin, parent.origin) || !STRUCTOR.test(origin.name)) continue;
    // A variant calls the next before it does anything else, which a recursion or another instance of a template
    // (the destructor of a vector's vectors) does not.
    const isDelegated =
      parent === root && isDeleting
        ? true
        : scope.entry === parent.entry && origin.functionIndex === parent.origin.functionIndex;
    if (!isDelegated) continue;
    scope.leftOut ??= VARIANT;
    inlinesItsCallee ||= parent === root;
  }
  if (isDeleting && !inlinesItsCallee) root.leftOut ??= VARIANT;
}
