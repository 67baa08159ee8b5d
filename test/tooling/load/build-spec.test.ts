import { expect, test } from 'vitest';
import { buildSpec, checkFunction, codeIdWithEnvironment } from '../../../lib/tooling/load/build-spec.ts';
import { exportedScript } from '../../../lib/tooling/load/entry.ts';
import { exportBindings } from '../../../lib/tooling/load/export-bindings.ts';
import { keyspaceName, readExport } from '../../../lib/tooling/load/export.ts';

const [exported] = readExport(
  'f.json',
  JSON.stringify({
    appname: 'copy',
    appcode: 'function OnUpdate(doc, meta) { dst[meta.id] = rate; }',
    depcfg: {
      source_bucket: 'shop',
      buckets: [{ alias: 'dst', bucket_name: 'out' }],
      curl: [{ value: 'api', hostname: 'http://127.0.0.1/v1', auth_type: 'bearer', bearer_key: 'token' }],
      constants: [{ value: 'rate', literal: '2' }],
    },
    settings: { execution_timeout: 5, on_deploy_timeout: 7 },
  }),
);
const mapping = { tableFor: keyspaceName, secretFor: (_auth, alias) => `secret-of-${alias}` };

test('an export becomes a spec, and only the settings that are given replace its own', () => {
  const checked = checkFunction({
    code: exportedScript('f.json', exported),
    bindings: exportBindings(exported, mapping),
    settings: { timeoutMs: undefined, onDeployTimeoutMs: 1000 },
    exported,
  });
  const source = { table: 'orders', streamArn: 'arn' };
  expect(buildSpec(checked, { name: 'fn', codeId: 'id', source })).toEqual({
    name: 'fn',
    code: 'id',
    source: { ...source, keyspace: exported.keyspace },
    bindings: {
      dst: { kind: 'table', table: 'out._default._default', access: 'rw' },
      api: {
        kind: 'url',
        url: 'http://127.0.0.1/v1',
        auth: { scheme: 'bearer', secret: 'secret-of-api' },
        cookies: false,
      },
      rate: { kind: 'constant', value: 2 },
    },
    settings: expect.objectContaining({
      feedBoundary: 'everything',
      timeoutMs: 5000,
      onDeployTimeoutMs: 1000,
    }),
    traits: { statefulTables: [], mayHaveOwnClients: false, readsTotals: false, usesWholeDocument: false },
  });
});

test('a binding that is omitted needs no table, and a URL without a secret has no credentials', () => {
  const bindings = exportBindings(exported, {
    tableFor: () => expect.unreachable(),
    secretFor: () => undefined,
    omits: (alias) => alias !== 'api',
  });
  expect(bindings).toEqual({ api: { kind: 'url', url: 'http://127.0.0.1/v1', cookies: false } });
});

test('a URL is checked unless it is a placeholder', () => {
  const input = {
    code: { kind: 'module', file: 'f.ts' },
    bindings: { api: { kind: 'url', url: 'later' } },
  } as const;
  expect(() => checkFunction(input)).toThrow('The binding api is not valid');
  expect(checkFunction({ ...input, isPlaceholder: () => true }).bindings).toEqual(input.bindings);
});

test("the code's id follows the values of the environment, and not their order", () => {
  const id = codeIdWithEnvironment('id', { A: '1', B: '2' });
  expect(codeIdWithEnvironment('id', { B: '2', A: '1' })).toBe(id);
  expect(codeIdWithEnvironment('id', { A: '1', B: '3' })).not.toBe(id);
  expect(codeIdWithEnvironment('id', {})).toBe('id');
});
