import { RemovalPolicy, Stack, Token, TokenComparison } from 'aws-cdk-lib';
import {
  AttributeType,
  BillingMode,
  CfnGlobalTable,
  CfnTable,
  ProjectionType,
  Table,
  TableEncryption,
  type Attribute,
  type ITable,
} from 'aws-cdk-lib/aws-dynamodb';
import type { Construct } from 'constructs';
import { UserError } from '../lib/core/errors.ts';
import type { KeyAttribute } from '../lib/core/items/item.ts';
import { DUE_INDEX, stateSchema } from '../lib/engine/state/rows.ts';
import type { EventingFunctionOptions } from './props.ts';

export function createStateTable(
  scope: Construct,
  { encryptionKey, removalPolicy }: EventingFunctionOptions,
): Table {
  const attribute = ({ name, type }: KeyAttribute): Attribute => ({
    name,
    type: type === 'N' ? AttributeType.NUMBER : AttributeType.STRING,
  });
  const { partitionKey, sortKey, ttlAttribute } = stateSchema('');
  const table = new Table(scope, 'State', {
    partitionKey: attribute(partitionKey),
    sortKey: sortKey && attribute(sortKey),
    timeToLiveAttribute: ttlAttribute,
    billingMode: BillingMode.PAY_PER_REQUEST,
    encryption: encryptionKey ? TableEncryption.CUSTOMER_MANAGED : TableEncryption.AWS_MANAGED,
    encryptionKey,
    pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    // This policy deletes the table only when the first deploy is rolled back, and it then holds nothing of worth.
    removalPolicy: removalPolicy ?? RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
  });
  table.addGlobalSecondaryIndex({
    indexName: DUE_INDEX.name,
    partitionKey: attribute(DUE_INDEX.partitionKey),
    sortKey: attribute(DUE_INDEX.sortKey),
    projectionType: ProjectionType.KEYS_ONLY,
  });
  return table;
}

/** The ARN of the source's stream. The view type of an imported table is unknown here, so the gate checks it. */
export function streamOf(source: ITable): string {
  if (typeof source?.tableArn !== 'string')
    throw new UserError(
      '"source" must be a DynamoDB table. For one made elsewhere, use Table.fromTableAttributes().',
    );
  const { path } = source.node;
  const resource = resourceOf(source);
  if (resource) checkStreamView(resource, path);
  if (source.tableStreamArn) return source.tableStreamArn;
  throw new UserError(
    `The source table ${path} was imported without its stream. Use Table.fromTableAttributes() with tableStreamArn, of a NEW_AND_OLD_IMAGES stream.`,
  );
}

function checkStreamView(resource: CfnTable | CfnGlobalTable, path: string): void {
  const stream = Stack.of(resource).resolve(resource.streamSpecification) as
    | { streamViewType?: string }
    | undefined;
  const view = stream?.streamViewType;
  if (view === 'NEW_AND_OLD_IMAGES') return;
  const prop = resource instanceof CfnTable ? 'stream' : 'dynamoStream';
  const remedy = `Give it ${prop}: StreamViewType.NEW_AND_OLD_IMAGES.`;
  if (view === undefined) throw new UserError(`The source table ${path} has no stream. ${remedy}`);
  throw new UserError(
    `The stream of the source table ${path} is ${view}, and a function needs both images. ${remedy}`,
  );
}

/**
 * Refuses a table in another account or region. The engine addresses tables by name, so it would use a table of the
 * same name in its own account and region instead.
 */
export function refuseForeignTable(scope: Construct, table: ITable): void {
  const location = locationOf(table);
  for (const part of ['account', 'region'] as const) {
    const theirs = location[part];
    const ours = Stack.of(scope)[part];
    if (Token.compareStrings(theirs, ours) !== TokenComparison.DIFFERENT) continue;
    throw new UserError(
      `The table ${table.node.path} is in the ${part} ${theirs}, and the function in ${ours}. Deploy the function beside its tables.`,
    );
  }
}

/** A literal ARN is trusted over `env`, because a table imported by its ARN has the `env` of the importing stack. */
function locationOf(table: ITable): { account: string; region: string } {
  if (Token.isUnresolved(table.tableArn)) return table.env;
  const [_arn, _partition, _service, region = '', account = ''] = table.tableArn.split(':');
  return { account, region };
}

/** A text that is equal for two objects that stand for the same table, as far as that can be known at synth. */
export function identityOf(table: ITable): string {
  const given = resourceOf(table)?.tableName;
  return given !== undefined && !Token.isUnresolved(given) ? given : table.tableName;
}

function resourceOf({ node }: ITable): CfnTable | CfnGlobalTable | undefined {
  const child = node.defaultChild;
  return child instanceof CfnTable || child instanceof CfnGlobalTable ? child : undefined;
}
