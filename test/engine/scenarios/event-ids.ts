import { expect } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../lib/core/clock.ts';
import type { Simulation } from '../../../lib/local/index.ts';
import { documents, type Case } from './case.ts';

interface Delivery {
  readonly id: string;
  readonly eventId: string;
  readonly time: number;
}

/** Logs a `Delivery` for each call. Revision 1 then throws on a bad document. */
const logging: Pick<Case, 'script' | 'module'> = {
  script: `
    function note(meta) { log({ id: meta.id, eventId: meta.eventId, time: meta.time.getTime() }); }
    function OnUpdate(doc, meta) { note(meta); if (doc.bad && rev === 1) throw new Error('bad'); }
    function OnDelete(meta) { note(meta); }`,
  module: {
    onUpdate(doc, { id, eventId, time }, { log, rev }) {
      log({ id, eventId, time: time.getTime() });
      if (doc.bad && rev === 1) throw new Error('bad');
    },
    onDelete: ({ id, eventId, time }, { log }) => log({ id, eventId, time: time.getTime() }),
  },
};

async function deliveries(sim: Simulation): Promise<Delivery[]> {
  return (await sim.logs()).map((line) => JSON.parse(line) as Delivery);
}

/** The deliveries that the source's stream calls for, by its own records. */
function recorded(sim: Simulation): Delivery[] {
  const records: Delivery[] = [];
  const stop = sim.aws.dynamodb.table('source').stream!.read(({ id, time, json }) => {
    records.push({ id, eventId: JSON.parse(json).eventID, time: time - (time % SECOND) });
  });
  stop();
  return records;
}

export const eventIds: Case[] = [
  {
    name: 'a plan that goes free, pro, free makes three idempotency keys, however often it is delivered',
    script: `function OnUpdate(doc, meta) {
      curl('POST', api, { path: '/' + doc.plan, headers: { 'Idempotency-Key': meta.eventId }, body: doc });
    }`,
    module: {
      onUpdate: (doc, { eventId }, { api }) =>
        api.post(`/${doc.plan}`, doc, { headers: { 'Idempotency-Key': eventId } }),
    },
    async run({ sim, api }) {
      const pathsByKey = new Map<unknown, string>();
      api.answer = async (path, headers) => {
        pathsByKey.set(headers['idempotency-key'], path);
        // The first batch comes again once all three calls have been made.
        if (api.paths.length === 4) await sim.faults({});
      };
      await sim.deploy();
      await sim.pause();
      for (const plan of ['free', 'pro', 'free']) await sim.source.put('ann', { plan });
      await sim.faults({ redelivery: 1 });
      await sim.resume();
      await sim.settle();
      expect(api.paths.length).toBeGreaterThan(3);
      expect([...pathsByKey.values()]).toEqual(['/free', '/pro', '/free']);
    },
  },
  {
    name: 'a change keeps its id and time through a retry and two replays, though its item moves on',
    options: { retries: 1 },
    ...logging,
    async run({ sim, write, upgrade }) {
      await sim.deploy();
      await write({ a: { bad: true } });
      await sim.advance(HOUR);
      await sim.replay();
      await write({ a: { bad: false } });
      await upgrade(2);
      await sim.replay();
      const [failed, later] = recorded(sim);
      expect(await deliveries(sim)).toEqual([failed, failed, failed, failed, later, failed]);
    },
  },
  {
    name: 'an update and a delete keep their ids and times while they are parked',
    ...logging,
    async run({ sim }) {
      await sim.deploy();
      await sim.pause();
      await sim.source.put('a', {});
      await sim.advance(MINUTE);
      await sim.source.delete('a');
      const expected = recorded(sim);
      await sim.advance(25 * HOUR);
      expect((await sim.status()).parked).toBe(true);
      await sim.resume();
      await sim.advance(10 * MINUTE);
      expect(await deliveries(sim)).toEqual(expected);
    },
  },
  {
    name: 'equal documents have different ids, in a backfill and on every shard',
    options: { feedBoundary: 'everything', shards: 4 },
    ...logging,
    async run({ sim, write }) {
      await write(documents(20, () => ({ v: 0 })));
      await sim.advance(HOUR);
      await sim.deploy();
      await sim.advance(HOUR);
      await write(documents(20, () => ({ v: 1 })));
      await write(documents(20, () => ({ v: 0 })));
      const ids = (await deliveries(sim)).map(({ eventId }) => eventId);
      expect(ids).toHaveLength(60);
      expect(new Set(ids).size).toBe(60);
    },
  },
];
