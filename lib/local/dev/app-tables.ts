import { isDeepStrictEqual } from 'node:util';
import { keyAttributes } from '../../core/items/item.ts';
import { decodeKeys, type TableDefinition } from '../../core/items/key-schema.ts';
import { DUE_INDEX } from '../../engine/state/rows.ts';
import { tableName } from '../simulator/table-names.ts';
import type { Resource, Stack } from './assembly.ts';
import type { PlannedTable } from './plan.ts';

const TABLE_TYPES = ['AWS::DynamoDB::Table', 'AWS::DynamoDB::GlobalTable'];

interface TableProperties extends TableDefinition {
  /** It is a string, unless it is known only at deploy time. */
  readonly TableName?: unknown;
  readonly TimeToLiveSpecification?: { AttributeName: string; Enabled: boolean };
  readonly StreamSpecification?: { StreamViewType: string };
}

interface TemplateTable {
  readonly resource: Resource;
  readonly properties: TableProperties;
  /** The name that the user gave it. */
  readonly ownName?: string;
  /** Names made from its construct path: the last part, then the last two, and so on. */
  readonly pathNames: readonly string[];
  /** The longest of `pathNames`. */
  readonly fullName: string;
}

/** The user's tables in a synthesised CDK app. State tables are left out, because `dev` makes its own. */
export function appTables(stacks: readonly Stack[]): Map<Resource, PlannedTable> {
  const tables = stacks
    .flatMap(({ template }) => Object.entries(template.Resources ?? {}))
    .filter(([, resource]) => TABLE_TYPES.includes(resource.Type))
    .map(([logicalId, resource]) => templateTable(logicalId, resource))
    .filter(({ properties }) => !isStateTable(properties));
  return new Map(
    tables.map((table) => [table.resource, plannedTable(localName(table, tables), table.properties)]),
  );
}

function templateTable(logicalId: string, resource: Resource): TemplateTable {
  const properties: TableProperties = resource.Properties ?? {};
  const path = (resource.Metadata?.['aws:cdk:path'] as string | undefined) ?? logicalId;
  // CDK gives these two ids to a construct's main child, so they tell no table from another.
  const parts = path
    .split('/')
    .filter((part, index) => index === 0 || (part !== 'Resource' && part !== 'Default'));
  return {
    resource,
    properties,
    ownName: typeof properties.TableName === 'string' ? properties.TableName : undefined,
    pathNames: parts.map((_, index) => tableName(parts.slice(-(index + 1)).join('-'))),
    fullName: tableName(parts.join('-')),
  };
}

/** A template does not mark a state table, so it is recognised by its keys and its index of due timers. */
function isStateTable(properties: TableProperties): boolean {
  if (properties.GlobalSecondaryIndexes?.[0]?.IndexName !== DUE_INDEX.name) return false;
  const table = decodeKeys(properties);
  const keyNames = [table, ...table.indexes.slice(0, 1)].flatMap(keyAttributes).map(({ name }) => name);
  return isDeepStrictEqual(keyNames, ['pk', 'sk', DUE_INDEX.partitionKey.name, DUE_INDEX.sortKey.name]);
}

/** A table's own name if it is the first to have it, or else as little of its path as tells it from the others. */
function localName(table: TemplateTable, all: readonly TemplateTable[]): string {
  if (table.ownName && all.find(({ ownName }) => ownName === table.ownName) === table) return table.ownName;
  const others = all.filter((other) => other !== table);
  const taken = new Set(others.flatMap(({ ownName, pathNames }) => ownName ?? pathNames));
  return table.pathNames.find((name) => !taken.has(name)) ?? table.fullName;
}

function plannedTable(name: string, properties: TableProperties): PlannedTable {
  const ttl = properties.TimeToLiveSpecification;
  return {
    schema: { name, ...decodeKeys(properties), ttlAttribute: ttl?.Enabled ? ttl.AttributeName : undefined },
    view: properties.StreamSpecification?.StreamViewType,
  };
}
