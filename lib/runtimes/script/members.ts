// The names that a script can use. The runtime's types are built from these lists, so the compiler refuses a
// member that is listed and missing. The checks that run before a deploy read the same lists.

/** These are globals, and members of `couchbase` too. */
const HELPERS = ['log', 'curl', 'createTimer', 'cancelTimer', 'crc64'] as const;
const ERROR_CLASSES = ['KVError', 'CurlError', 'EventingError', 'N1QLError'] as const;

/** The members of `couchbase` that take a table binding first, and only read it. */
export const TABLE_READERS = ['get', 'lookupIn', 'query'] as const;
/** Those that take a table binding first, and write to it. */
export const TABLE_WRITERS = [
  'insert',
  'upsert',
  'replace',
  'delete',
  'touch',
  'increment',
  'decrement',
  'mutateIn',
] as const;
const SPEC_MAKERS = ['MutateInSpec', 'LookupInSpec'] as const;
const ENCODINGS = [
  'crc_64_go_iso',
  'base64Encode',
  'base64Decode',
  'base64Float32ArrayEncode',
  'base64Float32ArrayDecode',
  'base64Float64ArrayEncode',
  'base64Float64ArrayDecode',
] as const;

export const GLOBALS = [...HELPERS, ...ERROR_CLASSES, 'couchbase'] as const;
export const COUCHBASE_MEMBERS = [
  ...HELPERS,
  ...TABLE_READERS,
  ...TABLE_WRITERS,
  ...SPEC_MAKERS,
  ...ENCODINGS,
] as const;

/** An object with a function for each name in a list. */
export type Functions<Name extends string> = Record<Name, (...args: never[]) => unknown>;
export type GlobalName = (typeof GLOBALS)[number];
export type CouchbaseMember = (typeof COUCHBASE_MEMBERS)[number];
export type EncodingName = (typeof ENCODINGS)[number];
export type TableOperationName = (typeof TABLE_READERS)[number] | (typeof TABLE_WRITERS)[number];
export type SubDocumentOperationName = Extract<TableOperationName, 'lookupIn' | 'mutateIn'>;
