import { setMaxListeners } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import type { Readable, Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { HttpError, messageOf } from '../../core/errors.ts';
import type { HttpResponse } from './request.ts';

/** One request on the wire. Redirects and digest challenges make several of one `HttpRequest`. */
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

/** Below the 5 s after which many servers close an idle connection. */
const IDLE_MS = 4000;
const REPEATABLE = new Set(['GET', 'HEAD', 'PUT', 'DELETE']);
const DECOMPRESSORS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

/** The kept-alive connections to one origin. */
export class Connections {
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #maxBytes: number;
  #lastUsed = Date.now();

  constructor(origin: URL, maxBytes: number) {
    this.#protocol = origin.protocol === 'https:' ? https : http;
    this.#agent = new this.#protocol.Agent({ keepAlive: true, timeout: IDLE_MS });
    this.#maxBytes = maxBytes;
  }

  async exchange(hop: Hop, signal: AbortSignal): Promise<HopResponse> {
    this.#dropStale();
    // One signal may serve any number of requests in flight.
    setMaxListeners(0, signal);
    try {
      signal.throwIfAborted();
      const message = await this.#open(hop, signal, this.#agent);
      const body = await this.#read(message, hop.method);
      const headers = Object.entries(message.headersDistinct).map(([name, values = []]) => [
        name,
        values.join(', '),
      ]);
      return {
        status: message.statusCode!,
        headers: Object.fromEntries(headers),
        body,
        cookies: message.headersDistinct['set-cookie'] ?? [],
      };
    } catch (error) {
      const cause = signal.aborted
        ? `no whole answer came in time (${messageOf(signal.reason)})`
        : describe(error);
      // The path and the query may hold a token, so only the origin is named.
      throw new HttpError(`${hop.method} to ${hop.url.origin} failed: ${cause}.`);
    }
  }

  close(): void {
    this.#agent.destroy();
  }

  /** The agent's own idle timer does not run while Lambda is frozen. */
  #dropStale(): void {
    const now = Date.now();
    if (now - this.#lastUsed > IDLE_MS) {
      for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
    }
    this.#lastUsed = now;
  }

  #open(hop: Hop, signal: AbortSignal, agent: http.Agent | false): Promise<IncomingMessage> {
    const { method, url, body } = hop;
    const headers = body ? { ...hop.headers, 'content-length': body.byteLength } : hop.headers;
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
        // The server may close an idle connection just as it is used again.
        const stale = !answered && request.reusedSocket && error.code === 'ECONNRESET';
        if (stale && REPEATABLE.has(method)) resolve(this.#open(hop, signal, false));
        else reject(error);
      });
      request.on('upgrade', (_, socket) => {
        socket.destroy();
        reject(new Error('the server switched to another protocol'));
      });
      request.end(body);
    });
  }

  #read(message: IncomingMessage, method: string): Promise<Uint8Array> {
    return new Promise((resolve, reject) => {
      const stages = decompressors(message, method);
      const fail = (error: Error): void => {
        reject(error);
        for (const stream of [message, ...stages]) stream.destroy();
      };
      let output: Readable = message.on('error', fail);
      for (const stage of stages) output = output.pipe(stage).on('error', fail);

      const chunks: Buffer[] = [];
      let size = 0;
      output.on('data', (chunk: Buffer) => {
        size += chunk.length;
        if (size <= this.#maxBytes) chunks.push(chunk);
        else fail(new Error(`the response is larger than maxResponseSize, ${this.#maxBytes} bytes`));
      });
      output.on('end', () => resolve(join(chunks, size)));
    });
  }
}

function decompressors({ headers, statusCode }: IncomingMessage, method: string): Transform[] {
  const empty =
    method === 'HEAD' || statusCode === 204 || statusCode === 304 || headers['content-length'] === '0';
  const codings = empty ? undefined : headers['content-encoding']?.toLowerCase().split(',');
  return codings?.reverse().flatMap((coding) => DECOMPRESSORS.get(coding.trim())?.() ?? []) ?? [];
}

/** Unlike `Buffer.concat`, this never returns a part of Node's shared pool, which holds other calls' data. */
function join(chunks: readonly Buffer[], size: number): Uint8Array {
  const bytes = new Uint8Array(size);
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}

function describe(error: unknown): string {
  // A host with several addresses fails with one error for each, and no message of its own.
  if (error instanceof AggregateError) return error.errors.map(describe).join(', ');
  const { code = '', message } = error as NodeJS.ErrnoException;
  if (code === 'ECONNRESET') return 'the connection closed before the answer was complete (ECONNRESET)';
  if (/^(Z_|ERR__ERROR)/.test(code)) return `the response could not be decompressed (${message})`;
  return message.includes(code) ? message : `${message} (${code})`;
}
