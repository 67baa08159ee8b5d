import { Duration } from 'aws-cdk-lib';
import {
  Alarm,
  AlarmStatusWidget,
  ComparisonOperator,
  Dashboard,
  GraphWidget,
  Metric,
  TreatMissingData,
  type IAlarmAction,
  type MetricOptions,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import { MINUTE } from '../lib/core/clock.ts';
import { isDuration, type Metric as MetricName } from '../lib/core/telemetry.ts';
import { SWEEP_MINUTES } from '../lib/engine/lifecycle/sweep.ts';
import { METRIC_DIMENSION, METRIC_NAMESPACE } from '../lib/core/spec/deployment.ts';

const LAG_MINUTES = 15;
const PERIOD_MINUTES = 5;
/** A dashboard's grid has 24 columns. */
const FULL_WIDTH = 24;
const GRAPHS_PER_ROW = 3;

export interface FunctionAlarms {
  /** A change or timer was kept as a failure. */
  readonly failures: Alarm;
  /** The function is running, but changes wait 15 minutes or more. */
  readonly lag: Alarm;
  /** A stack rollback could not run the earlier revision again. */
  readonly pausedByRollback: Alarm;
}

export function functionMetric(name: string, metricName: MetricName, options?: MetricOptions): Metric {
  return new Metric({
    namespace: METRIC_NAMESPACE,
    metricName,
    dimensionsMap: { [METRIC_DIMENSION]: name },
    statistic: isDuration(metricName) ? 'Maximum' : 'Sum',
    ...options,
  });
}

interface AlarmRule {
  readonly metric: MetricName;
  /** The alarm goes off when the metric reaches this within one period. */
  readonly threshold: number;
  readonly periodMinutes: number;
  readonly description: string;
}

export function createAlarms(
  scope: Construct,
  name: string,
  actions: readonly IAlarmAction[] = [],
): FunctionAlarms {
  const alarm = ({ metric, threshold, periodMinutes, description }: AlarmRule): Alarm => {
    const created = new Alarm(scope, `${metric}Alarm`, {
      metric: functionMetric(name, metric, { period: Duration.minutes(periodMinutes) }),
      threshold,
      comparisonOperator: ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
      evaluationPeriods: 1,
      treatMissingData: TreatMissingData.NOT_BREACHING,
      alarmDescription: description,
    });
    if (actions.length > 0) created.addAlarmAction(...actions);
    return created;
  };
  return {
    failures: alarm({
      metric: 'Failed',
      threshold: 1,
      periodMinutes: PERIOD_MINUTES,
      description: `A handler failed. Run "tablewake failures ${name}".`,
    }),
    lag: alarm({
      metric: 'Lag',
      threshold: LAG_MINUTES * MINUTE,
      periodMinutes: PERIOD_MINUTES,
      description: `Changes wait ${LAG_MINUTES} minutes or more. Run "tablewake status ${name}".`,
    }),
    pausedByRollback: alarm({
      metric: 'PausedByRollback',
      threshold: 1,
      // Every sweep repeats the metric, so the alarm holds until the function is resumed.
      periodMinutes: 2 * SWEEP_MINUTES,
      description: `A stack rollback left the function paused. Run "tablewake status ${name}".`,
    }),
  };
}

export function createDashboard(scope: Construct, name: string, alarms?: FunctionAlarms): Dashboard {
  const graph = (title: string, ...metrics: MetricName[]): GraphWidget =>
    new GraphWidget({
      title,
      width: FULL_WIDTH / GRAPHS_PER_ROW,
      left: metrics.map((metric) => functionMetric(name, metric)),
    });
  const dashboard = new Dashboard(scope, 'Dashboard');
  if (alarms)
    dashboard.addWidgets(
      new AlarmStatusWidget({ title: name, width: FULL_WIDTH, alarms: Object.values(alarms) as Alarm[] }),
    );
  dashboard.addWidgets(
    graph('Calls', 'Handled', 'TimersFired', 'Failed'),
    graph('Lag (ms)', 'Lag'),
    graph('Timer lateness (ms)', 'TimerLateness'),
  );
  dashboard.addWidgets(
    graph('Gate', 'GatePassed', 'GateFailed', 'PausedByRollback'),
    graph('Delivered again or parked', 'Interrupted', 'Parked'),
    graph('Writes dropped for a newer one', 'DroppedWrites'),
    graph('Commits refused for a conflict', 'Conflicts'),
  );
  return dashboard;
}
