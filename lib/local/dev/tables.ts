import { UserError } from '../../core/errors.ts';
import type { KeyAttribute, TableSchema } from '../../core/items/item.ts';
import type { LocalDynamoDb } from '../aws/dynamodb.ts';
import { schemaFor } from '../simulator/simulated-table.ts';
import type { DevPlan, PlannedTable } from './plan.ts';

const BOTH_IMAGES = 'NEW_AND_OLD_IMAGES';

/** The user's tables in `dev`. */
export class DevTables {
  private readonly creations = new Map<string, Promise<unknown>>();

  constructor(
    private readonly dynamodb: LocalDynamoDb,
    private readonly plan: DevPlan,
    /** The text of `--keys`, by table. */
    private readonly keys: ReadonlyMap<string, string>,
    private readonly onCreate: (schema: TableSchema) => void,
  ) {}

  /** Creates the table unless it exists. Functions that ask for one table at the same time share its creation. */
  async ensure(name: string): Promise<void> {
    if (!this.creations.has(name)) this.creations.set(name, this.create(name));
    await this.creations.get(name);
  }

  /** Refuses `--keys` for a table that no function uses, or whose keys a template defines. */
  checkKeysWereUsed(): void {
    const unplanned = [...this.creations.keys()].filter((name) => !this.planned(name));
    const unused = [...this.keys.keys()].find((name) => !unplanned.includes(name));
    if (unused === undefined) return;
    throw new UserError(
      `--keys cannot apply to ${unused}. The tables without keys of their own are: ${unplanned.join(', ') || 'none'}.`,
    );
  }

  private async create(name: string): Promise<void> {
    if (this.dynamodb.tables.has(name)) return;
    const { schema, view } = this.planned(name) ?? this.defaultTable(name);
    await this.dynamodb.createTable(schema, view);
    this.onCreate(schema);
  }

  private planned(name: string): PlannedTable | undefined {
    return this.plan.tables.find(({ schema }) => schema.name === name);
  }

  private defaultTable(name: string): PlannedTable {
    const keys = this.keys.get(name);
    const isSource = this.plan.functions.some(({ source }) => source === name);
    return {
      schema: schemaFor(name, keys === undefined ? {} : parseKeys(keys)),
      view: isSource ? BOTH_IMAGES : undefined,
    };
  }
}

/** Reads a text such as `shop,no:N`. */
function parseKeys(text: string): { partitionKey?: KeyAttribute; sortKey?: KeyAttribute } {
  const attributes = text.split(',').map(parseKey);
  if (attributes.length > 2 || attributes.includes(undefined)) {
    throw new UserError(
      `--keys cannot read "${text}". Write one or two names, each with :S, :N or :B if you like.`,
    );
  }
  const [partitionKey, sortKey] = attributes;
  return { partitionKey, sortKey };
}

function parseKey(text: string): KeyAttribute | undefined {
  const { name, type = 'S' } = /^(?<name>[^:]+)(?::(?<type>[SNB]))?$/.exec(text.trim())?.groups ?? {};
  return name === undefined ? undefined : { name, type: type as KeyAttribute['type'] };
}
