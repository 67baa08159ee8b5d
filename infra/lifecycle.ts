import { Duration, Stack, Tags } from 'aws-cdk-lib';
import { Policy, Role, ServicePrincipal, type PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { Architecture, Function as Lambda } from 'aws-cdk-lib/aws-lambda';
import { CfnSchedule, CfnScheduleGroup } from 'aws-cdk-lib/aws-scheduler';
import { DefinitionBody, StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { machineDefinition } from '../lib/engine/lifecycle/machine.ts';
import type { SweepEvent, Wiring } from '../lib/core/spec/request.ts';
import { SWEEP_MINUTES } from '../lib/engine/lifecycle/sweep.ts';
import { ALIAS, STATE_MACHINE_PREFIX, TAGS, VARIABLES } from '../lib/core/spec/deployment.ts';
import { CONTROL_TIMEOUT_SECONDS } from '../lib/core/spec/settings.ts';
import { ownCode, RUNTIME } from './assets.ts';
import { acknowledge } from './exceptions.ts';
import { allow, grantStateTable, grantTable, lambdaRole } from './permissions.ts';
import { executionsOf } from './provider.ts';
import type { Parts, Workers } from './workers.ts';

/**
 * The state machine, the control Lambda and the schedules: all that drives the workers.
 *
 * A Lambda depends on its role's default policy, so statements that name a Lambda, or the state machine that
 * names one, go in policies of their own. In the default one they would be a dependency cycle.
 */
export class Lifecycle extends Construct {
  readonly machine: StateMachine;
  readonly wiring: Wiring;

  constructor(scope: Construct, id: string, parts: Parts, workers: Workers) {
    super(scope, id);
    acknowledge(this, 'generatedNames', 'history', 'tracing');
    const { onDeploy, timer, catchUp } = workers.lambdas;
    const control = this.createControl(parts);
    this.machine = this.createMachine(parts, control, workers);
    const wakeTimer = (): PolicyStatement => allow(['lambda:InvokeFunction'], [versionsOf(timer)]);
    new Policy(this, 'ControlPolicy', {
      roles: [control.role!],
      statements: [
        wakeTimer(),
        allow(['states:StartExecution'], [this.machine.stateMachineArn]),
        allow(['states:DescribeExecution'], [executionsOf(this.machine)]),
      ],
    });

    // The alias waits for the gate, so a reference to it would be a cycle too.
    const targetArn = `${timer.functionArn}:${ALIAS}`;
    const group = new CfnScheduleGroup(this, 'Schedules');
    const wakeRole = this.schedulerRole('WakeRole', group, targetArn);
    const schedules = Stack.of(this).formatArn({
      service: 'scheduler',
      resource: 'schedule',
      resourceName: `${group.ref}/wake-*`,
    });
    new Policy(this, 'WorkerPolicy', {
      roles: [workers.role],
      statements: [
        wakeTimer(),
        allow(['scheduler:CreateSchedule'], [schedules]),
        allow(['iam:PassRole'], [wakeRole.roleArn], {
          StringEquals: { 'iam:PassedToService': 'scheduler.amazonaws.com' },
        }),
      ],
    });
    new CfnSchedule(this, 'Sweep', {
      groupName: group.ref,
      scheduleExpression: `rate(${SWEEP_MINUTES} minutes)`,
      flexibleTimeWindow: { mode: 'OFF' },
      target: {
        arn: control.functionArn,
        // Not the role that workers may pass: with it, a handler could send the control Lambda any event.
        roleArn: this.schedulerRole('SweepRole', group, control.functionArn).roleArn,
        input: JSON.stringify({ step: 'Sweep' } satisfies SweepEvent),
        retryPolicy: { maximumRetryAttempts: 0 },
      },
    });
    this.wiring = {
      versions: {
        onDeploy: onDeploy.currentVersion.functionArn,
        timer: timer.currentVersion.functionArn,
        catchUp: catchUp.currentVersion.functionArn,
      },
      schedules: { group: group.ref, roleArn: wakeRole.roleArn, targetArn },
    };
  }

  private createControl({ props, plan, spec, stateTable, logGroup }: Parts): Lambda {
    const role = lambdaRole(this, 'ControlRole', logGroup);
    grantStateTable(role, stateTable);
    for (const table of new Set([props.source, ...plan.reads])) grantTable(role, table, ['describe']);
    // To undo a failed OnDeploy.
    for (const table of plan.writes) grantTable(role, table, ['get', 'write']);
    return new Lambda(this, 'Control', {
      description: `tablewake ${spec.name}: control`,
      code: ownCode('control'),
      handler: 'index.handler',
      runtime: RUNTIME,
      architecture: Architecture.ARM_64,
      memorySize: 1024,
      timeout: Duration.seconds(CONTROL_TIMEOUT_SECONDS),
      environment: { [VARIABLES.name]: spec.name, [VARIABLES.stateTable]: stateTable.tableName },
      role,
      logGroup,
    });
  }

  private createMachine(
    { spec, stateTable, logGroup }: Parts,
    control: Lambda,
    { lambdas }: Workers,
  ): StateMachine {
    const stack = Stack.of(this);
    const definition = machineDefinition(control.functionArn, stack.partition);
    const machine = new StateMachine(this, 'Machine', {
      stateMachineName: STATE_MACHINE_PREFIX + spec.name,
      definitionBody: DefinitionBody.fromString(stack.toJsonString(definition)),
    });
    machine.addToRolePolicy(
      allow(
        ['lambda:InvokeFunction'],
        [control.functionArn, versionsOf(lambdas.onDeploy), versionsOf(lambdas.catchUp)],
      ),
    );
    const tags = Tags.of(machine.node.defaultChild!);
    tags.add(TAGS.stateTable, stateTable.tableName);
    tags.add(TAGS.logGroup, logGroup.logGroupName);
    tags.add(TAGS.streamLambda, lambdas.stream.functionName);
    return machine;
  }

  private schedulerRole(id: string, group: CfnScheduleGroup, target: string): Role {
    const conditions = {
      StringEquals: { 'aws:SourceAccount': Stack.of(this).account, 'aws:SourceArn': group.attrArn },
    };
    const role = new Role(this, id, {
      assumedBy: new ServicePrincipal('scheduler.amazonaws.com', { conditions }),
    });
    role.addToPolicy(allow(['lambda:InvokeFunction'], [target]));
    return role;
  }
}

/** During a deploy the control row names the old version or the new one, and a policy has no versions. */
function versionsOf({ functionArn }: Lambda): string {
  return `${functionArn}:*`;
}
