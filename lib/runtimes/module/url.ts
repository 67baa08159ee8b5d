import { buildRequest, parseBody } from '../../io/http/body.ts';
import { stringify } from '../../core/items/json.ts';
import type { ModuleCall } from './module-call.ts';
import { withCallerStack } from './stack.ts';

export type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE' | 'HEAD';

export interface HttpOptions {
  readonly params?: Readonly<Record<string, string | number | boolean>>;
  readonly headers?: Readonly<Record<string, string>>;
  /** By default a string is sent as text, binary as it is, and anything else as JSON. */
  readonly body?: unknown;
  readonly encoding?: 'TEXT' | 'FORM' | 'JSON' | 'BINARY';
}

export interface HttpResult<Body> {
  readonly status: number;
  /** The status is from 200 to 299. */
  readonly ok: boolean;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  /** Parsed by its content type: JSON, text or a form. Anything else is a Uint8Array. */
  readonly body: Body;
}

/** Resolves for any status, and rejects with `HttpError` when there is no answer. */
export interface Url {
  request<Body = unknown>(method: Method, path?: string, options?: HttpOptions): Promise<HttpResult<Body>>;
  get<Body = unknown>(path?: string, options?: HttpOptions): Promise<HttpResult<Body>>;
  post<Body = unknown>(path: string, body?: unknown, options?: HttpOptions): Promise<HttpResult<Body>>;
  put<Body = unknown>(path: string, body?: unknown, options?: HttpOptions): Promise<HttpResult<Body>>;
  patch<Body = unknown>(path: string, body?: unknown, options?: HttpOptions): Promise<HttpResult<Body>>;
  delete<Body = unknown>(path?: string, options?: HttpOptions): Promise<HttpResult<Body>>;
}

/** A URL binding in one call of a module. */
export class ModuleUrl implements Url {
  readonly #binding: string;
  readonly #call: ModuleCall;

  constructor(binding: string, call: ModuleCall) {
    this.#binding = binding;
    this.#call = call;
  }

  async request<Body>(method: Method, path?: string, options?: HttpOptions): Promise<HttpResult<Body>> {
    const request = buildRequest(method, { ...options, path }, stringify);
    const response = await withCallerStack(this.#call.operations.http(this.#binding, request));
    const { status, headers } = response;
    return { status, ok: status >= 200 && status < 300, headers, body: parseBody(response) as Body };
  }

  get<Body>(path?: string, options?: HttpOptions): Promise<HttpResult<Body>> {
    return this.request('GET', path, options);
  }

  post<Body>(path: string, body?: unknown, options?: HttpOptions): Promise<HttpResult<Body>> {
    return this.request('POST', path, { ...options, body });
  }

  put<Body>(path: string, body?: unknown, options?: HttpOptions): Promise<HttpResult<Body>> {
    return this.request('PUT', path, { ...options, body });
  }

  patch<Body>(path: string, body?: unknown, options?: HttpOptions): Promise<HttpResult<Body>> {
    return this.request('PATCH', path, { ...options, body });
  }

  delete<Body>(path?: string, options?: HttpOptions): Promise<HttpResult<Body>> {
    return this.request('DELETE', path, options);
  }
}
