// Real servers on loopback, each for the length of one test.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { runTool, temporaryDirectory } from './host.mjs';
import { needPackages } from './packages.mjs';

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function start(context, [program, ...args], isReady) {
  const child = spawn(program, args, {
    stdio: ['ignore', 'ignore', 'pipe'],
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  let errors = '';
  child.stderr.on('data', (chunk) => (errors += chunk));
  context.after(() => child.kill(program === 'nginx' ? 'SIGTERM' : 'SIGKILL'));
  for (const deadline = Date.now() + 60_000; !(await isReady().catch(() => false)); await sleep(25)) {
    if (child.exitCode !== null || Date.now() > deadline) throw new Error(`${program} did not start:\n${errors}`);
  }
}

/** The URL of elfutils' server, once it has indexed the folder. It has no flag for the address that it listens on. */
export async function debuginfod(context, folder) {
  needPackages(['debuginfod']);
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  await start(
    context,
    ['debuginfod', '-p', port, '-d', ':memory:', '-t', 0, '-g', 0, '-c', 1, '-F', folder],
    async () => {
      const metrics = await (await fetch(`${url}/metrics`)).text();
      const idle = [
        /^thread_work_total\{role="traverse"\} 1/m,
        /^thread_work_pending\{role="scan"\} 0/m,
        /^thread_busy\{role="scan"\} 0/m,
      ];
      return idle.every((sign) => sign.test(metrics));
    },
  );
  return url;
}

/** nginx with one server for each of `servers`, the body of its block. Gives their ports, and the paths asked for so far. */
export async function nginx(context, ...servers) {
  needPackages(['nginx-light']);
  const home = temporaryDirectory('nginx');
  const ports = [];
  while (ports.length < servers.length) ports.push(await freePort());
  const blocks = servers.map(
    (body, index) =>
      `server { listen 127.0.0.1:${ports[index]}${body.includes('ssl_certificate') ? ' ssl' : ''}; ${body} }`,
  );
  const scratch = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${home}/${kind};`,
  );
  writeFileSync(
    join(home, 'nginx.conf'),
    `daemon off; master_process off; pid ${home}/pid; events {}
     http { log_format paths $uri; access_log ${home}/log paths; ${scratch.join(' ')} ${blocks.join('\n')} }`,
  );
  await start(context, ['nginx', '-e', 'stderr', '-c', join(home, 'nginx.conf')], async () =>
    readFileSync(join(home, 'pid')),
  );
  return { ports, asked: () => readFileSync(join(home, 'log'), 'utf8').split('\n').filter(Boolean) };
}

/** A self-signed certificate for 127.0.0.1: its file, and nginx's directives for it. */
export function certificate() {
  needPackages(['openssl']);
  const home = temporaryDirectory('certificate');
  const [key, pem] = [join(home, 'key'), join(home, 'pem')];
  const request =
    'req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
  runTool('openssl', [...request.split(' '), '-keyout', key, '-out', pem]);
  return { pem, directives: `ssl_certificate ${pem}; ssl_certificate_key ${key};` };
}
