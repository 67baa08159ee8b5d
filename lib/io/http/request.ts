/** A request to a URL binding, as plain data, so that a script can send it from its thread. */
export interface HttpRequest {
  readonly method: string;
  /** The path is appended to the binding's URL, which it may not leave. It may carry a query string. */
  readonly path: string;
  readonly params: readonly (readonly [name: string, value: string])[];
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array;
  /** False returns a redirect as it is. By default it is followed. */
  readonly redirect?: boolean;
}

export interface HttpResponse {
  readonly status: number;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  /** The body has been decompressed. */
  readonly body: Uint8Array;
}
