import { defineFunction, timer, writableTable } from '../../lib/index.ts';
import type { FunctionOptions } from '../../lib/local/index.ts';

/** An outside write. It tells the function what to do with it. */
export interface Doc {
  /** Unique, and growing with every outside write. */
  v: number;
  /** Write back, delete the item, or write another item of the source. */
  act?: 'stamp' | 'drop' | 'spawn' | 'none';
  /** Earlier revisions throw. */
  needs?: number;
  /** Replaces the item's timer. Without it, that timer is cancelled. */
  due?: number;
  /** Adds a timer that nothing cancels. */
  once?: number;
  /** The function's own: the `v` that it stamped, and how often. */
  stamped?: number;
  stamps?: number;
}

/** What a call leaves in `trail`, and then in `mirror`. A delete has the `v` of the item that went. */
export interface Copy {
  v: number;
  gone?: boolean;
}

export interface Ring {
  id: string;
  v: number;
  due: number;
  kind: 'item' | 'once' | 'deploy';
}

/** Each call logs one of these first. */
export type Line = { rev: number } & (
  | { handler: 'deploy' }
  | { handler: 'update'; id: string; doc: Doc }
  | { handler: 'delete'; id: string; v: number }
  | { handler: 'ring'; ring: Ring }
);

export interface Version {
  rev: number;
  /** Its OnDeploy throws, after its writes. */
  broken: boolean;
}

const bindings = { trail: { table: 'trail' }, mirror: { table: 'mirror' }, rates: { table: 'rates' } };

/** One function, written for each runtime. */
export const programs = {
  script: ({ rev, broken }: Version): FunctionOptions => ({
    bindings: { ...bindings, src: { table: 'source' } },
    script: `
      function OnDeploy() {
        log({ rev: ${rev}, handler: 'deploy' });
        rates.current = { rev: ${rev} };
        var due = Date.now() + 20000;
        createTimer(Ring, new Date(due), 'deploy', { id: 'deploy', v: ${rev}, due: due, kind: 'deploy' });
        if (${broken}) throw new Error('broken on purpose');
      }
      function OnUpdate(doc, meta) {
        var id = meta.id, v = doc.v;
        log({ rev: ${rev}, handler: 'update', id: id, doc: doc });
        if (doc.needs > ${rev}) throw new Error('too new');
        trail[id] = { v: v };
        if (doc.due) createTimer(Ring, new Date(doc.due), id, { id: id, v: v, due: doc.due, kind: 'item' });
        else cancelTimer(Ring, id);
        if (doc.once) createTimer(Ring, new Date(doc.once), null, { id: id, v: v, due: doc.once, kind: 'once' });
        mirror[id] = { v: v };
        if (doc.act === 'stamp') src[id] = Object.assign(doc, { stamped: v, stamps: (doc.stamps || 0) + 1 });
        if (doc.act === 'drop') delete src[id];
        if (doc.act === 'spawn') src['child-' + id] = { v: v };
      }
      function OnDelete(meta) {
        var copy = { v: meta.previous.v, gone: true };
        log({ rev: ${rev}, handler: 'delete', id: meta.id, v: copy.v });
        trail[meta.id] = copy;
        cancelTimer(Ring, meta.id);
        mirror[meta.id] = copy;
      }
      function Ring(ring) {
        log({ rev: ${rev}, handler: 'ring', ring: ring });
        rates['rang ' + ring.kind + ' ' + ring.v] = ring;
      }`,
  }),

  module: ({ rev, broken }: Version): FunctionOptions => ({
    bindings,
    retries: 0,
    definition: defineFunction(
      {
        source: writableTable<Doc>(),
        bindings: {
          trail: writableTable<Copy>(),
          mirror: writableTable<Copy>(),
          rates: writableTable<object>(),
        },
        timers: { ring: timer<Ring>() },
      },
      {
        async onDeploy(_action, { log, rates, createTimer, now }) {
          log({ rev, handler: 'deploy' });
          await rates.put('current', { rev });
          const due = now() + 20_000;
          await createTimer('ring', new Date(due), 'deploy', { id: 'deploy', v: rev, due, kind: 'deploy' });
          if (broken) throw new Error('broken on purpose');
        },
        async onUpdate(doc, { id }, { log, source, trail, mirror, createTimer, cancelTimer }) {
          const { v, due, once, act, needs = 0, stamps = 0 } = doc;
          log({ rev, handler: 'update', id, doc });
          if (needs > rev) throw new Error('too new');
          // Not awaited: the engine must keep the order all the same.
          void trail.put(id, { v });
          if (due) void createTimer('ring', new Date(due), id, { id, v, due, kind: 'item' });
          else await cancelTimer('ring', id);
          if (once) await createTimer('ring', new Date(once), null, { id, v, due: once, kind: 'once' });
          void mirror.put(id, { v });
          if (act === 'stamp') await source.put(id, { ...doc, stamped: v, stamps: stamps + 1 });
          if (act === 'drop') await source.delete(id);
          if (act === 'spawn') await source.put(`child-${id}`, { v });
        },
        async onDelete({ id, previous }, { log, trail, mirror, cancelTimer }) {
          const copy = { v: previous!.v, gone: true };
          log({ rev, handler: 'delete', id, v: copy.v });
          await trail.put(id, copy);
          await cancelTimer('ring', id);
          await mirror.put(id, copy);
        },
        async ring(ring, { log, rates }) {
          log({ rev, handler: 'ring', ring });
          await rates.put(`rang ${ring.kind} ${ring.v}`, ring);
        },
      },
    ),
  }),
};
