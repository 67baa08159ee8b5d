import { expect } from 'vitest';
import { deferred } from '../../../lib/core/deferred.ts';
import { after, before, writesTo } from '../../support/requests.ts';
import { documents, type Scene } from '../scenarios/case.ts';
import { RUNTIMES, testEachKind, type Code } from './kinds.ts';
import { addFromOutside, crash, expectResult, writeTogether } from './steps.ts';
import { additions } from './totals.ts';

const aroundWrites: Code = {
  script: `
    function add(id) { dst[id] = { count: (dst[id] || { count: 0 }).count + 1 }; }
    function ask(path) { log(path); curl('GET', api, { path: path }); }
    function OnUpdate(doc, meta) {
      ask('/before/' + meta.id);
      add('first');
      ask('/between/' + meta.id);
      add('second');
      ask('/after/' + meta.id);
    }`,
  module: {
    async onUpdate(_doc, { id }, { dst, api, log }) {
      log(`/before/${id}`);
      await api.get(`/before/${id}`);
      await dst.put('first', { count: ((await dst.get('first'))?.count ?? 0) + 1 });
      log(`/between/${id}`);
      await api.get(`/between/${id}`);
      await dst.put('second', { count: ((await dst.get('second'))?.count ?? 0) + 1 });
      log(`/after/${id}`);
      await api.get(`/after/${id}`);
    },
  },
};

/** Writes an item twice from one variable. The document says which field the second write adds to. */
const writesTwice: Code = {
  script: `function OnUpdate(doc) {
    var job = dst.job;
    job.state = 'sending';
    job.tries++;
    dst.job = job;
    curl('GET', api, { path: '/send' });
    job.state = 'sent';
    job[doc.field]++;
    dst.job = job;
  }`,
  module: {
    async onUpdate({ field }, _meta, { dst, api }) {
      const job = await dst.get('job');
      job.state = 'sending';
      job.tries++;
      await dst.put('job', job);
      await api.get('/send');
      job.state = 'sent';
      job[field]++;
      await dst.put('job', job);
    },
  },
};

const NEW_JOB = { state: 'new', tries: 0, sent: 0, views: 0 };

testEachKind([
  {
    name: 'requests before, between and after contended writes are sent once, and lines are logged once',
    options: { shards: 4 },
    ...aroundWrites,
    async run(scene) {
      const { sim, api } = scene;
      await sim.deploy();
      const changes = additions(16);
      await writeTogether(sim, changes);
      await expectResult(scene, { first: { count: 16 }, second: { count: 16 } });
      const paths = Object.keys(changes).flatMap((id) => [`/before/${id}`, `/between/${id}`, `/after/${id}`]);
      expect(api.paths.toSorted()).toEqual(paths.toSorted());
      expect((await sim.logs()).toSorted()).toEqual(paths.toSorted());
    },
  },
  {
    name: 'a request leaves only once the writes before it are stored',
    kinds: RUNTIMES,
    ...aroundWrites,
    async run({ sim, api, write, dst }) {
      await sim.deploy();
      const stored: string[][] = [];
      api.answer = async () => void stored.push(Object.keys(await dst()));
      await write({ a: {} });
      expect(stored).toEqual([[], ['first'], ['first', 'second']]);
    },
  },
  ...['first', 'second'].map((id) => ({
    name: `a crash just after the ${id} commit repeats neither a write nor the requests before it`,
    ...aroundWrites,
    async run(scene: Scene) {
      await scene.sim.deploy();
      after(scene.sim, writesTo('dst', id), crash);
      await scene.write({ a: {} });
      await expectResult(scene, { first: { count: 1 }, second: { count: 1 } });
      expect(scene.api.paths).toEqual(['/before/a', '/between/a', '/after/a']);
    },
  })),
  {
    name: 'a request between a read and its write is sent once',
    kinds: RUNTIMES,
    options: { shards: 2 },
    script: `function OnUpdate(doc, meta) {
      var total = dst.total || { count: 0 };
      curl('GET', api, { path: '/' + meta.id });
      dst.total = { count: total.count + 1 };
    }`,
    module: {
      async onUpdate(_doc, { id }, { dst, api }) {
        const total = await dst.get('total');
        await api.get(`/${id}`);
        await dst.put('total', { count: (total?.count ?? 0) + 1 });
      },
    },
    async run(scene) {
      await scene.sim.deploy();
      await writeTogether(scene.sim, additions(12));
      await expectResult(scene, { total: { count: 12 } });
      expect(scene.api.paths).toHaveLength(12);
    },
  },
  {
    name: 'a request is sent again if a conflict has changed its content',
    kinds: RUNTIMES,
    script: `function OnUpdate() {
      var count = dst.total.count + 1;
      dst.total = { count: count, status: curl('GET', api, { path: '/' + count }).status };
    }`,
    module: {
      async onUpdate(_doc, _meta, { dst, api }) {
        const count = (await dst.get('total')).count + 1;
        const { status } = await api.get(`/${count}`);
        await dst.put('total', { count, status });
      },
    },
    async run(scene) {
      const { sim, api } = scene;
      await sim.table('dst').put('total', { count: 0 });
      await sim.deploy();
      api.answer = (path) => 200 + Number(path.slice(1));
      before(sim, writesTo('dst'), () => addFromOutside(sim, 'total', 'count'));
      await scene.write({ a: {} });
      await expectResult(scene, { total: { count: 2, status: 202 } });
      expect(api.paths).toEqual(['/1', '/2']);
    },
  },
  {
    name: 'calls that look up one item of a table that they write run side by side',
    script: `function OnUpdate(doc, meta) {
      var rate = dst.rates.eur;
      curl('GET', api, { path: '/' + meta.id });
      dst[meta.id] = { sum: (dst[meta.id] || { sum: 0 }).sum + rate };
    }`,
    module: {
      async onUpdate(_doc, { id }, { dst, api }) {
        const { eur } = await dst.get('rates');
        await api.get(`/${id}`);
        await dst.put(id, { sum: ((await dst.get(id))?.sum ?? 0) + eur });
      },
    },
    options: { timeout: 5000 },
    async run(scene) {
      const { sim, api } = scene;
      await sim.table('dst').put('rates', { eur: 2 });
      await sim.deploy();
      // No request is answered until all have arrived, so calls that took turns would time out.
      const allArrived = deferred();
      api.answer = () => (api.paths.length === 4 ? allArrived.resolve() : allArrived.promise);
      await writeTogether(sim, additions(4));
      await expectResult(scene, { rates: { eur: 2 }, ...documents(4, () => ({ sum: 2 })) });
      expect(api.paths).toHaveLength(4);
    },
  },
  {
    name: 'a second write from the same variable keeps what another writer changed during the request',
    ...writesTwice,
    async run(scene) {
      const { sim, api } = scene;
      await sim.table('dst').put('job', NEW_JOB);
      await sim.deploy();
      api.answer = () => addFromOutside(sim, 'job', 'views');
      await scene.write({ a: { field: 'sent' } });
      await expectResult(scene, { job: { state: 'sent', tries: 1, sent: 1, views: 1 } });
      expect(api.paths).toEqual(['/send']);
    },
  },
  {
    name: 'a number that both writes set, and another writer changed between them, fails the call, and says why',
    kinds: RUNTIMES,
    ...writesTwice,
    async run({ sim, api, write, dst }) {
      await sim.table('dst').put('job', NEW_JOB);
      await sim.deploy();
      api.answer = () => addFromOutside(sim, 'job', 'tries');
      await write({ a: { field: 'tries' } });
      expect(await sim.failures()).toMatchObject([
        { id: 'a', error: expect.stringContaining('wrote "tries" of job in dst a second time') },
      ]);
      expect(await dst()).toEqual({ job: { state: 'sending', tries: 2, sent: 0, views: 0 } });
    },
  },
  {
    name: 'a second write from the same variable is made once after a crash',
    kinds: ['module'],
    ...writesTwice,
    async run(scene) {
      const { sim } = scene;
      await sim.table('dst').put('job', NEW_JOB);
      await sim.deploy();
      before(sim, writesTo('dst', '"S":"sent"'), async (call) => {
        await addFromOutside(sim, 'job', 'views');
        crash(call);
      });
      await scene.write({ a: { field: 'tries' } });
      await expectResult(scene, { job: { state: 'sent', tries: 2, sent: 0, views: 1 } });
    },
  },
]);
