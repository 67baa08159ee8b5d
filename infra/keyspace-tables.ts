import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import { UserError } from '../lib/core/errors.ts';
import type { Keyspace } from '../lib/core/spec/spec.ts';
import { keyspaceName, type ExportedFunction } from '../lib/tooling/load/export.ts';

interface AliasedKeyspace {
  readonly alias: string;
  readonly keyspace: Keyspace;
}

/** Matches the `tables` prop of `fromCouchbaseExport` with the keyspaces that the export uses. */
export class KeyspaceTables {
  private readonly used: readonly AliasedKeyspace[];
  private readonly byKeyspaceName = new Map<string, ITable>();

  constructor(
    private readonly file: string,
    fn: ExportedFunction,
    tables: Readonly<Record<string, ITable>>,
  ) {
    const bound = Object.entries(fn.tables).map(([alias, { keyspace }]) => ({ alias, keyspace }));
    this.used = [{ alias: 'source', keyspace: fn.keyspace }, ...bound];
    for (const [key, table] of Object.entries(tables)) {
      const name = this.keyspaceMeantBy(key);
      const earlier = this.byKeyspaceName.get(name);
      if (earlier && earlier !== table)
        throw new UserError(`"tables" gives two different tables for the keyspace ${name}. Keep one.`);
      this.byKeyspaceName.set(name, table);
    }
  }

  get(keyspace: Keyspace): ITable {
    const name = keyspaceName(keyspace);
    const table = this.byKeyspaceName.get(name);
    if (table) return table;
    throw new UserError(
      `${this.file} uses the keyspace ${name}. Give its table: tables: { '${name}': table }.`,
    );
  }

  /** A key is first tried as an alias or a full name, and then as the name of a collection or a bucket. */
  private keyspaceMeantBy(key: string): string {
    const exact = this.used.filter(({ alias, keyspace }) => key === alias || key === keyspaceName(keyspace));
    const partial = this.used.filter(
      ({ keyspace }) => key === keyspace.collection_name || key === keyspace.bucket_name,
    );
    const [name, ...others] = distinctNames(exact.length > 0 ? exact : partial);
    if (name !== undefined && others.length === 0) return name;

    const meaning = name === undefined ? 'no keyspace' : 'several keyspaces';
    throw new UserError(
      `"tables" has the key "${key}", which names ${meaning} of ${this.file}. Use one of ${distinctNames(this.used).join(', ')}.`,
    );
  }
}

function distinctNames(keyspaces: readonly AliasedKeyspace[]): string[] {
  return [...new Set(keyspaces.map(({ keyspace }) => keyspaceName(keyspace)))];
}
