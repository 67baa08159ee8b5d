import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { systemClock } from '../../../lib/core/clock.ts';
import { buildRequest } from '../../../lib/io/http/body.ts';
import { UrlClient } from '../../../lib/io/http/client.ts';
import type { UrlBinding } from '../../../lib/core/spec/spec.ts';

type Handler = (request: IncomingMessage, response: ServerResponse) => unknown;

/** A loopback server that lasts for one test and records what it receives. */
export async function serve(handler: Handler = (_, response) => response.end()) {
  const seen: {
    method: string;
    url: string;
    headers: IncomingMessage['headers'];
    body: Buffer;
    port: number;
  }[] = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers, socket } = request;
    seen.push({ method: method!, url: url!, headers, port: socket.remotePort!, body: await buffer(request) });
    handler(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, seen };
}

export function bind(
  url: string,
  binding: Partial<UrlBinding> = {},
  { secret = '', maxResponseBytes = 1 << 20 } = {},
) {
  const client = new UrlClient(
    { kind: 'url', url, ...binding },
    { secret: async () => secret, maxResponseBytes, clock: systemClock },
  );
  onTestFinished(() => client.close());
  return (method: string, options?: object, signal = new AbortController().signal) =>
    client.send(buildRequest(method, options, JSON.stringify), signal);
}
