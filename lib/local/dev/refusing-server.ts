import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';

/** Where a URL binding points when it may not reach its own address. It hangs up on every request. */
export class RefusingServer implements Disposable {
  private constructor(
    private readonly server: Server,
    readonly url: string,
  ) {}

  static async start(): Promise<RefusingServer> {
    const server = createServer(({ socket }) => socket.destroy());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return new RefusingServer(server, `http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  }

  [Symbol.dispose](): void {
    this.server.close().closeAllConnections();
  }
}
