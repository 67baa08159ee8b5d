import type { Entry } from '../../tooling/load/entry.ts';
import type { TableSchema } from '../../core/items/item.ts';
import type { Keyspace, Settings } from '../../core/spec/spec.ts';
import type { InferredBindings } from './inferred-bindings.ts';

/** What `dev` is to run. */
export interface DevPlan {
  /** Those that a template defines. Any other that a function names is made when it is needed. */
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
  readonly entry: string;
  /** Which function of an export. */
  readonly function?: string;
  readonly source: string;
  readonly keyspace?: Keyspace;
  readonly environment?: Readonly<Record<string, string>>;
  readonly batchSize?: number;
  /** Left out, they come from the file. */
  readonly settings?: Settings;
  /** Asked at every save. */
  needs(entry: Entry): Promise<InferredBindings>;
}
