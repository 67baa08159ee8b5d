import { fileURLToPath } from 'node:url';

/** A function that spins or hoards memory when a document tells it to. */
export const unruly = {
  script: `
    function misbehave(how) {
      if (how === 'spin') for (;;);
      var hoard = [];
      if (how === 'hoard') for (;;) hoard.push(new Array(1e6).fill(0.5));
    }
    function OnDeploy() { aux.began = {}; misbehave((aux.deploy || {}).how); }
    function OnUpdate(doc, meta) {
      if (doc.later) return createTimer(Ring, new Date(Date.now() + 60000), meta.id, { id: meta.id, how: doc.how });
      misbehave(doc.how);
      dst[meta.id] = {};
    }
    function Ring(context) { misbehave(context.how); dst[context.id] = {}; }`,
  module: fileURLToPath(new URL('fixtures/unruly.ts', import.meta.url)),
};
