import { Duration } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import { Connections, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { ManagedPolicy, Policy, type Role } from 'aws-cdk-lib/aws-iam';
import { Architecture, Function as Lambda } from 'aws-cdk-lib/aws-lambda';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { VARIABLES } from '../lib/core/spec/deployment.ts';
import { DEFAULT_MEMORY_MB, lambdaTimeouts } from '../lib/core/spec/settings.ts';
import { isStateful } from '../lib/core/spec/spec.ts';
import type { WorkerRole } from '../lib/engine/lifecycle/worker-roles.ts';
import { LAMBDA_RUNTIME, workerAsset } from './assets.ts';
import { acknowledge } from './exceptions.ts';
import { allow, grantStateTable, grantTable, lambdaRole } from './permissions.ts';
import type { FunctionPlan } from './plan.ts';
import type { EventingFunctionProps } from './props.ts';

/** What the parts of one function share. */
export interface Parts {
  readonly props: EventingFunctionProps;
  readonly plan: FunctionPlan;
  readonly stateTable: ITable;
  readonly logGroup: ILogGroup;
}

/** The four Lambdas that run the user's handlers, from one bundle and under one role. */
export class Workers extends Construct {
  readonly role: Role;
  readonly lambdas: Readonly<Record<WorkerRole, Lambda>>;
  readonly connections?: Connections;

  constructor(scope: Construct, id: string, parts: Parts) {
    super(scope, id);
    const { props, plan, stateTable, logGroup } = parts;
    const { spec } = plan;
    const { vpc, vpcSubnets } = props;
    this.role = lambdaRole(this, 'Role', logGroup);
    this.grantAccess(parts);
    let securityGroups = props.securityGroups?.slice();
    if (vpc) {
      securityGroups ??= [new SecurityGroup(this, 'Network', { vpc })];
      this.connections = new Connections({ securityGroups });
      this.role.addManagedPolicy(
        ManagedPolicy.fromAwsManagedPolicyName('service-role/AWSLambdaVPCAccessExecutionRole'),
      );
      acknowledge(this.role, 'vpc');
    }

    const code = workerAsset(plan.code, plan.codeId);
    const worker = (id: string, role: WorkerRole): Lambda =>
      new Lambda(this, id, {
        description: `tablewake ${spec.name}: ${role}`,
        code,
        handler: `index.${role}`,
        runtime: LAMBDA_RUNTIME,
        architecture: props.architecture ?? Architecture.ARM_64,
        memorySize: props.memorySize ?? DEFAULT_MEMORY_MB,
        timeout: Duration.seconds(lambdaTimeouts(spec.settings)[role]),
        environment: {
          ...props.environment,
          [VARIABLES.name]: spec.name,
          [VARIABLES.stateTable]: stateTable.tableName,
          [VARIABLES.code]: spec.code,
        },
        // CDK publishes a new version when it sees a change at synth, so it misses an environment value that changes
        // only at deploy time. `spec.code` changes with that value, and a new description forces a new version.
        currentVersionOptions: { description: spec.code },
        role: this.role,
        logGroup,
        vpc,
        vpcSubnets,
        securityGroups,
      });
    this.lambdas = {
      onDeploy: worker('OnDeploy', 'onDeploy'),
      stream: worker('Stream', 'stream'),
      timer: worker('Timer', 'timer'),
      catchUp: worker('CatchUp', 'catchUp'),
    };
  }

  private grantAccess({ props, plan, stateTable }: Parts): void {
    const { role } = this;
    grantStateTable(role, stateTable);
    // A backfill scans the source, and a replay reads it, whether or not handlers can.
    grantTable(role, props.source, ['get', 'scan']);
    for (const table of plan.reads) grantTable(role, table, ['get', 'query']);
    const writing = isStateful(plan.spec) ? (['write', 'check'] as const) : (['write'] as const);
    for (const table of plan.writes) grantTable(role, table, writing);
    for (const { secret } of Object.values(props.bindings ?? {})) secret?.grantRead(role);
    role.addToPrincipalPolicy(
      allow(
        ['dynamodb:DescribeStream', 'dynamodb:GetRecords', 'dynamodb:GetShardIterator'],
        [plan.spec.source.streamArn],
      ),
    );
    // The wildcards have their own policy, so that excusing them to cdk-nag excuses none of the user's.
    const statements = [
      allow(['dynamodb:ListStreams'], ['*']),
      ...plan.reads.map(({ tableArn }) => allow(['dynamodb:Query'], [`${tableArn}/index/*`])),
    ];
    acknowledge(new Policy(this, 'Wildcards', { roles: [role], statements }), 'indexes');
  }
}
