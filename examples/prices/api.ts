import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface PriceApi {
  readonly url: string;
  /** What it serves. */
  prices: Record<string, number>;
  close(): void;
}

/** A price API on loopback. */
export async function startPriceApi(): Promise<PriceApi> {
  const server = createServer((request, response) => {
    const found = request.url === '/v1/closing-prices';
    response.writeHead(found ? 200 : 404, { 'content-type': 'application/json' });
    response.end(JSON.stringify(found ? api.prices : {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const api: PriceApi = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    prices: { ACME: 100, GLOBEX: 40 },
    close: () => server.close().closeAllConnections(),
  };
  return api;
}
