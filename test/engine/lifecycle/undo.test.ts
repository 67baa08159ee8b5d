import { expect, test } from 'vitest';
import { HOUR, SECOND } from '../../../lib/core/clock.ts';
import { AwsError } from '../../../lib/local/aws/protocol.ts';
import { revision } from '../../rig/revision.ts';
import { startApi } from '../../support/api.ts';
import { deployed, dst, src } from '../../support/simulate.ts';

/** Of each kind of write. */
const COUNT = 700;

const wrecker = revision(
  'v2',
  `for (let i = 0; i < ${COUNT}; i++) {
    dst['kept' + i] = 'overwritten';
    dst['new' + i] = 'created';
    delete dst['doomed' + i];
  }
  src['own'] = { by: 'v2' };
  createTimer(tick, new Date(), 'extra', 'v2');
  curl('GET', api, {});
  throw new Error('no rates');`,
);

test.each([
  ['fails', 'no rates'],
  ['is killed', 'Runtime.ExitError'],
])(
  'an OnDeploy that overwrites, creates and deletes 2,100 items, replaces a timer and %s changes nothing',
  async (how, message) => {
    const api = await startApi();
    const sim = await deployed({ script: revision('v1'), bindings: { dst, src, api: { url: api.url } } });
    const table = sim.table('dst');
    for (let i = 0; i < COUNT; i++)
      await Promise.all([table.put(`kept${i}`, { i }), table.put(`doomed${i}`, [i])]);
    const snapshot = () => Promise.all([table.all(), sim.source.all(), sim.timers()]);
    const before = await snapshot();
    let during;
    api.answer = async () => {
      during = await snapshot();
      await table.put('kept7', 'by an outsider');
      if (how === 'is killed')
        sim.aws.lambda
          .running()
          .find(({ lambda }) => lambda.includes('onDeploy'))!
          .kill();
    };
    // The first task of the undo runs out of time, so another has to go on from its cursor.
    let [slices, delayed] = [0, false];
    sim.aws.states.hooks.add((state, moment) => state === 'Undo' && moment === 'before' && slices++);
    sim.aws.interceptors.add(({ action, caller }, proceed) => {
      if (slices > 0 && !delayed && action === 'Query' && caller?.lambda.includes('control')) {
        delayed = true;
        sim.aws.timeline.jumpTo(sim.aws.timeline.now() + 21 * SECOND);
      }
      return proceed();
    });
    await expect(sim.update({ script: wrecker })).rejects.toThrow(message);
    expect(slices).toBeGreaterThan(1);

    expect(Object.values(during[0]).filter((doc) => doc === 'overwritten' || doc === 'created')).toHaveLength(
      2 * COUNT,
    );
    expect([during[0].doomed0, during[1], during[2].map(({ context }) => context)]).toEqual([
      undefined,
      { own: { by: 'v2' } },
      ['v2', 'v2'],
    ]);
    expect(await snapshot()).toEqual([{ ...before[0], kept7: 'by an outsider' }, before[1], before[2]]);
    await sim.advance(25 * HOUR);
    expect([await table.get('tick'), await table.get('own')]).toEqual(['v1 for v1', undefined]);
    expect(await sim.logs()).toEqual(['v1 deploy', 'v2 resume']);
  },
  180_000,
);

test.each(['ResourceNotFoundException', 'AccessDeniedException', 'ValidationException'])(
  'a table that answers an undo only with %s is reported, and does not keep the gate shut',
  async (name) => {
    const sim = await deployed({ script: revision('v1'), bindings: { dst } });
    sim.aws.interceptors.add(({ caller, input }, proceed) =>
      caller?.lambda.includes('control') && Object.hasOwn(input['RequestItems'] ?? {}, 'dst')
        ? Promise.reject(new AwsError(name, 'Not this table.'))
        : proceed(),
    );
    await expect(sim.update({ script: revision('v2', `throw new Error('no rates');`) })).rejects.toThrow(
      /no rates[^]*could not be undone: .*Not this table[^]*still running/,
    );
    expect(await sim.timers()).toMatchObject([{ context: 'v1' }]);
  },
);
