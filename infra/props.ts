import type { Duration, RemovalPolicy, Size } from 'aws-cdk-lib';
import type { IAlarmAction } from 'aws-cdk-lib/aws-cloudwatch';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Architecture } from 'aws-cdk-lib/aws-lambda';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Binding } from './binding.ts';

export interface EventingFunctionProps extends EventingFunctionOptions {
  /** The path of a Couchbase-style script, or of a module whose default export is `defineFunction(…)`. */
  readonly entry: string;
  /** The table whose changes the function handles. Its stream must be NEW_AND_OLD_IMAGES. */
  readonly source: ITable;
}

export interface CouchbaseExportProps extends EventingFunctionOptions {
  /** The path of the JSON file that Couchbase exported. */
  readonly file: string;
  /** The `appname` to take from a file with several functions. */
  readonly function?: string;
  /**
   * The table for each keyspace that the export names, its source included. A key is
   * `bucket.scope.collection`, a binding's alias, `source`, or an unambiguous collection or bucket name.
   */
  readonly tables: Readonly<Record<string, ITable>>;
  /** The secret for each URL binding that authenticates, by alias. The export's own credentials are ignored. */
  readonly secrets?: Readonly<Record<string, ISecret>>;
}

/** For an export, these replace its own settings, and its bindings of the same name. */
export interface EventingFunctionOptions {
  readonly bindings?: Readonly<Record<string, Binding>>;
  /** The name by which the CLI and the metrics know it, unique in its account and region. @default from the construct's path */
  readonly functionName?: string;
  /** Whether a deploy begins with the items that the table already holds. @default 'from_now' */
  readonly feedBoundary?: 'from_now' | 'everything';
  /** @default Duration.seconds(60) */
  readonly onDeployTimeout?: Duration;
  /** For one call of any other handler. @default Duration.seconds(60) */
  readonly timeout?: Duration;
  /** How often a call that threw runs again before it is kept as a failure. @default 0 for scripts, 2 for modules */
  readonly retries?: number;
  /** @default Size.kibibytes(1) */
  readonly timerContextSize?: Size;
  /** The largest HTTP response. @default Size.mebibytes(100) */
  readonly maxResponseSize?: Size;

  /** In MB. @default 1024 */
  readonly memorySize?: number;
  /** @default Architecture.ARM_64 */
  readonly architecture?: Architecture;
  /** A change to it is a new revision. */
  readonly environment?: Readonly<Record<string, string>>;
  /** Where the handlers run. It must reach DynamoDB, Lambda and EventBridge Scheduler. @default no VPC */
  readonly vpc?: IVpc;
  /** @default the VPC's private subnets */
  readonly vpcSubnets?: SubnetSelection;
  /** @default a new group that allows all outbound traffic */
  readonly securityGroups?: readonly ISecurityGroup[];

  /** The most records in one invocation. @default 1000 */
  readonly batchSize?: number;
  /** How long Lambda may wait to fill a batch. @default no wait */
  readonly maxBatchingWindow?: Duration;
  /** Batches handled at once for each shard, from 1 to 10. An item's changes stay in order. @default 1 */
  readonly parallelizationFactor?: number;
  /** Up to five results of `FilterCriteria.filter()`. A change that matches none is dropped for good. */
  readonly filters?: readonly Record<string, unknown>[];

  /** @default RetentionDays.ONE_MONTH */
  readonly logRetention?: RetentionDays;
  /** Encrypts the state table. @default the AWS managed key for DynamoDB */
  readonly encryptionKey?: IKey;
  /** For the state table and the log group. @default both are retained */
  readonly removalPolicy?: RemovalPolicy;
  /** @default true */
  readonly alarms?: boolean;
  /** What the alarms do when they go off. @default nothing */
  readonly alarmActions?: readonly IAlarmAction[];
  /** @default false */
  readonly dashboard?: boolean;
}
