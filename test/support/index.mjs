// The general helpers, from one import.

export { buildModule, compileStatic } from '../../dist/vm/compile.js';
export { kernelMetadata } from '../../dist/vm/metadata.js';
export * from './bench.mjs';
export * from './host.mjs';
export * from './packages.mjs';
export * from './platform.mjs';
export * from './vm.mjs';
