import type { LocalDynamoDb } from '../aws/dynamodb.ts';
import type { SimulateOptions, TableOption } from './options.ts';
import type { Prepared } from './prepare.ts';
import { schemaFor } from './simulated-table.ts';
import { boundTables, keyspaceTable, SOURCE, tableName } from './table-names.ts';

/** Creates the source, the bound tables and those in `options.tables`, except those that already exist. */
export async function createTables(
  dynamodb: LocalDynamoDb,
  { tables = {} }: SimulateOptions,
  { bindings, exported }: Prepared,
): Promise<void> {
  const optionByTable = new Map<string, TableOption>();
  for (const [name, option] of Object.entries(tables))
    optionByTable.set(keyspaceTable(exported, name) ?? tableName(name), option);

  const wanted = new Set([SOURCE, ...Object.values(boundTables(bindings)), ...optionByTable.keys()]);
  const missing = [...wanted].filter((name) => !dynamodb.tables.has(name));
  await Promise.all(
    missing.map((name) => {
      const view = name === SOURCE ? 'NEW_AND_OLD_IMAGES' : undefined;
      return dynamodb.createTable(schemaFor(name, optionByTable.get(name)), view);
    }),
  );
}
