import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';

export interface Api {
  readonly url: string;
  /** The paths that were asked for, in order. */
  readonly paths: string[];
  /** Decides each answer. It may give a status, and may take its time. */
  answer: (path: string, headers: IncomingHttpHeaders) => unknown;
}

/** A server for a URL binding, which closes when the test ends. */
export async function startApi(): Promise<Api> {
  const server = createServer(({ url: path = '', headers }, response) => {
    api.paths.push(path);
    void Promise.resolve(api.answer(path, headers)).then((status) =>
      response.writeHead(typeof status === 'number' ? status : 200).end(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const api: Api = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    paths: [],
    answer: () => 200,
  };
  return api;
}
