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
import { engineAsset, LAMBDA_RUNTIME } from './assets.ts';
import { acknowledge } from './exceptions.ts';
import { allow, grantStateTable, grantTable, lambdaRole } from './permissions.ts';
import { executionsOf } from './provider.ts';
import type { Parts, Workers } from './workers.ts';

const CONTROL_MEMORY_MB = 1024;

/**
 * Everything that drives the workers: the state machine, the control Lambda and the schedules.
 *
 * A Lambda depends on its role's default policy. A statement there that named the Lambda, or the state machine that
 * names it, would be a dependency cycle. Such statements therefore go in policies of their own.
 */
export class Lifecycle extends Construct {
  readonly machine: StateMachine;
  readonly wiring: Wiring;

  constructor(scope: Construct, id: string, parts: Parts, workers: Workers) {
    super(scope, id);
    acknowledge(this, 'generatedNames', 'history', 'tracing');
    const { onDeploy, timer, catchUp } = workers.lambdas;
    const controlRole = this.createControlRole(parts);
    const control = this.createControl(parts, controlRole);
    this.machine = this.createMachine(parts, control, workers);
    new Policy(this, 'ControlPolicy', {
      roles: [controlRole],
      statements: [
        allowInvoking(timer),
        allow(['states:StartExecution'], [this.machine.stateMachineArn]),
        allow(['states:DescribeExecution'], [executionsOf(this.machine)]),
      ],
    });

    const group = new CfnScheduleGroup(this, 'Schedules');
    const schedules = this.allowWakeUps(group, workers);
    this.scheduleSweep(group, control);
    this.wiring = {
      versions: {
        onDeploy: onDeploy.currentVersion.functionArn,
        timer: timer.currentVersion.functionArn,
        catchUp: catchUp.currentVersion.functionArn,
      },
      schedules,
    };
  }

  private createControlRole({ props, plan, stateTable, logGroup }: Parts): Role {
    const role = lambdaRole(this, 'ControlRole', logGroup);
    grantStateTable(role, stateTable);
    for (const table of new Set([props.source, ...plan.reads])) grantTable(role, table, ['describe']);
    // The control Lambda undoes the writes of an OnDeploy that failed.
    for (const table of plan.writes) grantTable(role, table, ['get', 'write']);
    return role;
  }

  private createControl({ plan, stateTable, logGroup }: Parts, role: Role): Lambda {
    const { name } = plan.spec;
    return new Lambda(this, 'Control', {
      description: `tablewake ${name}: control`,
      code: engineAsset('control'),
      handler: 'index.handler',
      runtime: LAMBDA_RUNTIME,
      architecture: Architecture.ARM_64,
      memorySize: CONTROL_MEMORY_MB,
      timeout: Duration.seconds(CONTROL_TIMEOUT_SECONDS),
      environment: { [VARIABLES.name]: name, [VARIABLES.stateTable]: stateTable.tableName },
      role,
      logGroup,
    });
  }

  private createMachine(
    { plan, stateTable, logGroup }: Parts,
    control: Lambda,
    { lambdas }: Workers,
  ): StateMachine {
    const stack = Stack.of(this);
    const definition = machineDefinition(control.functionArn, stack.partition);
    const machine = new StateMachine(this, 'Machine', {
      stateMachineName: STATE_MACHINE_PREFIX + plan.spec.name,
      definitionBody: DefinitionBody.fromString(stack.toJsonString(definition)),
    });
    machine.addToRolePolicy(
      allow(
        ['lambda:InvokeFunction'],
        [control.functionArn, versionsOf(lambdas.onDeploy), versionsOf(lambdas.catchUp)],
      ),
    );
    // The tags go on the state machine's own resource, so that its role does not get them too.
    const tags = Tags.of(machine.node.defaultChild!);
    tags.add(TAGS.stateTable, stateTable.tableName);
    tags.add(TAGS.logGroup, logGroup.logGroupName);
    tags.add(TAGS.streamLambda, lambdas.stream.functionName);
    return machine;
  }

  /** Lets the workers wake the timer Lambda, either at once or by a schedule. */
  private allowWakeUps(group: CfnScheduleGroup, workers: Workers): Wiring['schedules'] {
    const { timer } = workers.lambdas;
    // The alias waits for the gate, so a reference to its resource would be a dependency cycle too.
    const targetArn = `${timer.functionArn}:${ALIAS}`;
    const wakeRole = this.schedulerRole('WakeRole', group, targetArn);
    const wakeUps = Stack.of(this).formatArn({
      service: 'scheduler',
      resource: 'schedule',
      resourceName: `${group.ref}/wake-*`,
    });
    new Policy(this, 'WorkerPolicy', {
      roles: [workers.role],
      statements: [
        allowInvoking(timer),
        allow(['scheduler:CreateSchedule'], [wakeUps]),
        allow(['iam:PassRole'], [wakeRole.roleArn], {
          StringEquals: { 'iam:PassedToService': 'scheduler.amazonaws.com' },
        }),
      ],
    });
    return { group: group.ref, roleArn: wakeRole.roleArn, targetArn };
  }

  private scheduleSweep(group: CfnScheduleGroup, control: Lambda): void {
    // The sweep has its own role. Workers may pass the wake-up role, so if that one could invoke the control Lambda,
    // a handler could send it any event.
    const role = this.schedulerRole('SweepRole', group, control.functionArn);
    new CfnSchedule(this, 'Sweep', {
      groupName: group.ref,
      scheduleExpression: `rate(${SWEEP_MINUTES} minutes)`,
      flexibleTimeWindow: { mode: 'OFF' },
      target: {
        arn: control.functionArn,
        roleArn: role.roleArn,
        input: JSON.stringify({ step: 'Sweep' } satisfies SweepEvent),
        retryPolicy: { maximumRetryAttempts: 0 },
      },
    });
  }

  private schedulerRole(id: string, group: CfnScheduleGroup, target: string): Role {
    const conditions = {
      StringEquals: { 'aws:SourceAccount': Stack.of(this).account, 'aws:SourceArn': group.attrArn },
    };
    const role = new Role(this, id, {
      assumedBy: new ServicePrincipal('scheduler.amazonaws.com', { conditions }),
    });
    role.addToPrincipalPolicy(allow(['lambda:InvokeFunction'], [target]));
    return role;
  }
}

function allowInvoking(lambda: Lambda): PolicyStatement {
  return allow(['lambda:InvokeFunction'], [versionsOf(lambda)]);
}

/**
 * Matches every version of a Lambda. During a deploy the control row may name the old version or the new one, and
 * the same policy must serve both.
 */
function versionsOf({ functionArn }: Lambda): string {
  return `${functionArn}:*`;
}
