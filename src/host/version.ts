// Relative to dist/src/host/, where this file runs.
export const VERSION: string = require('../../../package.json').version;
