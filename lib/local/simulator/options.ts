import type { Definition } from '../../runtimes/module/define.ts';
import type { Faults } from '../aws/faults.ts';

/** Give one of `script`, `entry` and `definition`. */
export interface FunctionOptions {
  /** The text of a Couchbase-style script. */
  readonly script?: string;
  /** The path of a script, a module or a Couchbase export. */
  readonly entry?: string;
  /** What `defineFunction` returned. It runs in the test's own thread, so a busy loop in it cannot be stopped. */
  readonly definition?: Definition;
  /** Which function of an export with several. */
  readonly function?: string;
  /** An export brings its own, and these replace those of the same name. */
  readonly bindings?: Readonly<Record<string, BindingOption>>;
  /** @default 'from_now' */
  readonly feedBoundary?: 'from_now' | 'everything';
  /** In milliseconds of real time. @default 60_000 */
  readonly onDeployTimeout?: number;
  /** For one call, in milliseconds of real time. @default 60_000 */
  readonly timeout?: number;
  /** @default 0 for scripts, 2 for modules */
  readonly retries?: number;
  /** In bytes. @default 1024 */
  readonly timerContextSize?: number;
  /** In bytes. @default 100 MB */
  readonly maxResponseSize?: number;
  /** Environment variables for a module given by `entry`. */
  readonly environment?: Readonly<Record<string, string>>;
}

export interface SimulateOptions extends FunctionOptions {
  /** Tables whose keys are not the default: the string partition key `_id`, and the TTL attribute `_expiry`. */
  readonly tables?: Readonly<Record<string, TableOption>>;
  /** @default 1000 */
  readonly batchSize?: number;
  /** @default 1 */
  readonly shards?: number;
  /** The rates of single faults, or `'rough'` for a mix of all but outages. @default none */
  readonly faults?: Faults | 'rough';
  /** Decides where faults fall, and when in its minute a schedule fires. */
  readonly seed?: number;
}

export type BindingOption =
  | { readonly table: string; readonly access?: 'r' | 'rw' }
  | UrlOption
  | { readonly constant: unknown };

export interface UrlOption {
  readonly url: string;
  readonly bearer?: string;
  readonly basic?: Login;
  readonly digest?: Login;
  readonly cookies?: boolean;
}

interface Login {
  readonly username: string;
  readonly password: string;
}

/** A name without a type means a string attribute. */
export type KeyOption = string | { readonly name: string; readonly type: 'S' | 'N' | 'B' };

export interface KeysOption {
  readonly partitionKey: KeyOption;
  readonly sortKey?: KeyOption;
}

export interface TableOption extends Partial<KeysOption> {
  readonly ttlAttribute?: string;
  readonly indexes?: Readonly<Record<string, KeysOption>>;
}
