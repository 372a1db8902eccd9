// Relative to dist/cli/shared/, where this file runs.
export const VERSION: string = require('../../../package.json').version;
