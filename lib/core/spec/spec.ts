/**
 * A function as plain data. The construct, the export reader and `simulate()` each build one, and the
 * engine reads nothing else. Two equal specs are the same revision.
 */
export interface FunctionSpec {
  readonly name: string;
  /** Identifies the handlers' code. A worker that carries other code handles nothing. */
  readonly code: string;
  /** A digest of the user's environment variables, so that a change to them passes the gate too. */
  readonly environment?: string;
  readonly source: SourceSpec;
  readonly bindings: Readonly<Record<string, BindingSpec>>;
  readonly settings: Settings;
}

export interface SourceSpec {
  readonly table: string;
  /** The stream that the mapping reads. */
  readonly streamArn: string;
  /** What a script sees as `meta.keyspace`. By default the bucket is named after the table. */
  readonly keyspace?: Keyspace;
}

export interface Keyspace {
  readonly bucket_name: string;
  readonly scope_name: string;
  readonly collection_name: string;
}

export type BindingSpec = TableBinding | UrlBinding | ConstantBinding;

export interface TableBinding {
  readonly kind: 'table';
  readonly table: string;
  readonly access: 'r' | 'rw';
}

export interface UrlBinding {
  readonly kind: 'url';
  readonly url: string;
  readonly auth?: UrlAuth;
  readonly cookies?: boolean;
}

export interface UrlAuth {
  readonly scheme: 'basic' | 'bearer' | 'digest';
  /** A Secrets Manager id. The secret is the token for `bearer`, else JSON with `username` and `password`. */
  readonly secret: string;
}

export interface ConstantBinding {
  readonly kind: 'constant';
  /** Any JSON value. */
  readonly value: unknown;
}

export interface Settings {
  readonly feedBoundary: 'from_now' | 'everything';
  readonly onDeployTimeoutMs: number;
  /** The time that one call of any other handler may take. */
  readonly timeoutMs: number;
  /** How often a call that threw runs again before it is kept as a failure. */
  readonly retries: number;
  readonly timerContextBytes: number;
  readonly maxResponseBytes: number;
}

/** Scripts are synchronous and see globals, as in Couchbase; modules come from `defineFunction`. */
export type Runtime = 'script' | 'module';
