import { onTestFinished } from 'vitest';
import { Aws } from '../../../lib/io/aws/aws.ts';
import { Requests } from '../../../lib/io/aws/requests.ts';
import { systemClock } from '../../../lib/core/clock.ts';
import type { Item } from '../../../lib/core/items/item.ts';
import { LocalAws } from '../../../lib/local/aws/local-aws.ts';
import { schemaFor } from '../../../lib/local/simulator/simulated-table.ts';
import { addressOf } from '../../../lib/io/tables/address.ts';
import { Tables } from '../../../lib/io/tables/tables.ts';

/** The tables `source` and `plain` on a local AWS, and the engine's way to them. */
export async function rig() {
  const aws = await LocalAws.start();
  const client = new Aws({ ...aws.clientConfig, retryDelayMs: 1 });
  onTestFinished(() => aws.close().then(() => client.destroy()));
  for (const name of ['source', 'plain'])
    await aws.dynamodb.createTable(schemaFor(name), 'NEW_AND_OLD_IMAGES');
  let ids = 0;
  return {
    aws,
    tables: () =>
      new Tables(
        { clock: systemClock, stateTable: 'owner' },
        new Requests({ aws: client, clock: systemClock }),
        'source',
      ),
    /** An address that nothing has used. */
    address: (table: string) => addressOf(aws.dynamodb.table(table).schema, `k${ids++}`),
    put: (TableName: string, Item: Item) => aws.dynamodb.handle('PutItem', { TableName, Item }),
    get: async (TableName: string, id: string) =>
      (await aws.dynamodb.handle('GetItem', { TableName, Key: { _id: { S: id } } }))['Item'] as
        | Item
        | undefined,
  };
}
