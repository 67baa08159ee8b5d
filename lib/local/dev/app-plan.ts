import { UserError } from '../../core/errors.ts';
import type { KeyAttribute, KeySchema } from '../../core/items/item.ts';
import { DEV_METADATA, RESOURCE_TYPES, type DevMetadata } from '../../core/spec/deployment.ts';
import type { FunctionSpec } from '../../core/spec/spec.ts';
import { DUE_INDEX } from '../../engine/state/rows.ts';
import { tableName } from '../simulator/prepare.ts';
import type { Resource, Stack } from './assembly.ts';
import { Intrinsics } from './intrinsics.ts';
import { specNeeds } from './inferred-bindings.ts';
import type { DevPlan, PlannedFunction, PlannedTable } from './plan.ts';

const TABLES = ['AWS::DynamoDB::Table', 'AWS::DynamoDB::GlobalTable'];

interface Keyed {
  readonly IndexName: string;
  readonly KeySchema: readonly { AttributeName: string; KeyType: 'HASH' | 'RANGE' }[];
}

interface TableProperties extends Keyed {
  readonly AttributeDefinitions: readonly { AttributeName: string; AttributeType: KeyAttribute['type'] }[];
  readonly GlobalSecondaryIndexes?: readonly Keyed[];
  readonly LocalSecondaryIndexes?: readonly Keyed[];
  readonly TimeToLiveSpecification?: { AttributeName: string; Enabled: boolean };
  readonly StreamSpecification?: { StreamViewType: string };
}

interface Placed {
  readonly stack: Stack;
  readonly id: string;
  readonly resource: Resource;
}

/** The tables and functions of a synthesised CDK app. */
export function appPlan(stacks: readonly Stack[], only?: string): DevPlan {
  const all = stacks.flatMap((stack) =>
    Object.entries(stack.template.Resources ?? {}).map(([id, resource]): Placed => ({ stack, id, resource })),
  );
  const tables = all.filter(({ resource }) => TABLES.includes(resource.Type) && !isStateTable(resource));
  const names = nameTables(tables);
  const intrinsics = new Intrinsics(stacks, names);

  const functions = all
    .filter(({ resource }) => resource.Type === RESOURCE_TYPES.function)
    .map(({ stack, resource: { Properties, Metadata } }) =>
      plannedFunction(
        JSON.parse(intrinsics.resolve(stack, Properties!['Spec']) as string) as FunctionSpec,
        intrinsics.resolve(stack, Metadata![DEV_METADATA]) as DevMetadata,
      ),
    );
  return {
    tables: tables.map(({ resource }) =>
      plannedTable(names.get(resource)!, resource.Properties as unknown as TableProperties),
    ),
    functions: choose(functions, only),
  };
}

function choose(functions: readonly PlannedFunction[], only: string | undefined): PlannedFunction[] {
  if (functions.length === 0)
    throw new UserError('The CDK app has no EventingFunction. Add one, or name a file.');
  // Stacks for different accounts may each have a function of one name, and here there is one account.
  const distinct = functions.filter((fn) => functions.find(({ name }) => name === fn.name) === fn);
  const chosen = distinct.filter(({ name }) => name === (only ?? name));
  if (chosen.length > 0) return chosen;
  throw new UserError(
    `The CDK app has no function named ${only}. It has ${distinct.map(({ name }) => name).join(', ')}.`,
  );
}

/** `dev` makes each function's own. */
function isStateTable({ Properties }: Resource): boolean {
  const { KeySchema, GlobalSecondaryIndexes: [index] = [] } = Properties as unknown as TableProperties;
  const keys = [...KeySchema, ...(index?.KeySchema ?? [])].map(({ AttributeName }) => AttributeName);
  const { name, partitionKey, sortKey } = DUE_INDEX;
  return index?.IndexName === name && keys.join() === `pk,sk,${partitionKey.name},${sortKey.name}`;
}

/** A table's own name, or else as little of its construct path as tells it from the others. */
function nameTables(tables: readonly Placed[]): Map<Resource, string> {
  const choices = tables.map(({ id, resource: { Properties, Metadata } }) => {
    const path = ((Metadata?.['aws:cdk:path'] as string | undefined) ?? id)
      .split('/')
      .filter((part, index) => index === 0 || (part !== 'Resource' && part !== 'Default'));
    const tails = path.map((_, index) => tableName(path.slice(-index - 1).join('-')));
    const own = Properties?.['TableName'];
    return { own: typeof own === 'string' ? own : undefined, tails };
  });
  const nameOf = (choice: (typeof choices)[number]): string => {
    const others = choices.filter((other) => other !== choice);
    if (choice.own && choices.find(({ own }) => own === choice.own) === choice) return choice.own;
    const isFree = (name: string): boolean =>
      others.every(({ own, tails }) => (own === undefined ? !tails.includes(name) : own !== name));
    return choice.tails.find(isFree) ?? choice.tails.at(-1)!;
  };
  return new Map(tables.map(({ resource }, index) => [resource, nameOf(choices[index]!)]));
}

function plannedTable(name: string, table: TableProperties): PlannedTable {
  const { GlobalSecondaryIndexes = [], LocalSecondaryIndexes = [], TimeToLiveSpecification: ttl } = table;
  const keysOf = ({ KeySchema }: Keyed): KeySchema => {
    const [partitionKey, sortKey] = ['HASH', 'RANGE'].map((role) => {
      const key = KeySchema.find(({ KeyType }) => KeyType === role)?.AttributeName;
      const defined = table.AttributeDefinitions.find(({ AttributeName }) => AttributeName === key);
      return defined && { name: defined.AttributeName, type: defined.AttributeType };
    });
    return { partitionKey: partitionKey!, sortKey };
  };
  const indexes = [...GlobalSecondaryIndexes, ...LocalSecondaryIndexes].map((index) => ({
    name: index.IndexName,
    ...keysOf(index),
  }));
  return {
    schema: { name, ...keysOf(table), ttlAttribute: ttl?.Enabled ? ttl.AttributeName : undefined, indexes },
    view: table.StreamSpecification?.StreamViewType,
  };
}

function plannedFunction(
  { name, source, bindings, settings }: FunctionSpec,
  metadata: DevMetadata,
): PlannedFunction {
  const needs = specNeeds(bindings);
  return {
    ...metadata,
    name,
    source: tableName(source.table),
    keyspace: source.keyspace,
    settings,
    needs: async () => needs,
  };
}
