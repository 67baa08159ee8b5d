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
  const { partitionKey, sortKey } = stateSchema('');
  const table = new Table(scope, 'State', {
    partitionKey: attribute(partitionKey),
    sortKey: attribute(sortKey!),
    billingMode: BillingMode.PAY_PER_REQUEST,
    encryption: encryptionKey ? TableEncryption.CUSTOMER_MANAGED : TableEncryption.AWS_MANAGED,
    encryptionKey,
    pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    // The table of a first deploy that was rolled back holds nothing of worth.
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

/** The ARN of a stream that can feed a function. An imported table's view type is for the gate to check. */
export function streamOf(source: ITable): string {
  if (typeof source?.tableArn !== 'string')
    throw new UserError(
      '"source" must be a DynamoDB table. For one made elsewhere, use Table.fromTableAttributes().',
    );
  const [resource, { path }] = [resourceOf(source), source.node];
  if (resource) {
    const stream = Stack.of(resource).resolve(resource.streamSpecification) as
      | { streamViewType?: string }
      | undefined;
    const view = stream?.streamViewType;
    const remedy = `Give it ${resource instanceof CfnTable ? 'stream' : 'dynamoStream'}: StreamViewType.NEW_AND_OLD_IMAGES.`;
    if (view === undefined) throw new UserError(`The source table ${path} has no stream. ${remedy}`);
    if (view !== 'NEW_AND_OLD_IMAGES')
      throw new UserError(
        `The stream of the source table ${path} is ${view}, and a function needs both images. ${remedy}`,
      );
  }
  if (source.tableStreamArn) return source.tableStreamArn;
  throw new UserError(
    `The source table ${path} was imported without its stream. Use Table.fromTableAttributes() with tableStreamArn, of a NEW_AND_OLD_IMAGES stream.`,
  );
}

/** The engine addresses tables by name, so one from elsewhere would be mistaken for a namesake here. */
export function refuseForeignTable(scope: Construct, table: ITable): void {
  // A table imported by its ARN has the environment of the stack that imported it.
  const [, , , region = '', account = ''] = table.tableArn.split(':');
  const env = Token.isUnresolved(table.tableArn) ? table.env : { region, account };
  for (const part of ['account', 'region'] as const) {
    const [theirs, ours] = [env[part], Stack.of(scope)[part]];
    if (Token.compareStrings(theirs, ours) !== TokenComparison.DIFFERENT) continue;
    throw new UserError(
      `The table ${table.node.path} is in the ${part} ${theirs}, and the function in ${ours}. Deploy the function beside its tables.`,
    );
  }
}

/** Equal for two objects that stand for one table, as far as that can be known at synth. */
export function identityOf(table: ITable): string {
  const given = resourceOf(table)?.tableName;
  return given !== undefined && !Token.isUnresolved(given) ? given : table.tableName;
}

function resourceOf({ node }: ITable): CfnTable | CfnGlobalTable | undefined {
  const child = node.defaultChild;
  return child instanceof CfnTable || child instanceof CfnGlobalTable ? child : undefined;
}
