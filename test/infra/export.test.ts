import type { Stack } from 'aws-cdk-lib';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Binding, EventingFunction } from '../../infra/index.ts';
import { DEV_METADATA } from '../../lib/core/spec/deployment.ts';
import { assemble, file, newStack, table } from '../rig/apps.ts';
import { handled, running } from './steps.ts';

const legacy = {
  appname: 'legacy',
  appcode: 'function OnUpdate(doc, meta) {\n  out[meta.id] = [meta.keyspace.collection_name, rate];\n}',
  depcfg: {
    source_bucket: 'shop',
    source_scope: 'sales',
    source_collection: 'orders',
    buckets: [{ alias: 'out', bucket_name: 'shop', scope_name: 'sales', collection_name: 'totals' }],
    curl: [
      {
        value: 'api',
        hostname: 'https://ann:hunter1@example.com/v1',
        auth_type: 'bearer',
        bearer_key: 'hunter2',
      },
    ],
    constants: [{ value: 'rate', literal: '0.2' }],
  },
  settings: { execution_timeout: 10 },
};
const path = file('legacy.json', JSON.stringify([legacy]));

function add(stack: Stack, change = (_props) => ({})) {
  const props = {
    file: path,
    tables: { 'shop.sales.orders': table(stack, 'Source'), totals: table(stack, 'Dst') },
    secrets: { api: Secret.fromSecretNameV2(stack, 'Token', 'token') },
  };
  return EventingFunction.fromCouchbaseExport(stack, 'Fn', { ...props, ...change(props) });
}

test('an export runs with its bindings and settings, and its credentials reach nothing that is deployed', async () => {
  const stack = newStack({ bundling: true });
  add(stack);
  const assembly = assemble(stack);
  const files = readdirSync(assembly.directory, { recursive: true, withFileTypes: true }).filter((each) =>
    each.isFile(),
  );
  expect(files.length).toBeGreaterThan(10);
  expect(
    files.filter((each) => /hunter[12]/.test(readFileSync(join(each.parentPath, each.name), 'utf8'))),
  ).toEqual([]);

  const rig = await running(assembly);
  expect(await handled(rig, 'a')).toEqual(['orders', 0.2]);
  expect((await rig.control()).revision!.spec).toMatchObject({
    settings: { feedBoundary: 'everything', timeoutMs: 10_000 },
    bindings: { api: { url: 'https://example.com/v1', auth: { scheme: 'bearer', secret: 'token' } } },
  });
  expect(assembly.template.Resources[rig.resource('Custom').id].Metadata[DEV_METADATA].function).toBe(
    'legacy',
  );
});

test('tables can go by alias, and props replace what the export says', () => {
  const stack = newStack();
  add(stack, ({ tables }) => ({
    tables: { source: tables['shop.sales.orders'], out: tables.totals },
    secrets: {},
    bindings: { api: Binding.url('https://other.example.com') },
    feedBoundary: 'from_now',
  }));
  expect(JSON.stringify(assemble(stack).template)).toMatch(/other\.example\.com.*from_now/);
});

test.each([
  [
    'a missing secret',
    () => ({ secrets: {} }),
    /api .*uses bearer authentication.*secrets: \{ api: secret \}/,
  ],
  [
    'a secret for nothing',
    ({ secrets }) => ({ secrets: { ...secrets, other: secrets.api } }),
    /"secrets" has other/,
  ],
  [
    'a missing table',
    ({ tables }) => ({ tables: { totals: tables.totals } }),
    /Give its table: tables: \{ 'shop.sales.orders': table \}/,
  ],
  [
    'a misspelt table',
    ({ tables }) => ({ tables: { ...tables, total: tables.totals } }),
    /"total", which names no keyspace/,
  ],
  [
    'an ambiguous table',
    ({ tables }) => ({ tables: { shop: tables.totals } }),
    /"shop", which names several keyspaces/,
  ],
  [
    'two tables for one keyspace',
    ({ tables }) => ({ tables: { ...tables, source: tables.totals } }),
    /two different tables/,
  ],
  ['an unknown function', () => ({ function: 'other' }), /no function named "other"/],
  ['a script', () => ({ file: file('a.js', 'function OnUpdate() {}') }), /is not a Couchbase export/],
  [
    'SQL++',
    () => ({
      file: file(
        'sql.json',
        JSON.stringify({ ...legacy, appcode: 'function OnUpdate() {\n  N1QL("x");\n}' }),
      ),
    }),
    /^Test\/Fn: .*sql\.json#legacy:2:3: error/,
  ],
])('%s is refused with the remedy', (_name, change, message) => {
  expect(() => add(newStack(), change)).toThrow(message);
});

test('an export given as an entry is pointed to fromCouchbaseExport', () => {
  const stack = newStack();
  expect(() => new EventingFunction(stack, 'Fn', { entry: path, source: table(stack, 'Source') })).toThrow(
    'Use EventingFunction.fromCouchbaseExport()',
  );
});
