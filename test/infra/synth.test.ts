import { CfnParameter, Duration, RemovalPolicy, SecretValue, Stack } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { AttributeType, StreamViewType, Table, TableV2 } from 'aws-cdk-lib/aws-dynamodb';
import { Port, Vpc } from 'aws-cdk-lib/aws-ec2';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { FilterCriteria, FilterRule } from 'aws-cdk-lib/aws-lambda';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { AwsSolutionsChecks } from 'cdk-nag';
import { describe, expect, test } from 'vitest';
import { Binding, EventingFunction } from '../../infra/index.ts';
import { assemble, file, newStack, table } from '../rig/apps.ts';
import { creationOrder } from '../rig/template.ts';

const entry = file('plain.js', 'function OnUpdate(doc) { log(doc); }');
const partitionKey = { name: 'id', type: AttributeType.STRING };

function add(stack: Stack, props = {}, id = 'Fn') {
  return new EventingFunction(stack, id, {
    entry,
    source: props.source ?? table(stack, `${id}Source`),
    ...props,
  });
}

const moduleOf = (name: string, declaration: string, rest = '') =>
  file(
    name,
    `import { defineFunction, table, writableTable } from 'tablewake'; ${rest}
    export default defineFunction({ source: table(), ${declaration} }, { onUpdate() {} });`,
  );

const warnings = (stack: Stack) =>
  Annotations.fromStack(stack)
    .findWarning('*', Match.anyValue())
    .map(({ entry }) => entry.data);

describe('bad input is refused with the remedy', () => {
  const secret = (stack: Stack) => Secret.fromSecretNameV2(stack, 'Secret', 'token');
  test.each<[string, (stack: Stack) => object, RegExp]>([
    [
      'a syntax error',
      () => ({ entry: file('syntax.js', 'function OnUpdate() {\n  if (\n}') }),
      /^Test\/Fn: .*syntax\.js:3:1: error/,
    ],
    [
      'no handler',
      () => ({ entry: file('empty.js', 'function helper() {}') }),
      /empty\.js:1:1: error: .*OnUpdate/,
    ],
    ['a missing file', () => ({ entry: 'nowhere.js' }), /nowhere\.js/],
    ['no entry', () => ({ entry: undefined }), /"entry" is missing/],
    [
      'an invalid binding name',
      () => ({ bindings: { 'a-b': Binding.constant(1) } }),
      /plain\.js:1:1.*"a-b" is not a JavaScript identifier\. Use/,
    ],
    [
      'a binding name that is taken',
      () => ({ bindings: { log: Binding.constant(1) } }),
      /plain\.js:1:26.*"log" is taken.*Rename/,
    ],
    [
      'a table in place of a binding',
      (stack) => ({ bindings: { dst: table(stack, 'Dst') } }),
      /must come from Binding\.readOnly/,
    ],
    [
      'a name in place of a table',
      () => ({ bindings: { dst: Binding.readOnly('dst') } }),
      /Table\.fromTableName/,
    ],
    [
      'half a URL',
      () => ({ bindings: { api: Binding.url('example.com') } }),
      /binding api is not valid.*https:/,
    ],
    [
      'a token in place of a secret',
      () => ({ bindings: { api: Binding.url('https://example.com', { bearer: 'abc' }) } }),
      /must be a Secrets Manager secret/,
    ],
    [
      'two kinds of credentials',
      (stack) => ({
        bindings: {
          api: ((bearer) => Binding.url('https://example.com', { bearer, basic: bearer }))(secret(stack)),
        },
      }),
      /Give only one/,
    ],
    [
      'a secret in a constant',
      () => ({ bindings: { key: Binding.constant(SecretValue.secretsManager('key').unsafeUnwrap()) } }),
      /binding key holds the value of a secret/,
    ],
    [
      'a constant that is not JSON',
      () => ({ bindings: { at: Binding.constant(new Date(0)) } }),
      /plain JSON/,
    ],
    [
      'no stream',
      (stack) => ({ source: table(stack, 'T', { stream: undefined }) }),
      /Test\/T has no stream\. Give it stream: StreamViewType\.NEW_AND_OLD_IMAGES/,
    ],
    [
      'a TableV2 with no stream',
      (stack) => ({ source: new TableV2(stack, 'T', { partitionKey }) }),
      /has no stream\. Give it dynamoStream:/,
    ],
    [
      'a stream of keys',
      (stack) => ({ source: table(stack, 'T', { stream: StreamViewType.KEYS_ONLY }) }),
      /is KEYS_ONLY.*NEW_AND_OLD_IMAGES/,
    ],
    [
      'a TableV2 with one image',
      (stack) => ({
        source: new TableV2(stack, 'T', { partitionKey, dynamoStream: StreamViewType.NEW_IMAGE }),
      }),
      /is NEW_IMAGE/,
    ],
    [
      'an import without its stream',
      (stack) => ({ source: Table.fromTableName(stack, 'T', 'orders') }),
      /fromTableAttributes\(\) with tableStreamArn/,
    ],
    [
      'a table in another region',
      (stack) => ({
        bindings: {
          far: Binding.readOnly(
            Table.fromTableArn(stack, 'T', 'arn:aws:dynamodb:eu-west-1:111111111111:table/far'),
          ),
        },
      }),
      /in the region eu-west-1/,
    ],
    [
      'a long OnDeploy',
      () => ({ onDeployTimeout: Duration.minutes(15) }),
      /onDeployTimeout is 900000 ms.*Lambda cannot give more/,
    ],
    ['a long call', () => ({ timeout: Duration.minutes(11) }), /timeout is 660000 ms.*in a timer/],
    ['a number for a Duration', () => ({ timeout: 60 }), /must be a Duration/],
    ['a name with a space', () => ({ functionName: 'my function' }), /functionName is "my function"\. Use/],
    ['too large a batch', () => ({ batchSize: 10_001 }), /batchSize is 10001.*1 to 10000/],
    ['a reserved variable', () => ({ environment: { TABLEWAKE_CODE: 'x' } }), /TABLEWAKE_CODE.*reserved/],
    [
      'too much environment',
      () => ({ environment: { BIG: 'x'.repeat(4000) } }),
      /environment takes 4003 bytes/,
    ],
    [
      'a module with a syntax error',
      () => ({ entry: file('syntax.ts', '\nexport default {;') }),
      /syntax\.ts:2:/,
    ],
    [
      'a module with another export',
      () => ({ entry: file('other.ts', 'export default 1;') }),
      /other\.ts: .*export default defineFunction/,
    ],
    [
      'a binding that a module lacks',
      () => ({ entry: moduleOf('lacks.ts', 'bindings: { dst: table() }') }),
      /declares the binding dst as a table, but none is given/,
    ],
    [
      'a read-only table for a writable one',
      (stack) => ({
        entry: moduleOf('rw.ts', 'bindings: { dst: writableTable() }'),
        bindings: { dst: Binding.readOnly(table(stack, 'Dst')) },
      }),
      /given a read-only table/,
    ],
  ])('%s', (_name, props, message) => {
    const stack = newStack({ env: { account: '111111111111', region: 'us-east-1' } });
    expect(() => add(stack, props(stack))).toThrow(message);
  });

  test('a write cycle, also through an import by name, though not a function that writes its own source', () => {
    const stack = newStack();
    const [a, b, c] = [
      table(stack, 'TableA', { tableName: 'aaa' }),
      table(stack, 'TableB'),
      table(stack, 'TableC'),
    ];
    add(stack, { source: a, bindings: { own: Binding.readWrite(a), next: Binding.readWrite(b) } }, 'A');
    add(stack, { source: b, bindings: { back: Binding.readOnly(a), next: Binding.readWrite(c) } }, 'B');
    const next = Binding.readWrite(Table.fromTableName(stack, 'Again', 'aaa'));
    expect(() => add(stack, { source: c, bindings: { next } }, 'C')).toThrow(
      /without end: Test\/C writes Test\/TableA, which triggers Test\/A, .*which triggers Test\/C\. Make/,
    );
  });

  test('two functions of one name', () => {
    const stack = newStack();
    add(stack, { functionName: 'same' }, 'A');
    expect(() => add(stack, { functionName: 'same' }, 'B')).toThrow('Test/A is also named same');
  });
});

describe('warnings', () => {
  test.each([
    [2, 0],
    [3, 3],
  ])('%i readers of one stream give %i', (readers, expected) => {
    const stack = newStack();
    const source = new TableV2(stack, 'T', { partitionKey, dynamoStream: StreamViewType.NEW_AND_OLD_IMAGES });
    for (let index = 0; index < readers; index++) add(stack, { source }, `Fn${index}`);
    expect(warnings(stack)).toEqual(Array(expected).fill(expect.stringContaining('has 3 readers')));
  });

  test("the check's become annotations", () => {
    const stack = newStack();
    add(stack, { entry: file('state.js', 'function OnUpdate() {\n  missing();\n}') });
    expect(warnings(stack)).toEqual([expect.stringMatching(/state\.js:2:3: warning/)]);
  });

  test('a module that throws on import is left to the gate', () => {
    const stack = newStack();
    add(stack, {
      entry: moduleOf('throws.ts', '', `throw new Error('no ' + process.env.WHAT);`),
      environment: { WHAT: 'key' },
    });
    expect(warnings(stack)).toEqual([
      expect.stringMatching(/Importing .*throws\.ts failed at synth.*Error: no key\n +at .*throws\.ts:1:/),
    ]);
  });

  test('a module that keeps its process alive gives none', () => {
    const stack = newStack();
    add(stack, { entry: moduleOf('alive.ts', '', 'setInterval(() => {}, 1000);') });
    expect(warnings(stack)).toEqual([]);
  });
});

describe('the template', () => {
  const everything = (stack: Stack) => {
    const pointInTimeRecoverySpecification = { pointInTimeRecoveryEnabled: true };
    const vpc = Vpc.fromVpcAttributes(stack, 'Vpc', {
      vpcId: 'vpc-1',
      availabilityZones: ['a'],
      privateSubnetIds: ['subnet-1'],
      privateSubnetRouteTableIds: ['rtb-1'],
    });
    return add(stack, {
      source: table(stack, 'Source', { pointInTimeRecoverySpecification }),
      bindings: {
        other: Binding.readWrite(Table.fromTableName(stack, 'Other', 'other')),
        api: Binding.url('https://example.com', { basic: Secret.fromSecretNameV2(stack, 'Login', 'login') }),
      },
      environment: { STAGE: new CfnParameter(stack, 'Stage').valueAsString },
      encryptionKey: new Key(stack, 'Key', { enableKeyRotation: true }),
      vpc,
      dashboard: true,
      alarmActions: [{ bind: () => ({ alarmActionArn: 'arn:aws:sns:us-east-1:111111111111:pager' }) }],
      parallelizationFactor: 4,
      filters: [FilterCriteria.filter({ eventName: FilterRule.isEqual('INSERT') })],
    });
  };
  const violations = (stack: Stack) => {
    assemble(stack);
    return new AwsSolutionsChecks().validateScope(stack).violations.map(({ ruleName }) => ruleName);
  };

  test("passes cdk-nag's AwsSolutions, without excusing a user's own wildcard", () => {
    const [stack, widened] = [newStack(), newStack()];
    everything(stack);
    expect(violations(stack)).toEqual([]);
    everything(widened).grantPrincipal.addToPrincipalPolicy(
      new PolicyStatement({ actions: ['s3:*'], resources: ['*'] }),
    );
    expect(violations(widened)).toEqual([
      'AwsSolutions-IAM5[Action::s3:*]',
      'AwsSolutions-IAM5[Resource::*]',
    ]);
  });

  test('takes every option, a grant and a connection, with no cycle', () => {
    const stack = newStack();
    const fn = everything(stack);
    new Queue(stack, 'Queue').grantSendMessages(fn);
    fn.connections.allowFromAnyIpv4(Port.tcp(1));
    const template = Template.fromStack(stack);
    expect(() => creationOrder(template.toJSON())).not.toThrow();
    template.resourcePropertiesCountIs(
      'AWS::Lambda::Function',
      { VpcConfig: { SubnetIds: ['subnet-1'] } },
      4,
    );
    template.resourcePropertiesCountIs(
      'AWS::CloudWatch::Alarm',
      { AlarmActions: [Match.stringLikeRegexp('pager')] },
      3,
    );
    template.resourceCountIs('AWS::CloudWatch::Dashboard', 1);
    template.hasResourceProperties('AWS::Lambda::EventSourceMapping', {
      ParallelizationFactor: 4,
      FilterCriteria: { Filters: [{ Pattern: '{"eventName":["INSERT"]}' }] },
      MaximumRetryAttempts: Match.absent(),
      BisectBatchOnFunctionError: Match.absent(),
    });
    expect(JSON.stringify(template.findResources('AWS::IAM::Policy'))).toContain('sqs:SendMessage');
  });

  test('protects the state table and has three alarms, unless told otherwise', () => {
    const [stack, bare] = [newStack(), newStack()];
    const fn = add(stack);
    Template.fromStack(stack).hasResource('AWS::DynamoDB::Table', {
      Properties: {
        SSESpecification: { SSEEnabled: true },
        PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
      },
      DeletionPolicy: 'RetainExceptOnCreate',
      UpdateReplacePolicy: 'Retain',
    });
    const alarms = Object.values(Template.fromStack(stack).findResources('AWS::CloudWatch::Alarm'));
    expect(alarms.map(({ Properties }) => Properties.MetricName)).toEqual([
      'Failed',
      'Lag',
      'PausedByRollback',
    ]);
    expect(fn.functionName).toMatch(/^Test-Fn-[0-9A-F]{8}$/);
    expect(fn.metricLag()).toMatchObject({
      namespace: 'Tablewake',
      statistic: 'Maximum',
      dimensions: { Function: fn.functionName },
    });

    add(bare, { alarms: false, removalPolicy: RemovalPolicy.DESTROY });
    Template.fromStack(bare).resourceCountIs('AWS::CloudWatch::Alarm', 0);
    Template.fromStack(bare).hasResource('AWS::DynamoDB::Table', { DeletionPolicy: 'Delete' });
  });

  test('can take its source from another stack', () => {
    const data = newStack();
    const stack = new Stack(data.node.root, 'Functions');
    add(stack, { source: table(data, 'Source') });
    expect(JSON.stringify(Template.fromStack(stack).findResources('Custom::TablewakeFunction'))).toContain(
      'Fn::ImportValue',
    );
  });

  test("gives a secret's reference to Lambda alone, and counts it in the revision", () => {
    const gateFor = (name: string) => {
      const stack = newStack();
      add(stack, { environment: { KEY: SecretValue.secretsManager(name).unsafeUnwrap() } });
      const resources = Object.values(assemble(stack).template.Resources);
      return JSON.stringify(
        resources
          .filter(({ Type }) => Type.startsWith('Custom::'))
          .map(({ Properties }) => [Properties.Spec, Properties.Values]),
      );
    };
    expect(gateFor('one')).not.toContain('resolve:');
    expect(gateFor('one')).not.toBe(gateFor('two'));
  });
});

test('the state table and the log group keep their construct ids, as new ones would replace them', () => {
  const fn = add(newStack());
  expect([fn.stateTable.node.path, fn.logGroup.node.path]).toEqual(['Test/Fn/State', 'Test/Fn/Logs']);
});
