import { setMaxListeners } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { SECOND, type Clock } from '../../core/clock.ts';
import { HttpError, messageOf } from '../../core/errors.ts';
import { readBody } from './read-body.ts';
import type { HttpResponse } from './request.ts';

/** One request on the wire. Redirects and digest challenges turn one `HttpRequest` into several hops. */
export interface Hop {
  readonly method: string;
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: Uint8Array;
}

export interface HopResponse extends HttpResponse {
  /** The Set-Cookie headers, which cannot be told apart once they are joined. */
  readonly cookies: readonly string[];
}

/** This is below the 5 s after which many servers close an idle connection. */
const IDLE_MS = 4 * SECOND;
const IDEMPOTENT_METHODS = new Set(['GET', 'HEAD', 'PUT', 'DELETE']);
/** As a request's agent, this makes Node open a connection for that request alone. */
const NEW_CONNECTION = false;

/** The kept-alive connections to one origin. */
export class Connections {
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #maxBytes: number;
  readonly #clock: Clock;
  #lastUsed: number;

  constructor(origin: URL, maxBytes: number, clock: Clock) {
    this.#protocol = origin.protocol === 'https:' ? https : http;
    this.#agent = new this.#protocol.Agent({ keepAlive: true, timeout: IDLE_MS });
    this.#maxBytes = maxBytes;
    this.#clock = clock;
    this.#lastUsed = clock.now();
  }

  async exchange(hop: Hop, signal: AbortSignal): Promise<HopResponse> {
    this.#dropStale();
    // One signal may serve any number of requests in flight.
    setMaxListeners(0, signal);
    try {
      signal.throwIfAborted();
      const message = await this.#open(hop, signal, this.#agent);
      const body = await readBody(message, hop.method, this.#maxBytes);
      return toResponse(message, body);
    } catch (error) {
      const cause = signal.aborted
        ? `no whole answer came in time (${messageOf(signal.reason)})`
        : describeFailure(error);
      // The path and the query may hold a token, so only the origin is named.
      throw new HttpError(`${hop.method} to ${hop.url.origin} failed: ${cause}.`);
    }
  }

  close(): void {
    this.#agent.destroy();
  }

  /** The agent's idle timer does not run while Lambda is frozen, so it would reuse connections that have closed. */
  #dropStale(): void {
    const now = this.#clock.now();
    if (now - this.#lastUsed > IDLE_MS) {
      for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
    }
    this.#lastUsed = now;
  }

  #open(hop: Hop, signal: AbortSignal, agent: http.Agent | typeof NEW_CONNECTION): Promise<IncomingMessage> {
    const { method, url, body } = hop;
    const headers = body ? { ...hop.headers, 'content-length': body.byteLength } : hop.headers;
    // A URL has an IPv6 address in brackets, and Node wants it bare.
    const hostname = url.hostname.replace(/^\[|\]$/g, '');
    const options = {
      hostname,
      port: url.port,
      path: url.pathname + url.search,
      method,
      headers,
      agent,
      signal,
    };
    return new Promise((resolve, reject) => {
      let answered = false;
      const request = this.#protocol.request(options, (message) => {
        answered = true;
        resolve(message);
      });
      request.on('error', (error: NodeJS.ErrnoException) => {
        // The server may close an idle connection just as it is used again. It may also have acted on the request
        // first, so only a request that is safe to repeat goes again.
        const stale = !answered && request.reusedSocket && error.code === 'ECONNRESET';
        if (stale && IDEMPOTENT_METHODS.has(method)) resolve(this.#open(hop, signal, NEW_CONNECTION));
        else reject(error);
      });
      request.on('upgrade', (_, socket) => {
        socket.destroy();
        reject(new Error('the server switched to another protocol'));
      });
      request.end(body);
    });
  }
}

function toResponse({ statusCode, headersDistinct }: IncomingMessage, body: Uint8Array): HopResponse {
  const headers = Object.entries(headersDistinct).map(([name, values = []]) => [name, values.join(', ')]);
  return {
    status: statusCode!,
    headers: Object.fromEntries(headers),
    body,
    cookies: headersDistinct['set-cookie'] ?? [],
  };
}

function describeFailure(error: unknown): string {
  // A host with several addresses fails with one error for each, and no message of its own.
  if (error instanceof AggregateError) return error.errors.map(describeFailure).join(', ');
  const { code = '', message } = error as NodeJS.ErrnoException;
  if (code === 'ECONNRESET') return 'the connection closed before the answer was complete (ECONNRESET)';
  const isZlibOrBrotli = code.startsWith('Z_') || code.startsWith('ERR__ERROR');
  if (isZlibOrBrotli) return `the response could not be decompressed (${message})`;
  return message.includes(code) ? message : `${message} (${code})`;
}
