// Builds everything, then runs one of the project's scripts with the remaining arguments.

import { spawnSync } from 'node:child_process';
import { main, setUp } from './setup.mjs';

await main(async () => {
  await setUp();
  // Ctrl-C reaches the script too, and it decides what that means.
  process.on('SIGINT', () => {});
  process.exitCode = spawnSync(process.execPath, process.argv.slice(2), { stdio: 'inherit' }).status ?? 1;
});
