// The compilers that the benchmark builds with.

import { compilerCommand } from '../../dist/vm/compile.js';
import { newerCompiler } from '../../dist/vm/newer-programs.js';

/** Without a `suite`, it is the machine's own. */
export const COMPILERS = {
  gcc: { family: 'gcc' },
  'gcc-arm64': { family: 'gcc', platform: 'arm64' },
  'gcc-14': { family: 'gcc', suite: 'trixie' },
  'gcc-16': { family: 'gcc', suite: 'sid' },
  clang: { family: 'clang' },
  'clang-arm64': { family: 'clang', platform: 'arm64' },
  'clang-23': { family: 'clang', suite: 'sid' },
  'clang-23-thinlto': { family: 'clang', suite: 'sid', isThinLto: true },
};

/** `{name, family, isThinLto, platform, command}`, where `command` is the words that start it. */
export function compilerNamed(name) {
  const { family, suite, isThinLto = false, platform = 'x86-64' } = COMPILERS[name];
  const command =
    suite === undefined ? compilerCommand(family, platform) : newerCompiler(family, name.split('-')[1], suite);
  return { name, family, isThinLto, platform, command };
}
