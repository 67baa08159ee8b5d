import pLimit from 'p-limit';
import { MINUTE, type Clock } from '../../core/clock.ts';
import { deferred } from '../../core/deferred.ts';
import type { FunctionSpec, UrlBinding } from '../../core/spec/spec.ts';
import type { Requests } from '../aws/requests.ts';
import type { UrlClient } from './client.ts';
import type { HttpRequest, HttpResponse } from './request.ts';

/** The limit is for each binding and worker, so that a batch of 1,000 changes does not flood an endpoint. */
const MAX_IN_FLIGHT = 32;
/** How soon a rotated secret is picked up. */
const SECRET_MAX_AGE_MS = 5 * MINUTE;

/** The call that makes a request. */
interface Caller {
  readonly signal: AbortSignal;
  /** Waits for `turn` without counting the wait against the call's timeout. */
  queue<T>(turn: Promise<T>): Promise<T>;
}

/** A revision's URL bindings, with their connections, cookies and secrets. */
export class Urls {
  private readonly endpoints = new Map<string, Endpoint>();

  constructor(
    private readonly spec: FunctionSpec,
    private readonly clock: Clock,
  ) {}

  send(name: string, request: HttpRequest, requests: Requests, caller: Caller): Promise<HttpResponse> {
    let endpoint = this.endpoints.get(name);
    if (!endpoint) {
      endpoint = new Endpoint(this.spec.bindings[name] as UrlBinding, this.spec, this.clock);
      this.endpoints.set(name, endpoint);
    }
    return endpoint.send(request, requests, caller);
  }
}

/** One URL binding. It limits the requests in flight, and keeps the binding's secret up to date. */
class Endpoint {
  private readonly limit = pLimit(MAX_IN_FLIGHT);
  private readonly client: Promise<UrlClient>;
  private secret?: { readonly value: Promise<string>; expiresAt: number };

  constructor(
    private readonly binding: UrlBinding,
    { settings }: FunctionSpec,
    private readonly clock: Clock,
  ) {
    const options = {
      // `send` has loaded the secret by the time that the client asks for it.
      secret: () => this.secret!.value,
      maxResponseBytes: settings.maxResponseBytes,
      clock,
    };
    // The client loads on first use, so a function that makes no request does not pay for it in its cold start.
    this.client = import('./client.ts').then(({ UrlClient }) => new UrlClient(binding, options));
  }

  async send(request: HttpRequest, requests: Requests, caller: Caller): Promise<HttpResponse> {
    // The wait for a place is kept apart from the request, because only the request counts as the call's time.
    const admitted = deferred();
    const finished = deferred();
    void this.limit(() => {
      admitted.resolve();
      return finished.promise;
    });
    try {
      const ready = Promise.all([this.client, admitted.promise, this.loadSecret(requests)]);
      const [client] = await caller.queue(ready);
      // The gate may have closed during the wait.
      await requests.fence?.();
      caller.signal.throwIfAborted();
      return await client.send(request, caller.signal);
    } finally {
      finished.resolve();
    }
  }

  private loadSecret(requests: Requests): Promise<string> | undefined {
    const id = this.binding.auth?.secret;
    if (id === undefined) return undefined;
    if (this.secret && this.clock.now() <= this.secret.expiresAt) return this.secret.value;

    const value = requests.retry('GetSecretValue', () => requests.aws.secret(id));
    const secret = { value, expiresAt: this.clock.now() + SECRET_MAX_AGE_MS };
    // After a failure, the next request asks again.
    value.catch(() => {
      secret.expiresAt = -Infinity;
    });
    this.secret = secret;
    return value;
  }
}
