import type { TableSchema } from '../../core/items/item.ts';
import type { BindingSpecs, Keyspace, Settings } from '../../core/spec/spec.ts';

/** What `dev` is to run. */
export interface DevPlan {
  /** The tables that a template defines. Any other table that a function names is created when it is needed. */
  readonly tables: readonly PlannedTable[];
  readonly functions: readonly PlannedFunction[];
}

export interface PlannedTable {
  readonly schema: TableSchema;
  /** The view type of its stream. */
  readonly view?: string;
}

export interface PlannedFunction {
  readonly name: string;
  /** The path of the script, module or export. It is read again at every save. */
  readonly entry: string;
  /** Which function of an export. */
  readonly function?: string;
  /** The name of the table that it listens to. */
  readonly source: string;
  readonly keyspace?: Keyspace;
  readonly environment?: Readonly<Record<string, string>>;
  readonly batchSize?: number;
  /** The bindings in its template. Without a template, they are inferred from the file at every save. */
  readonly bindings?: BindingSpecs;
  /** The settings in its template. Without a template, they are those of the export, or the defaults. */
  readonly settings?: Settings;
}
