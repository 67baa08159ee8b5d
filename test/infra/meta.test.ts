import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../lib/core/clock.ts';
import { app } from '../rig/apps.ts';
import { running } from './steps.ts';

const sources = {
  'fn.js': `function OnUpdate(doc, meta) { dst[meta.eventId] = meta.time.getTime(); }`,
  'fn.ts': `
    import { defineFunction, table, writableTable } from 'tablewake';
    export default defineFunction({ source: table(), bindings: { dst: writableTable() } }, {
      onUpdate: (_, { eventId, time }, { dst }) => dst.put(eventId, time.getTime()),
    });`,
};

test.each(Object.entries(sources))("the bundle of %s gets each record's id and time", async (name, code) => {
  const rig = await running(app(code, {}, name));
  const source = rig.table('Source');
  const expected: Record<string, number> = {};
  rig.aws.dynamodb.table(source.name).stream!.read(({ json }) => {
    const { eventID, dynamodb } = JSON.parse(json);
    expected[eventID] = dynamodb.ApproximateCreationDateTime * SECOND;
  });
  for (const plan of ['free', 'pro', 'free']) {
    await source.put('ann', { plan });
    await rig.aws.advance(MINUTE);
  }
  expect(Object.keys(expected)).toHaveLength(3);
  expect(await rig.table('Dst').all()).toEqual(expected);
});
