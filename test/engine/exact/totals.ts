// The usual ways to add 1 to the field `count` of the item in `dst` that a document names as `to`.
import { documents, type Doc } from '../scenarios/case.ts';
import type { Code } from './kinds.ts';

export const getAndPut: Code = {
  script: `function OnUpdate(doc) {
    var total = dst[doc.to] || { count: 0 };
    total.count++;
    dst[doc.to] = total;
  }`,
  module: {
    async onUpdate({ to }, _meta, { dst }) {
      const total = await dst.get(to);
      await dst.put(to, { count: (total?.count ?? 0) + 1 });
    },
  },
};

export const counter: Code = {
  script: `function OnUpdate(doc) { couchbase.increment(dst, { id: doc.to }); }`,
  module: {
    async onUpdate({ to }, _meta, { dst }) {
      await dst.increment(to);
    },
  },
};

export const casLoop: Code = {
  script: `function OnUpdate(doc) {
    for (;;) {
      var read = couchbase.get(dst, { id: doc.to });
      var written = read.success
        ? couchbase.replace(dst, read.meta, { count: read.doc.count + 1 })
        : couchbase.insert(dst, { id: doc.to }, { count: 1 });
      if (written.success) return;
    }
  }`,
  module: {
    async onUpdate({ to }, _meta, { dst }) {
      await dst.update(to, (total) => ({ count: (total?.count ?? 0) + 1 }));
    },
  },
};

/** Documents that each add to the item `total`. */
export function additions(count: number): Record<string, Doc> {
  return documents(count, () => ({ to: 'total' }));
}
