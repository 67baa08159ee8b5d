import { isDeepStrictEqual } from 'node:util';
import type { LambdaFunction } from '../../lib/local/aws/lambda.ts';
import type { LocalAws } from '../../lib/local/aws/local-aws.ts';
import { arn } from '../../lib/local/aws/protocol.ts';
import type { Kind, Resource } from './cloudformation.ts';
import type { Iam } from './iam.ts';
import type { Json } from './template.ts';

const roleArn = (name: string) => arn('iam', `role/${name}`);
const lambdaArn = (name: string) => arn('lambda', `function:${name}`);

/** What each type of resource is on the local AWS. `lambdas` holds each function's properties, by ARN. */
export function resourceKinds(
  aws: LocalAws,
  iam: Iam,
  lambdas: Map<string, Json>,
  run: (props: Json) => LambdaFunction,
): Record<string, Kind> {
  const published = new Map<string, { number: number; props?: Json }>();
  const running = new Map<Resource, () => unknown>();
  const stop = (resource: Resource) => running.get(resource)?.();
  const install = (name: string, props: Json) => {
    aws.lambda.delete(name);
    aws.lambda.functions.set(name, run(props));
    iam.roles.set(name, props.Role);
  };
  const named = (toArn: (name: string) => string): Kind => ({
    put: (resource) => (resource.attributes = { Arn: toArn(resource.name) }),
  });

  const table: Kind = {
    replacedBy: ['KeySchema', 'TableName'],
    async put(resource, old) {
      const { KeySchema, AttributeDefinitions, GlobalSecondaryIndexes, StreamSpecification } = resource.props;
      const TableName = (resource.ref = resource.props.TableName ?? resource.name);
      const definition = { TableName, KeySchema, AttributeDefinitions, GlobalSecondaryIndexes };
      if (!old) await aws.dynamodb.handle('CreateTable', { ...definition, BillingMode: 'PAY_PER_REQUEST' });
      if (!isDeepStrictEqual(StreamSpecification, old?.StreamSpecification))
        aws.dynamodb.setStream(TableName, StreamSpecification?.StreamViewType);
      const { TimeToLiveSpecification } = resource.props;
      if (!isDeepStrictEqual(TimeToLiveSpecification, old?.TimeToLiveSpecification))
        await aws.dynamodb.handle('UpdateTimeToLive', {
          TableName,
          TimeToLiveSpecification: TimeToLiveSpecification ?? {
            ...old.TimeToLiveSpecification,
            Enabled: false,
          },
        });
      const StreamArn = aws.dynamodb.table(TableName).stream?.arn;
      resource.attributes = { Arn: arn('dynamodb', `table/${TableName}`), ...(StreamArn && { StreamArn }) };
    },
    remove: ({ ref }) => aws.dynamodb.handle('DeleteTable', { TableName: ref }),
  };

  return {
    'AWS::DynamoDB::Table': table,
    'AWS::DynamoDB::GlobalTable': table,
    'AWS::Logs::LogGroup': named((name) => arn('logs', `log-group:${name}:*`)),
    'AWS::KMS::Key': named((name) => arn('kms', `key/${name}`)),
    'AWS::CloudWatch::Alarm': named((name) => arn('cloudwatch', `alarm:${name}`)),
    'AWS::CDK::Metadata': {},
    'AWS::IAM::Role': named(roleArn),
    'AWS::IAM::Policy': {
      put: ({ name, props }) =>
        iam.policies.set(name, { roles: props.Roles.map(roleArn), document: props.PolicyDocument }),
      remove: ({ name }) => iam.policies.delete(name),
    },
    'AWS::Lambda::Function': {
      async put(resource) {
        const { name, props } = resource;
        resource.attributes = { Arn: lambdaArn(name) };
        lambdas.set(lambdaArn(name), props);
        install(lambdaArn(name), props);
        // CDK's own Lambdas log under a managed policy, which the rig does not model.
        if (props.Handler.startsWith('framework.')) return;
        const stream = arn('logs', `log-group:${props.LoggingConfig.LogGroup}:log-stream:any`);
        await iam.demand(props.Role, 'logs:PutLogEvents', stream);
      },
      remove: ({ name }) => aws.lambda.delete(lambdaArn(name)),
    },
    'AWS::Lambda::Version': {
      replacedBy: ['FunctionName', 'Description'],
      put(resource) {
        const fn = lambdaArn(resource.props.FunctionName);
        const [props, last = { number: 0 }] = [lambdas.get(fn), published.get(fn)];
        if (last.props === props) throw new Error('A version for this Lambda function exists.');
        const number = last.number + 1;
        published.set(fn, { number, props });
        Object.assign(resource, { ref: `${fn}:${number}`, attributes: { Version: String(number) } });
        install(resource.ref!, props);
      },
      remove: ({ ref }) => aws.lambda.delete(ref!),
    },
    'AWS::Lambda::Alias': {
      put(resource) {
        const { FunctionName, FunctionVersion, Name } = resource.props;
        resource.ref = lambdaArn(`${FunctionName}:${Name}`);
        aws.lambda.alias(resource.ref, lambdaArn(`${FunctionName}:${FunctionVersion}`));
        for (const mapping of aws.mappings) mapping.poke();
      },
      remove: ({ ref }) => aws.lambda.delete(ref!),
    },
    'AWS::Lambda::EventSourceMapping': {
      replacedBy: ['EventSourceArn', 'StartingPosition'],
      async put(resource, old) {
        const { EventSourceArn, FunctionName, BatchSize, StartingPosition, FunctionResponseTypes } =
          resource.props;
        if (StartingPosition !== 'TRIM_HORIZON' || FunctionResponseTypes?.[0] !== 'ReportBatchItemFailures')
          throw new Error('The local mapping knows only TRIM_HORIZON with ReportBatchItemFailures.');
        const role = iam.roles.get(lambdaArn(FunctionName.split(':')[0]))!;
        for (const action of ['DescribeStream', 'GetRecords', 'GetShardIterator'])
          await iam.demand(role, `dynamodb:${action}`, EventSourceArn);
        await iam.demand(role, 'dynamodb:ListStreams', '*');
        if (old) return;
        const { stream } = [...aws.dynamodb.tables.values()].find(
          (each) => each.stream?.arn === EventSourceArn,
        )!;
        const mapping = aws.map({ stream: stream!, lambda: lambdaArn(FunctionName), batchSize: BatchSize });
        running.set(resource, () => aws.unmap(mapping));
      },
      remove: stop,
    },
    'AWS::StepFunctions::StateMachine': {
      replacedBy: ['StateMachineName'],
      put(resource) {
        const { StateMachineName: Name = resource.name, DefinitionString, RoleArn } = resource.props;
        Object.assign(resource, { ref: arn('states', `stateMachine:${Name}`), attributes: { Name } });
        aws.states.machines.set(resource.ref!, JSON.parse(DefinitionString));
        iam.roles.set(resource.ref!, RoleArn);
      },
      remove({ ref }) {
        for (const each of aws.states.executions())
          if (each.stateMachineArn === ref) aws.states.stop(each.executionArn);
        aws.states.machines.delete(ref!);
      },
    },
    'AWS::Scheduler::ScheduleGroup': {
      put(resource) {
        resource.attributes = { Arn: arn('scheduler', `schedule-group/${resource.name}`) };
        aws.scheduler.groups.set(resource.name, new Map());
      },
      remove: ({ name }) => aws.scheduler.groups.delete(name),
    },
    'AWS::Scheduler::Schedule': {
      put(resource) {
        const { ScheduleExpression, Target } = resource.props;
        const minutes = Number(/^rate\((\d+) minutes\)$/.exec(ScheduleExpression)![1]);
        stop(resource);
        running.set(resource, aws.scheduler.every(minutes, Target.Arn, JSON.parse(Target.Input)));
      },
      remove: stop,
    },
  };
}
