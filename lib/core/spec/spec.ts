/**
 * A function as plain data, which is all that the engine knows about it. Two equal specs are the same revision.
 * The construct, `simulate()`, `run` and `dev` all build theirs in tooling/load/build-spec.ts.
 */
export interface FunctionSpec {
  readonly name: string;
  /** Identifies the handlers' code and its environment variables. A worker with another id handles nothing. */
  readonly code: string;
  readonly source: SourceSpec;
  readonly bindings: BindingSpecs;
  readonly settings: Settings;
  readonly traits: CodeTraits;
}

/** What the function's code may do, as tooling/traits works it out before the code runs. */
export interface CodeTraits {
  /**
   * Names of the tables in which a change or timer call may write an item that it has read, or use a counter, insert,
   * CAS, update or mutateIn. Sorted by the names of their bindings. Empty means the function is stateless and pays
   * for no receipts.
   */
  readonly statefulTables: readonly string[];
  /** The code may reach other systems without its bindings. Always false for a script. */
  readonly mayHaveOwnClients: boolean;
  /**
   * False only if every increment/decrement in the code is a statement whose result is discarded, or is what a
   * module's handler returns to the engine.
   */
  readonly readsTotals: boolean;
  /** False only if OnUpdate takes nothing but single fields from its document, and so cannot write that image back. */
  readonly usesWholeDocument: boolean;
}

export interface SourceSpec {
  readonly table: string;
  /** The stream that the event source mapping reads. */
  readonly streamArn: string;
  /** What a script sees as `meta.keyspace`. By default the bucket is named after the table. */
  readonly keyspace?: Keyspace;
  /** Lambda runs several batches of a shard at once, so records that come again may be grouped differently. */
  readonly regrouped?: true;
}

export interface Keyspace {
  readonly bucket_name: string;
  readonly scope_name: string;
  readonly collection_name: string;
}

/** A function's bindings, by the names under which its handlers see them. */
export type BindingSpecs = Readonly<Record<string, BindingSpec>>;

/**
 * The one shape that a binding has inside tablewake. What users write is converted to it at the edge: in
 * infra/binding.ts, local/simulator/read-options.ts, local/dev/bindings.ts and tooling/load/export-bindings.ts.
 */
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

/** The default and the limits of each setting are in settings.ts. */
export interface Settings {
  readonly feedBoundary: 'from_now' | 'everything';
  readonly onDeployTimeoutMs: number;
  /** The time that one call of any handler but OnDeploy may take. */
  readonly timeoutMs: number;
  /** How often a call that threw runs again before it is kept as a failure. */
  readonly retries: number;
  readonly timerContextBytes: number;
  readonly maxResponseBytes: number;
}

/** Scripts are synchronous and see globals, as in Couchbase; modules come from `defineFunction`. */
export type Runtime = 'script' | 'module';

/** Every effect of a stateless function is safe to repeat, so it needs no receipts and no transactions. */
export function isStateful({ traits }: FunctionSpec): boolean {
  // A revision that version 0.1.0 stored has no traits.
  return traits?.statefulTables.length > 0;
}
