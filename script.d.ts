// What a Couchbase-style script sees, for editors: /// <reference types="tablewake/script" />
// Documents are `any` unless a type is given, since scripts are plain JavaScript.
/* oxlint-disable typescript/no-explicit-any */

/** Prints its values on one line, objects as JSON. It never throws. */
declare function log(...values: unknown[]): void;

/** Sends a request under the binding's URL. Returns for any status, and throws `CurlError` without an answer. */
declare function curl(
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE' | 'HEAD',
  binding: Eventing.Url,
  request?: Eventing.Request,
): Eventing.Response;

/**
 * Calls a top-level function at `date` with `context`, which must be JSON. It replaces any timer with this
 * callback and reference. Returns the reference, which is generated if null.
 */
declare function createTimer<Context>(
  callback: (context: Context) => unknown,
  date: Date,
  reference?: string | null,
  context?: Context,
): string;

/** Says whether such a timer was pending. */
declare function cancelTimer(callback: (context: never) => unknown, reference: string): boolean;

/** CRC-64/GO-ISO of the value's JSON with sorted keys, or of an ArrayBuffer's bytes, as 16 hex digits. */
declare function crc64(value: unknown): string;

declare const couchbase: Eventing.Couchbase;

/** The table refused a key, a document or a path. */
declare class KVError extends Error {}
/** A request was not valid or got no answer. */
declare class CurlError extends Error {}
/** A binding, a timer or a helper was misused. */
declare class EventingError extends Error {}
/** Never thrown: SQL++ is not supported. */
declare class N1QLError extends Error {}

declare namespace Eventing {
  type OnDeploy = (action: Action) => void;
  type OnUpdate<Doc = any> = (doc: Doc, meta: EventMeta<Doc>, xattrs: Record<string, any>) => void;
  /** `expired` says that DynamoDB's TTL deleted the item. */
  type OnDelete<Doc = any> = (meta: EventMeta<Doc>, options: { expired: boolean }) => void;

  interface Action {
    reason: 'deploy' | 'resume';
    /** The milliseconds spent paused; 0 on deploy. */
    delay: number;
  }

  /** A table binding: read, assign and `delete` by key. */
  interface Table<Doc = any> {
    [key: string]: Doc | undefined;
  }

  interface Url {
    readonly hostname: string;
  }

  /** Names a document. */
  interface Meta {
    /** The key's text. With a sort key, the JSON array of both parts. */
    id: string;
    /** `replace`, `delete` and `mutateIn` succeed only if the document still has it. */
    cas?: string;
    expiry_date?: Date;
  }

  interface StoredMeta extends Meta {
    cas: string;
    datatype?: 'json' | 'binary';
  }

  interface EventMeta<Doc = any> extends StoredMeta {
    /** Epoch seconds; 0 for none. */
    expiration: number;
    keyspace: { bucket_name: string; scope_name: string; collection_name: string };
    /** The key attributes by name. */
    key: Record<string, any>;
    /** The same each time this change is delivered, and different for every other change. */
    readonly eventId: string;
    /** When the document changed, rounded down to the second. In a backfill, when the document was read. */
    readonly time: Date;
    /** The document before this change. Undefined for a new one, and in a backfill. */
    readonly previous: Doc | undefined;
  }

  type Result<Doc = undefined> =
    | { success: true; meta: StoredMeta; doc: Doc; error?: undefined }
    | { success: false; error: Refusal; meta?: undefined; doc?: undefined };

  interface Refusal {
    code: number;
    name: string;
    desc: string;
    key_not_found?: true;
    key_already_exists?: true;
    cas_mismatch?: true;
    field_not_found?: true;
    field_already_exists?: true;
    not_number?: true;
  }

  interface WriteOptions {
    /** Lets a write to the source trigger this function. */
    self_recursion?: boolean;
  }

  type KeyValue = string | number | ArrayBuffer;

  interface Query {
    /** The value of the partition key. */
    partition: KeyValue;
    /** A secondary index to read instead of the table. */
    index?: string;
    sort?: { equals: KeyValue } | { beginsWith: KeyValue } | { from?: KeyValue; to?: KeyValue };
    descending?: boolean;
    limit?: number;
  }

  interface MutateInSpec {
    readonly operation: keyof Couchbase['MutateInSpec'];
  }

  interface LookupInSpec {
    readonly operation: 'get';
  }

  interface SpecOptions {
    /** Creates the missing objects on the path. */
    create_path?: boolean;
    /** The path is in the extended attributes. */
    xattrs?: boolean;
  }

  type Mutation = (path: string, value: unknown, options?: SpecOptions) => MutateInSpec;

  interface Couchbase {
    /** With `cache`, the answer may be a second old. */
    get<Doc>(table: Table<Doc>, meta: Meta, options?: { cache?: boolean }): Result<Doc>;
    insert<Doc>(table: Table<Doc>, meta: Meta, doc: NoInfer<Doc>, options?: WriteOptions): Result;
    /** Ignores `meta.cas`. */
    upsert<Doc>(table: Table<Doc>, meta: Meta, doc: NoInfer<Doc>, options?: WriteOptions): Result;
    replace<Doc>(table: Table<Doc>, meta: Meta, doc: NoInfer<Doc>, options?: WriteOptions): Result;
    delete(table: Table, meta: Meta): Result;
    /** Sets the expiry to `meta.expiry_date`, or removes it. */
    touch(table: Table, meta: Meta): Result;
    increment(table: Table, meta: Meta): Result<{ count: number }>;
    decrement(table: Table, meta: Meta): Result<{ count: number }>;
    /** Applies all the specs or none. */
    mutateIn(table: Table, meta: Meta, specs: MutateInSpec[], options?: WriteOptions): Result;
    lookupIn(table: Table, meta: Meta, specs: LookupInSpec[]): Result<{ success: boolean; value?: any }[]>;
    /** The documents of one partition key, fetched a page at a time. */
    query<Doc>(table: Table<Doc>, query: Query): Iterable<{ meta: StoredMeta; doc: Doc }> & { close(): void };

    readonly MutateInSpec: {
      insert: Mutation;
      upsert: Mutation;
      replace: Mutation;
      remove(path: string, options?: SpecOptions): MutateInSpec;
      arrayAppend: Mutation;
      arrayPrepend: Mutation;
      arrayInsert: Mutation;
      arrayAddUnique: Mutation;
    };
    readonly LookupInSpec: { get(path: string, options?: { xattrs?: boolean }): LookupInSpec };

    /** As `crc64`, but a string is hashed without quotes. */
    crc_64_go_iso(value: unknown): string;
    /** A string is encoded as it is, and another value as JSON. */
    base64Encode(value: unknown): string;
    base64Decode(base64: string): string;
    base64Float32ArrayEncode(numbers: number[]): string;
    base64Float32ArrayDecode(base64: string): number[];
    base64Float64ArrayEncode(numbers: number[]): string;
    base64Float64ArrayDecode(base64: string): number[];

    log: typeof log;
    curl: typeof curl;
    createTimer: typeof createTimer;
    cancelTimer: typeof cancelTimer;
    crc64: typeof crc64;
  }

  interface Request {
    /** Appended to the binding's URL, which it may not leave. */
    path?: string;
    params?: Record<string, string | number | boolean>;
    headers?: Record<string, string>;
    /** By default a string is sent as text, an ArrayBuffer as it is, and an object as JSON. */
    body?: unknown;
    encoding?: 'TEXT' | 'FORM' | 'JSON' | 'BINARY';
    /** False returns a redirect instead of following it. */
    redirect?: boolean;
  }

  interface Response {
    status: number;
    /** Names are found in any letter case. */
    headers: Record<string, string | undefined>;
    /** Parsed by its content type: JSON, text or a form. Anything else is an ArrayBuffer. */
    body: any;
  }
}
