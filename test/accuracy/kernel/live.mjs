// Counts a subsystem's functions with `inlinetrace attach` in the VM, to confirm what the recorded runs predict.

import { guest } from '../../support/index.mjs';
import { moduleMetadata } from '../rules.mjs';
import { buildModules } from './modules.mjs';
import { loadModules, workloadOf } from './runs.mjs';

const UNLIMITED = ['--all', '--max-probes', '100000', '--max-overhead', '100'];

/** By module, the functions of a result that covers every site in the subsystem. */
export async function liveCounts(name, compiler) {
  const modules = buildModules(name, compiler);
  const names = Object.keys(modules);
  const attach = ['inlinetrace', 'attach', '--btf', moduleMetadata(Object.values(modules)), '--json', ...UNLIMITED];
  const command = [...attach, ...names.map((module) => `${module}:*`), '--', ...workloadOf(name)];
  const vm = await guest({ fresh: true, cpus: 1 });
  try {
    await loadModules(vm, name, modules);
    const { functions } = JSON.parse(await vm.check(command, { timeoutSeconds: 1800 }));
    const within = (module) => (each) => ({ ...each, sites: each.sites.filter((site) => site.module === module) });
    return Object.fromEntries(
      names.map((module) => [module, functions.map(within(module)).filter(({ sites }) => sites.length > 0)]),
    );
  } finally {
    await vm.close();
  }
}
