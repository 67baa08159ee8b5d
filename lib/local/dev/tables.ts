import { UserError } from '../../core/errors.ts';
import type { KeyAttribute, TableSchema } from '../../core/items/item.ts';
import type { LocalDynamoDb } from '../aws/dynamodb.ts';
import { schemaFor } from '../simulator/simulated-table.ts';
import type { DevPlan } from './plan.ts';

const BOTH_IMAGES = 'NEW_AND_OLD_IMAGES';

/** The user's tables in `dev`. */
export class DevTables {
  private readonly made = new Map<string, Promise<unknown>>();

  constructor(
    private readonly dynamodb: LocalDynamoDb,
    private readonly plan: DevPlan,
    /** As `--keys` has them, by table. */
    private readonly keys: ReadonlyMap<string, string>,
    private readonly onCreate: (schema: TableSchema) => void,
  ) {}

  get names(): string[] {
    return [...this.made.keys()];
  }

  /** Creates the table unless it exists. */
  async ensure(name: string): Promise<void> {
    if (!this.made.has(name)) this.made.set(name, this.create(name));
    await this.made.get(name);
  }

  private async create(name: string): Promise<void> {
    if (this.dynamodb.tables.has(name)) return;
    const isSource = this.plan.functions.some(({ source }) => source === name);
    const { schema, view } = this.plan.tables.find((table) => table.schema.name === name) ?? {
      schema: schemaFor(name, keysFrom(this.keys.get(name))),
      view: isSource ? BOTH_IMAGES : undefined,
    };
    await this.dynamodb.createTable(schema, view);
    this.onCreate(schema);
  }
}

function keysFrom(text: string | undefined): { partitionKey?: KeyAttribute; sortKey?: KeyAttribute } {
  const [partitionKey, sortKey] = (text?.split(',') ?? []).map((part, index): KeyAttribute => {
    const [, name, type = 'S'] = /^([^:]+)(?::([SNB]))?$/.exec(part.trim()) ?? [];
    if (name !== undefined && index < 2) return { name, type: type as KeyAttribute['type'] };
    throw new UserError(
      `--keys cannot read "${text}". Write one or two names, each with :S, :N or :B if you like.`,
    );
  });
  return { partitionKey, sortKey };
}
