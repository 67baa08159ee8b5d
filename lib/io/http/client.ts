import { validateHeaderName, validateHeaderValue } from 'node:http';
import type { CookieJar } from 'tough-cookie';
import type { Clock } from '../../core/clock.ts';
import { HttpError } from '../../core/errors.ts';
import type { UrlBinding } from '../../core/spec/spec.ts';
import { BaseUrl } from './base-url.ts';
import { Connections, type HopResponse, type Hop } from './connections.ts';
import { basicAuthorization, bearerAuthorization, parseLogin } from './credentials.ts';
import type { DigestSession } from './digest.ts';
import { toHeaderText } from './header-text.ts';
import type { HttpRequest, HttpResponse } from './request.ts';

export interface UrlClientOptions {
  /** Fetches a secret by its id. Its rejections reach the caller of `send` unchanged. */
  readonly secret: (id: string) => Promise<string>;
  readonly maxResponseBytes: number;
  readonly clock: Clock;
}

const MAX_REDIRECTS = 20;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const SEE_OTHER = 303;
/** Moved Permanently and Found. */
const TURN_POST_INTO_GET = new Set([301, 302]);
/** The connection is shared between calls, so a handler has no say in how messages are framed on it. */
const FRAMING_HEADERS = new Set([
  'content-length',
  'transfer-encoding',
  'connection',
  'upgrade',
  'expect',
  'trailer',
]);

/** Sends the requests of one URL binding, and keeps its connections and cookies. */
export class UrlClient {
  readonly #binding: UrlBinding;
  readonly #options: UrlClientOptions;
  readonly #base: BaseUrl;
  readonly #connections: Connections;
  #jar?: Promise<CookieJar>;
  #digest?: Promise<DigestSession>;

  constructor(binding: UrlBinding, options: UrlClientOptions) {
    this.#binding = binding;
    this.#options = options;
    this.#base = new BaseUrl(binding.url);
    this.#connections = new Connections(this.#base.url, options.maxResponseBytes, options.clock);
  }

  /** Resolves for any status. Rejects with an `HttpError` if the request is refused or gets no answer. */
  async send(request: HttpRequest, signal: AbortSignal): Promise<HttpResponse> {
    let hop: Hop = {
      method: request.method,
      url: this.#base.resolve(request.path, request.params),
      headers: wireHeaders(request.headers, this.#base.url.host),
      body: typeof request.body === 'string' ? Buffer.from(request.body) : request.body,
    };
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const { status, headers, body } = await this.#authenticated(hop, signal);
      if (request.redirect === false || !REDIRECTS.has(status) || headers.location === undefined) {
        return { status, headers, body };
      }
      hop = redirected(hop, status, this.#base.follow(hop.url, headers.location));
    }
    throw new HttpError(`${this.#base.url.origin} redirected the request more than ${MAX_REDIRECTS} times.`);
  }

  /** Closes the connections that are kept alive. They never hold the process open. */
  close(): void {
    this.#connections.close();
  }

  async #authenticated(hop: Hop, signal: AbortSignal): Promise<HopResponse> {
    const { auth } = this.#binding;
    if (!auth || 'authorization' in hop.headers) return this.#exchange(hop, signal);

    const secret = await this.#options.secret(auth.secret);
    const attempt = (authorization: string | undefined): Promise<HopResponse> =>
      this.#exchange(authorization ? withHeader(hop, 'authorization', authorization) : hop, signal);
    if (auth.scheme === 'bearer') return attempt(bearerAuthorization(secret));
    if (auth.scheme === 'basic') return attempt(basicAuthorization(parseLogin(secret)));

    this.#digest ??= import('./digest.ts').then(({ DigestSession }) => new DigestSession());
    const session = await this.#digest;
    return session.send(hop, parseLogin(secret), attempt);
  }

  async #exchange(hop: Hop, signal: AbortSignal): Promise<HopResponse> {
    if (!this.#binding.cookies) return this.#connections.exchange(hop, signal);

    this.#jar ??= import('tough-cookie').then(({ CookieJar }) => new CookieJar());
    const jar = await this.#jar;
    const cookie = [jar.getCookieStringSync(hop.url.href), hop.headers.cookie].filter(Boolean).join('; ');
    const answer = await this.#connections.exchange(cookie ? withHeader(hop, 'cookie', cookie) : hop, signal);
    for (const line of answer.cookies) jar.setCookieSync(line, hop.url.href, { ignoreError: true });
    return answer;
  }
}

function wireHeaders(given: HttpRequest['headers'], host: string): Record<string, string> {
  const headers: Record<string, string> = {
    accept: '*/*',
    'accept-encoding': 'gzip, deflate, br',
    'user-agent': 'tablewake',
  };
  for (const [spelling, text] of Object.entries(given)) {
    const name = spelling.toLowerCase();
    const value = toHeaderText(text);
    try {
      validateHeaderName(spelling);
      validateHeaderValue(name, value);
    } catch {
      throw new HttpError(
        `The header ${JSON.stringify(spelling)} has a line break or another forbidden character in its name or value.`,
      );
    }
    if (name === 'host' && value.toLowerCase() !== host) {
      throw new HttpError(`A Host header may not name another host than the binding's, ${host}.`);
    }
    if (!FRAMING_HEADERS.has(name)) headers[name] = value;
  }
  return headers;
}

function withHeader(hop: Hop, name: string, value: string): Hop {
  return { ...hop, headers: { ...hop.headers, [name]: value } };
}

/** The hop that follows a redirect. As in a browser, some redirects turn the request into a GET with no body. */
function redirected(hop: Hop, status: number, url: URL): Hop {
  const becomesGet =
    (status === SEE_OTHER && hop.method !== 'HEAD') ||
    (TURN_POST_INTO_GET.has(status) && hop.method === 'POST');
  if (!becomesGet) return { ...hop, url };
  const headers = Object.entries(hop.headers).filter(([name]) => !name.startsWith('content-'));
  return { method: 'GET', url, headers: Object.fromEntries(headers) };
}
