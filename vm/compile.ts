// Programs and kernel modules to run in the guest, built on the host and cached by their sources.

import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { cached, digest } from './cache';
import { type DebianKernel, kernelHeaders } from './kernels';
import { needPackages } from './packages';
import { DEFAULT_PLATFORM, PLATFORMS, type PlatformName } from './platforms';
import { runTool } from './tools';

export interface CompileOptions {
  readonly compiler?: 'gcc' | 'clang';
  readonly flags?: readonly string[];
  /** For a program. A module is for its kernel's. */
  readonly platform?: PlatformName;
}

/** The program and first arguments that compile for a platform. It installs them. */
export function compilerCommand(compiler: string, platform: PlatformName): [string, ...string[]] {
  const { compilerPackages, toolPrefix, triple } = PLATFORMS[platform];
  const isClang = compiler.startsWith('clang');
  const forCpp = compiler.endsWith('++') ? [toolPrefix === '' ? 'g++' : `g++-${triple}`] : [];
  needPackages([...(isClang ? ['clang'] : []), ...compilerPackages, ...forCpp]);
  return isClang ? [compiler, `--target=${triple}`] : [toolPrefix + compiler];
}

/** The source and the headers beside it. */
function inputsOf(source: string): string[] {
  const headers = readdirSync(dirname(source)).filter((name) => name.endsWith('.h'));
  return [source, ...headers.sort().map((name) => join(dirname(source), name))];
}

function digestOf(source: string, settings: readonly string[]): string {
  return digest(basename(source), ...settings, ...inputsOf(source).map((file) => readFileSync(file)));
}

/** The path of a static executable, named after its C file. */
export function compileStatic(source: string, options: CompileOptions = {}): string {
  const { compiler = 'gcc', flags = [], platform = DEFAULT_PLATFORM } = options;
  const name = basename(source, '.c');
  const directory = cached(`programs/${digestOf(source, [compiler, platform, ...flags])}`, (output) => {
    const [program, ...target] = compilerCommand(compiler, platform);
    runTool(program, [
      ...target,
      '-O2',
      '-g',
      '-Wall',
      '-static',
      '-pthread',
      '-o',
      join(output, name),
      source,
      ...flags,
    ]);
  });
  return join(directory, name);
}

/** The path of a library for LD_PRELOAD. */
export function compileShared(source: string): string {
  const directory = cached(`programs/${digestOf(source, ['shared'])}`, (output) => {
    runTool('gcc', ['-O2', '-Wall', '-shared', '-fPIC', '-o', join(output, 'preload.so'), source]);
  });
  return join(directory, 'preload.so');
}

// Debian's headers record what gcc can do. For clang, these options must go: none changes a structure's layout.
const GCC_ONLY_OPTIONS = [
  'CC_IS_GCC',
  'CC_IMPLICIT_FALLTHROUGH',
  'CC_NO_ARRAY_BOUNDS',
  'CC_NO_STRINGOP_OVERFLOW',
  'CC_HAS_NAMED_AS',
  'USE_X86_SEG_SUPPORT',
  'CC_HAS_ASM_GOTO_OUTPUT',
  'CC_HAS_ASSUME',
  'CC_HAS_ASM_GOTO_TIED_OUTPUT',
  'MITIGATION_SLS',
  'SLS',
  'INIT_STACK_ALL_ZERO',
].map((name) => `CONFIG_${name}`);

const CLANG_SETTINGS = [
  'CC=clang',
  'CONFIG_CC_IS_CLANG=y',
  ...GCC_ONLY_OPTIONS.map((name) => `${name}=`),
  // clang 14 has no flag for return thunks.
  'CONFIG_RETHUNK=',
  'CONFIG_MITIGATION_RETHUNK=',
  // Nor can it list the ftrace calls. objtool would also make them NOPs, on which this kernel shuts ftrace down.
  'CONFIG_FTRACE_MCOUNT_USE_CC=',
  'CONFIG_FTRACE_MCOUNT_USE_RECORDMCOUNT=y',
];

/** Debian's 7.x has more options whose flags clang 14 lacks. The headers still see them, since some change a layout. */
const NEWER_FLAG_OPTIONS = ['STACKPROTECTOR', 'STACKPROTECTOR_STRONG', 'CC_HAS_MIN_FUNCTION_ALIGNMENT', 'UBSAN'].map(
  (name) => `CONFIG_${name}=`,
);

export function clangSettings(directory: string): string[] {
  const header = join(directory, 'for-clang.h');
  writeFileSync(header, GCC_ONLY_OPTIONS.map((name) => `#undef ${name}\n`).join(''));
  return [...CLANG_SETTINGS, `KCPPFLAGS=-include ${header} -Wno-unknown-warning-option`];
}

/** The path of NAME.ko, with DWARF, built from NAME.c against the kernel's headers. */
export function buildModule(kernel: DebianKernel, source: string, options: CompileOptions = {}): string {
  const { compiler = 'gcc', flags = [] } = options;
  const name = basename(source, '.c');
  const newer = compiler === 'clang' && kernel.series === '7.x' ? NEWER_FLAG_OPTIONS : [];
  const key = digestOf(source, [
    kernel.release,
    ...(compiler === 'clang' ? [...CLANG_SETTINGS, ...newer] : []),
    ...flags,
  ]);
  const directory = cached(`modules/${key}`, (output) => {
    needPackages([compiler]);
    for (const file of inputsOf(source)) copyFileSync(file, join(output, basename(file)));
    writeFileSync(
      join(output, 'Kbuild'),
      `obj-m := ${name}.o\nccflags-y := -g ${PLATFORMS[kernel.platform].moduleFlags} ${flags.join(' ')}\n`,
    );
    const settings = compiler === 'clang' ? clangSettings(output) : [];
    const { kbuild, toolPrefix } = PLATFORMS[kernel.platform];
    const target = [`ARCH=${kbuild}`, `CROSS_COMPILE=${toolPrefix}`];
    runTool('make', ['-C', kernelHeaders(kernel), `M=${output}`, ...target, ...settings, ...newer, 'modules']);
  });
  return join(directory, `${name}.ko`);
}
