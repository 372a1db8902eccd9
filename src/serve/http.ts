// The exporter's two URLs. A request says at most how long to sample, and never what to probe.

import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { errnoOf, InlinetraceError, messageOf } from '../base/error';
import type { ListenAddress } from './config';
import { METRICS_CONTENT_TYPE } from './metrics';

const PROFILE_PATH = '/debug/pprof/profile';
/** As Go's handler, which the pullers were written for. */
const DEFAULT_PROFILE_SECONDS = 30;
const LONGEST_PROFILE_SECONDS = 300;
/** A continuous profiler may ask for the next before the last has arrived. */
const PROFILES_AT_ONCE = 2;
/** Clients must not use up the descriptors that probes need. */
const MOST_CONNECTIONS = 128;

export interface Endpoints {
  metrics(): Promise<string>;
  /** Null if profiles are turned off. */
  profile(seconds: number, signal: AbortSignal): Promise<Buffer> | null;
}

type Answer = readonly [status: number, body: string | Buffer, type?: string];

class Responder {
  private profilesUnderWay = 0;

  constructor(private readonly endpoints: Endpoints) {}

  async answer({ method, url = '' }: IncomingMessage, response: ServerResponse): Promise<Answer> {
    const [path, query] = url.split('?');
    if (path === '/') return [200, `inlinetrace\n\n/metrics\n${PROFILE_PATH}?seconds=N\n`];
    if (path !== '/metrics' && path !== PROFILE_PATH) return [404, `There are /metrics and ${PROFILE_PATH}.\n`];
    if (method !== 'GET' && !(method === 'HEAD' && path === '/metrics')) {
      response.setHeader('Allow', 'GET');
      return [405, 'Use GET.\n'];
    }
    if (path === '/metrics') return [200, await this.endpoints.metrics(), METRICS_CONTENT_TYPE];
    return this.profile(new URLSearchParams(query).get('seconds'), response);
  }

  private async profile(asked: string | null, response: ServerResponse): Promise<Answer> {
    const seconds = Number(asked ?? DEFAULT_PROFILE_SECONDS);
    if (!(seconds >= 1 && seconds <= LONGEST_PROFILE_SECONDS))
      return [400, `seconds must be a number from 1 to ${LONGEST_PROFILE_SECONDS}.\n`];
    if (this.profilesUnderWay >= PROFILES_AT_ONCE) return [429, `${PROFILES_AT_ONCE} profiles are being taken.\n`];
    const gone = new AbortController();
    response.on('close', () => gone.abort());
    const profile = this.endpoints.profile(seconds, gone.signal);
    if (profile === null) return [404, 'The configuration has pprof: false.\n'];
    this.profilesUnderWay++;
    return [200, await profile.finally(() => this.profilesUnderWay--), 'application/octet-stream'];
  }
}

export async function listenHttp({ host, port }: ListenAddress, endpoints: Endpoints): Promise<Server> {
  const responder = new Responder(endpoints);
  const server = createServer(async (request, response) => {
    const [status, body, type = 'text/plain; charset=utf-8'] = await responder
      .answer(request, response)
      .catch((error: unknown): Answer => [500, `${messageOf(error)}\n`]);
    // pprof prints the body of a failure only with this header.
    const failure = status === 200 ? {} : { 'X-Go-Pprof': '1' };
    response.writeHead(status, { 'Content-Type': type, 'X-Content-Type-Options': 'nosniff', ...failure }).end(body);
  });
  server.maxConnections = MOST_CONNECTIONS;
  try {
    await once(server.listen(port, host), 'listening');
    return server;
  } catch (error) {
    const cause = errnoOf(error) === 'EADDRINUSE' ? 'it is in use' : messageOf(error);
    throw new InlinetraceError('io', `Cannot listen on ${host}:${port}: ${cause}. Give another address with --listen.`);
  }
}

export function urlOfServer(server: Server): string {
  const { address, family, port } = server.address() as AddressInfo;
  return `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`;
}
