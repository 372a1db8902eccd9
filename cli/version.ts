// Relative to dist/cli/, where this file runs.
export const VERSION: string = require('../../package.json').version;
