import { expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../../lib/core/clock.ts';
import { digest } from '../../../lib/core/items/content.ts';
import type { Item } from '../../../lib/core/items/item.ts';
import type { Simulation } from '../../../lib/local/index.ts';
import { send, stateRows } from '../../support/requests.ts';
import { start } from '../../support/simulate.ts';

/** Every change fails, so that the trigger that the handler got is stored where a test can read it. */
const script = `function OnUpdate(doc, meta) { log(meta.eventId, meta.time.getTime(), doc.v); throw new Error('no'); }`;

/** A change as version 0.1.0 stored it, with no source. */
const OLD_CHANGE =
  '{"kind":"change","eventId":"e1","id":"a","time":1700000000000,"item":{"_id":{"S":"a"},"v":{"N":"1"}}}';

const OLD_FAILURE: Item = {
  pk: { S: 'failure' },
  sk: { S: digest('e1') },
  v: { N: '1' },
  failure: { S: '{"id":"a","handler":"OnUpdate","error":"Error: no","at":1700000000000,"revision":"r"}' },
  payload: { S: OLD_CHANGE },
};

function putRow(sim: Simulation, row: Item): Promise<unknown> {
  return send(sim, 'PutItem', { TableName: sim.fn.state.schema.name, Item: row });
}

async function failedChanges(sim: Simulation): Promise<unknown[]> {
  const rows = await stateRows(sim, 'failure');
  return Promise.all(rows.map((row) => sim.fn.state.payloadOf(row)));
}

test('changes from the stream and from a backfill name their source', async () => {
  const sim = await start({ script, feedBoundary: 'everything' });
  await sim.source.put('scanned', {});
  await sim.advance(HOUR);
  await sim.deploy();
  await sim.advance(HOUR);
  await sim.source.put('streamed', {});
  await sim.settle();
  expect(await failedChanges(sim)).toMatchObject([{ source: 'source' }, { source: 'source' }]);
});

test('a failure of version 0.1.0 is listed, and is replayed with its id, its time and a source', async () => {
  const sim = await start({ script });
  await sim.source.put('a', { v: 1 });
  await sim.advance(HOUR);
  await sim.deploy();
  await putRow(sim, OLD_FAILURE);
  expect(await sim.failures()).toMatchObject([{ id: 'a', doc: { v: 1 } }]);
  await sim.replay();
  expect(await sim.logs()).toEqual(['e1 1700000000000 1']);
  expect(await failedChanges(sim)).toMatchObject([{ eventId: 'e1', source: 'source' }]);
});

test('a parked batch of version 0.1.0 is delivered with its ids, its times and a source', async () => {
  const sim = await start({ script });
  await sim.deploy();
  await sim.pause();
  await sim.source.put('a', { v: 1 });
  await sim.advance(21 * HOUR);
  const [parked] = await stateRows(sim, 'parked');
  const { pk, sk } = parked!;
  await putRow(sim, { pk: pk!, sk: sk!, v: { N: '1' }, payload: { S: `[${OLD_CHANGE}]` } });
  await sim.resume();
  await sim.advance(10 * MINUTE);
  expect(await sim.logs()).toEqual(['e1 1700000000000 1']);
  expect(await failedChanges(sim)).toMatchObject([{ eventId: 'e1', source: 'source' }]);
});
