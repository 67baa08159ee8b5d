import validateMachine from 'asl-validator';
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startPriceApi } from '../../examples/prices/api.ts';
import { HOUR, MINUTE } from '../../lib/core/clock.ts';
import { DEV_METADATA, TAGS } from '../../lib/core/spec/deployment.ts';
import { creationOrder, type Template } from '../rig/template.ts';
import { running } from './steps.ts';

const api = await startPriceApi();
const directory = mkdtempSync(join(tmpdir(), 'tablewake-example-'));
let template: Template;

beforeAll(async () => {
  const args = [
    'cdk',
    'synth',
    '--quiet',
    '--strict',
    '--no-notices',
    '-o',
    directory,
    '-c',
    `priceApi=${api.url}`,
  ];
  await promisify(execFile)('npx', args, { env: { ...process.env, CDK_VALIDATION: 'true' } });
  template = JSON.parse(readFileSync(join(directory, 'Prices.template.json'), 'utf8'));
});

afterAll(() => {
  api.close();
  rmSync(directory, { recursive: true });
});

test('what cdk synth made goes from Create to an enriched item, and to a timer a day later', async () => {
  const rig = await running({ template, directory });
  await rig.table('Trades').put('t1', { symbol: 'ACME', quantity: 3 });
  await rig.aws.settle();
  expect(await rig.table('Valued').get('t1')).toEqual({
    symbol: 'ACME',
    quantity: 3,
    price: 100,
    value: 300,
  });

  const [{ due }] = await rig.timers();
  expect(Math.round((due.getTime() - rig.aws.timeline.now()) / HOUR)).toBe(24);
  const schedules = rig.calls.filter(({ action }) => action === 'CreateSchedule');
  const alias = rig.resource('Alias', 'EnrichTimerAlias').ref;
  expect(schedules).toMatchObject([{ input: { Target: { Arn: alias }, ActionAfterCompletion: 'DELETE' } }]);

  api.prices = { ACME: 104 };
  await rig.aws.advance(24 * HOUR - 5 * MINUTE);
  expect(await rig.table('Cache').get('prices')).toMatchObject({ ACME: 100 });
  const controlTime = () => [...rig.aws.lambda.billed].find(([name]) => name.includes('Control'));
  const before = controlTime();
  await rig.aws.advance(10 * MINUTE);
  expect(await rig.table('Cache').get('prices')).toEqual({ ACME: 104 });
  expect(rig.logs()).toEqual(['OnDeploy: deploy after 0 min', 'refreshed the prices']);
  // No sweep had a hand in it.
  expect(controlTime()).toEqual(before);
});

test('its state machine is valid, and carries what the CLI looks for', async () => {
  const rig = await running({ template, directory });
  const { props } = rig.resource('StateMachine', 'Enrich');
  const { isValid, errorsText } = validateMachine(JSON.parse(props.DefinitionString));
  expect(isValid || errorsText()).toBe(true);
  expect(props.StateMachineName).toBe('tablewake-enrich');
  const logGroup = rig.resource('LogGroup', 'Enrich').ref;
  expect(Object.fromEntries(props.Tags.map(({ Key, Value }) => [Key, Value]))).toEqual({
    [TAGS.stateTable]: rig.state.schema.name,
    [TAGS.logGroup]: logGroup,
    [TAGS.streamLambda]: rig.resource('Function', 'EnrichWorkersStream').ref,
  });
  const lambdas = [...rig.stack.resources.values()].filter(
    ({ id, type }) => id.startsWith('Enrich') && type === 'AWS::Lambda::Function',
  );
  expect(lambdas.map(({ props }) => props.LoggingConfig.LogGroup)).toEqual(Array(5).fill(logGroup));
  expect(template.Resources[rig.resource('Custom').id].Metadata[DEV_METADATA]).toEqual({
    entry: 'examples/prices/enrich.js',
    batchSize: 1000,
  });
});

test('the template has no dependency cycle, and one would be noticed', () => {
  const order = creationOrder(template);
  expect(order).toHaveLength(Object.keys(template.Resources).length);
  const [policy, alias] = ['EnrichWorkersRoleDefaultPolicy', 'EnrichTimerAlias'].map((prefix) =>
    order.find((id) => id.startsWith(prefix))!,
  );
  const cyclic = structuredClone(template);
  cyclic.Resources[policy].Properties.PolicyDocument.Statement.push({ Resource: { Ref: alias } });
  expect(() => creationOrder(cyclic)).toThrow('Circular dependency');
});
