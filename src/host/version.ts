// Relative to dist/src/host/, where this file runs.
export const VERSION: string = require('../../../package.json').version;

/** Raised when btfgen's output changes while VERSION does not, so that what an earlier build made is made again. */
export const GENERATOR_REVISION = 3;
