import { Annotations, RemovalPolicy } from 'aws-cdk-lib';
import type { Dashboard, Metric, MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { Connections, IConnectable } from 'aws-cdk-lib/aws-ec2';
import type { IGrantable, IPrincipal, IRole } from 'aws-cdk-lib/aws-iam';
import { LogGroup, RetentionDays, type ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { UserError } from '../lib/core/errors.ts';
import type { Metric as MetricName } from '../lib/core/telemetry.ts';
import { exportedProps } from './couchbase.ts';
import { acknowledge } from './exceptions.ts';
import { createGate } from './gate.ts';
import { Lifecycle } from './lifecycle.ts';
import { createAlarms, createDashboard, functionMetric, type FunctionAlarms } from './monitoring.ts';
import { warnOfCrowdedStream } from './neighbours.ts';
import { planFunction } from './plan.ts';
import type { CouchbaseExportProps, EventingFunctionProps } from './props.ts';
import { createStateTable } from './tables.ts';
import { Workers } from './workers.ts';

const STATEFUL_SOURCE =
  'The handlers may both read and write the source table, or use a counter, insert, CAS, update or mutateIn on it, so its items may be written in transactions. ' +
  "An application's plain write that meets one fails with TransactionConflictException, which the JavaScript SDK does not retry. " +
  'Keep that state in another table, or make every writer of the source retry that error and acknowledge this warning.';

/** Handlers for a table's changes and for timers, which go live only once their OnDeploy has succeeded. */
export class EventingFunction extends Construct implements IGrantable, IConnectable {
  /** Deploys a function as Couchbase exported it, with its code, bindings and settings. */
  static fromCouchbaseExport(scope: Construct, id: string, props: CouchbaseExportProps): EventingFunction {
    const converted = withPathInErrors(`${scope.node.path}/${id}`, () => exportedProps(props));
    return new EventingFunction(scope, id, converted);
  }

  /** The name by which the CLI and the metrics know it. */
  readonly functionName: string;
  /** The role under which handlers run. */
  readonly role: IRole;
  readonly grantPrincipal: IPrincipal;
  readonly stateTable: ITable;
  readonly stateMachine: IStateMachine;
  readonly logGroup: ILogGroup;
  readonly alarms?: FunctionAlarms;
  readonly dashboard?: Dashboard;
  private readonly workers: Workers;

  constructor(scope: Construct, id: string, props: EventingFunctionProps) {
    super(scope, id);
    const plan = withPathInErrors(this.node.path, () => planFunction(this, props));
    const { spec } = plan;
    for (const warning of plan.warnings) Annotations.of(this).addWarningV2('tablewake:check', warning);
    if (plan.hasStatefulSource)
      Annotations.of(this).addWarningV2('tablewake:statefulSource', STATEFUL_SOURCE);
    warnOfCrowdedStream(this, spec.source.streamArn);

    acknowledge(this, 'runtime');
    this.functionName = spec.name;
    this.stateTable = createStateTable(this, props);
    this.logGroup = new LogGroup(this, 'Logs', {
      retention: props.logRetention ?? RetentionDays.ONE_MONTH,
      // The logs are kept even when the first deploy is rolled back, because they say why it failed.
      removalPolicy: props.removalPolicy ?? RemovalPolicy.RETAIN,
    });
    const parts = { props, plan, stateTable: this.stateTable, logGroup: this.logGroup };
    this.workers = new Workers(this, 'Workers', parts);
    this.role = this.workers.role;
    this.grantPrincipal = this.workers.role;
    const lifecycle = new Lifecycle(this, 'Lifecycle', parts, this.workers);
    this.stateMachine = lifecycle.machine;
    createGate(this, parts, this.workers, lifecycle);
    if (props.alarms ?? true) this.alarms = createAlarms(this, spec.name, props.alarmActions);
    if (props.dashboard) this.dashboard = createDashboard(this, spec.name, this.alarms);
  }

  get connections(): Connections {
    if (this.workers.connections) return this.workers.connections;
    throw new UserError(`${this.node.path} has no connections, as it is in no VPC. Give it "vpc".`);
  }

  metric(name: MetricName, options?: MetricOptions): Metric {
    return functionMetric(this.functionName, name, options);
  }

  /** Changes that were handled. */
  metricHandled(options?: MetricOptions): Metric {
    return this.metric('Handled', options);
  }

  /** Changes and timers that were kept as failures. */
  metricFailed(options?: MetricOptions): Metric {
    return this.metric('Failed', options);
  }

  /** The age of a batch's oldest change, in milliseconds. */
  metricLag(options?: MetricOptions): Metric {
    return this.metric('Lag', options);
  }

  /** How long after its due time a timer fired, in milliseconds. */
  metricTimerLateness(options?: MetricOptions): Metric {
    return this.metric('TimerLateness', options);
  }

  metricGatePassed(options?: MetricOptions): Metric {
    return this.metric('GatePassed', options);
  }

  metricGateFailed(options?: MetricOptions): Metric {
    return this.metric('GateFailed', options);
  }
}

/** An app may have many functions, so an error starts with the construct path of the one that it is about. */
function withPathInErrors<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof UserError ? new UserError(`${path}: ${error.message}`) : error;
  }
}
