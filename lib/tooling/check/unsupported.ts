import { COUCHBASE_MEMBERS, TABLE_READERS, TABLE_WRITERS } from '../../runtimes/script/members.ts';
import { problem, type Advice, type Problem } from './finding.ts';
import { isFunction, propertyName, type ParsedScript } from './parsed-script.ts';

export const SQL: Advice = {
  message: 'SQL++ (N1QL) is not supported.',
  remedy:
    'Use binding[key] for one document, or couchbase.query(binding, { partition, index }) for those of a partition key or an index.',
};
export const ANALYTICS: Advice = {
  message: 'Analytics queries are not supported.',
  remedy: 'Keep the aggregate in a table with couchbase.increment, or call an analytics service with curl.',
};
export const SEARCH: Advice = {
  message: 'Search queries are not supported.',
  remedy: 'Look documents up by an index with couchbase.query, or call a search service with curl.',
};
export const ASYNC: Advice = {
  message: 'A script is synchronous: async functions, await and promises are not supported.',
  remedy: 'Use the results of tables and curl directly, or write a module with defineFunction.',
};
export const MODULES: Advice = {
  message: 'A script cannot use import, export or require.',
  remedy:
    'Keep its code in one file of top-level functions, or write a module with defineFunction as its default export.',
};

/** The members of `couchbase` that take a table binding first. */
export const TABLE_WRITES: ReadonlySet<string> = new Set(TABLE_WRITERS);
export const TABLE_READS: ReadonlySet<string> = new Set(TABLE_READERS);
const MEMBERS: ReadonlySet<string> = new Set(COUCHBASE_MEMBERS);

export function* unsupportedFeatures(script: ParsedScript): Iterable<Problem> {
  for (const node of script.nodes) {
    if (isFunction(node) && node.async) yield problem('error', node, ASYNC);
    if (node.type === 'ImportExpression') yield problem('error', node, MODULES);
  }
  for (const { identifier } of script.usesOf('couchbase')) {
    const member = script.memberOf(identifier);
    const name = member && propertyName(member);
    if (!name || script.parent(member)?.type === 'UnaryExpression' || script.isWritten(member)) continue;
    if (/^n1ql/i.test(name)) yield problem('error', member, SQL);
    else if (/^analytics/i.test(name)) yield problem('error', member, ANALYTICS);
    else if (/^search/i.test(name)) yield problem('error', member, SEARCH);
    else if (!MEMBERS.has(name) && !(name in Object.prototype)) {
      yield problem('warning', member, {
        message: `couchbase.${name} does not exist.`,
        remedy: 'Check its spelling.',
      });
    }
  }
}
