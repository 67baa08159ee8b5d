import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

/** The other system that the function calls. It refuses the first request for each path under `/once/`. */
export interface Api {
  readonly url: string;
  /** The paths that have been asked for. */
  readonly paths: ReadonlySet<string>;
  close(): void;
}

export async function startApi(): Promise<Api> {
  const paths = new Set<string>();
  const server = createServer(({ url: path = '' }, response) => {
    response.statusCode = path.startsWith('/once/') && !paths.has(path) ? 503 : 200;
    paths.add(path);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}`, paths, close: () => server.close().closeAllConnections() };
}
