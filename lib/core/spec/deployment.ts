// What the construct, the Lambdas and the CLI must agree on.

/** The environment variables that the construct sets. */
export const VARIABLES = {
  name: 'TABLEWAKE_NAME',
  stateTable: 'TABLEWAKE_STATE_TABLE',
  /** The `code` of the spec. Only workers have it. */
  code: 'TABLEWAKE_CODE',
} as const;

export const METRIC_NAMESPACE = 'Tablewake';
export const METRIC_DIMENSION = 'Function';

/** A function's state machine is named with this prefix and the function's name. The CLI finds it by that. */
export const STATE_MACHINE_PREFIX = 'tablewake-';

/** Tags on the state machine. Each holds the name of one of the function's other resources. */
export const TAGS = {
  stateTable: 'tablewake:state-table',
  /** All of the function's Lambdas write to this one. */
  logGroup: 'tablewake:log-group',
  streamLambda: 'tablewake:stream-lambda',
} as const;

/** The alias of the stream Lambda and of the timer Lambda. */
export const ALIAS = 'live';

export const RESOURCE_TYPES = {
  /** Takes a function through the gate. Its `Spec` property is the `FunctionSpec` as one JSON string. */
  function: 'Custom::TablewakeFunction',
  /** Its id is a digest of its `Values`: the environment variables that are known only at deploy time. */
  digest: 'Custom::TablewakeDigest',
} as const;

/** The key of the template metadata, on a function's custom resource, that `tablewake dev` reads. */
export const DEV_METADATA = 'tablewake:function';

export interface DevMetadata {
  /** The script, module or export, relative to the folder in which the app was synthesised. */
  readonly entry: string;
  /** Which function of an export. */
  readonly function?: string;
  /** It includes the values that are resolved at deploy time only if the stack was synthesised without bundling. */
  readonly environment?: Readonly<Record<string, string>>;
  readonly batchSize: number;
}
