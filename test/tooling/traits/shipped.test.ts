// The traits of the benchmark's workloads and of the examples, where a needless "stateful" would cost the most.
import { expect, test } from 'vitest';
import overdue from '../../../examples/overdue-orders/overdue.ts';
import type { BindingSpecs } from '../../../lib/core/spec/spec.ts';
import { loadEntry, type ModuleEntry, type ScriptEntry } from '../../../lib/tooling/load/entry.ts';
import { codeTraits } from '../../../lib/tooling/traits/traits.ts';
import { specOf } from '../../bench/deployment.ts';
import * as modules from '../../bench/modules.ts';
import { scripts, type Workload } from '../../bench/workloads.ts';

const definitions = { ...modules };
const traits = (statefulTables: string[]) => ({
  statefulTables,
  mayHaveOwnClients: false,
  readsTotals: false,
  usesWholeDocument: expect.any(Boolean),
});
const writable = (...names: string[]): BindingSpecs =>
  Object.fromEntries(names.map((table) => [table, { kind: 'table', table, access: 'rw' }]));

test.each(Object.keys(scripts) as Workload[])('the workload %s', (workload) => {
  const expected = traits(workload === 'counter' ? ['output'] : []);
  const module = specOf('module', workload, 'http://127.0.0.1');
  const code = { kind: 'definition', definition: definitions[workload] } as const;
  expect(specOf('script', workload, 'http://127.0.0.1').traits).toEqual(expected);
  expect(module.traits).toEqual(expected);
  expect(codeTraits({ code, bindings: module.bindings, sourceTable: 'source' })).toEqual(expected);
});

test.each<[string, BindingSpecs, string[]]>([
  ['archive/archive.js', writable('tickets', 'archive'), ['tickets']],
  ['cascade-delete/cascade.js', writable('orders'), ['orders']],
  ['overdue-orders/overdue.ts', writable('overdue'), []],
  // A timer refreshes the prices that OnUpdate reads.
  ['prices/enrich.js', writable('cache', 'valued'), ['cache']],
  ['totals/totals.js', writable('totals'), ['totals']],
  ['webhook/webhook.js', writable('docs', 'undelivered'), []],
])('the example %s', (path, bindings, stateful) => {
  const code = loadEntry(`examples/${path}`) as ScriptEntry | ModuleEntry;
  expect(codeTraits({ code, bindings, sourceTable: 'source' })).toEqual(traits(stateful));
});

test('the example module as a definition', () => {
  const code = { kind: 'definition', definition: overdue } as const;
  expect(codeTraits({ code, bindings: writable('overdue'), sourceTable: 'source' })).toEqual(traits([]));
});
