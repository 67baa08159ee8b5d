import pLimit from 'p-limit';
import type { Requests } from '../aws/requests.ts';
import { MINUTE, type Clock } from '../../core/clock.ts';
import { deferred } from '../../core/deferred.ts';
import type { FunctionSpec, UrlBinding } from '../../core/spec/spec.ts';
import type { UrlClient } from './client.ts';
import type { HttpRequest, HttpResponse } from './request.ts';

/** Per binding and worker, so that a batch of 1,000 changes does not flood an endpoint. */
const MAX_IN_FLIGHT = 32;
/** How soon a rotated secret is picked up. */
const SECRET_MS = 5 * MINUTE;

interface Caller {
  readonly signal: AbortSignal;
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
    const endpoint =
      this.endpoints.get(name) ?? new Endpoint(this.spec.bindings[name] as UrlBinding, this.spec, this.clock);
    this.endpoints.set(name, endpoint);
    return endpoint.send(request, requests, caller);
  }
}

class Endpoint {
  private readonly limit = pLimit(MAX_IN_FLIGHT);
  private readonly client: Promise<UrlClient>;
  private secret?: { readonly value: Promise<string>; readonly at: number };

  constructor(
    private readonly binding: UrlBinding,
    { settings }: FunctionSpec,
    private readonly clock: Clock,
  ) {
    const options = { secret: () => this.secret!.value, maxResponseBytes: settings.maxResponseBytes };
    this.client = import('./client.ts').then(({ UrlClient }) => new UrlClient(binding, options));
  }

  async send(request: HttpRequest, requests: Requests, caller: Caller): Promise<HttpResponse> {
    const [turn, done] = [deferred(), deferred()];
    void this.limit(() => (turn.resolve(), done.promise));
    try {
      const [client] = await caller.queue(
        Promise.all([this.client, turn.promise, this.loadSecret(requests)]),
      );
      await requests.fence?.();
      caller.signal.throwIfAborted();
      return await client.send(request, caller.signal);
    } finally {
      done.resolve();
    }
  }

  private loadSecret(requests: Requests): Promise<string> | undefined {
    const id = this.binding.auth?.secret;
    if (id === undefined) return undefined;
    if (!this.secret || this.clock.now() - this.secret.at > SECRET_MS) {
      const secret = {
        value: requests.retry('GetSecretValue', () => requests.aws.secret(id)),
        at: this.clock.now(),
      };
      secret.value.catch(() => (secret.at = -Infinity));
      this.secret = secret;
    }
    return this.secret.value;
  }
}
