import type { CreateScheduleInput } from '@aws-sdk/client-scheduler';
import { HOUR, MINUTE } from '../../core/clock.ts';
import type { Chance } from './faults.ts';
import type { LocalLambda } from './lambda.ts';
import { AwsError } from './protocol.ts';
import type { Timeline } from './timeline.ts';

/**
 * When recurring schedules run. Their work is to repair what faults leave behind, so with `afterFault` they
 * run only for an hour after each fault. A quiet year then passes without a hundred thousand useless runs.
 */
export type Recurrence = 'always' | 'afterFault' | 'never';

interface RecurringSchedule {
  readonly everyMs: number;
  readonly target: string;
  readonly event: unknown;
  /** Set while the next run is scheduled. */
  cancelNextRun?: () => void;
}

const RECUR_AFTER_FAULT_MS = HOUR;

const SCHEDULE_NAME = /^[\w.-]{1,64}$/;
const AT_EXPRESSION = /^at\((\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\)$/;
const ROLE_ARN = /^arn:[\w-]+:iam::\d{12}:role\//;

/** The stand-in for EventBridge Scheduler. As on AWS, a one-time schedule fires at any moment of its minute. */
export class LocalScheduler {
  /** The one-time schedules that exist, by group and name. */
  readonly groups = new Map<string, Map<string, CreateScheduleInput>>();
  private readonly recurring = new Set<RecurringSchedule>();
  private recurUntil = 0;

  constructor(
    private readonly timeline: Timeline,
    private readonly chance: Chance,
    private readonly lambda: LocalLambda,
    private readonly recurrence: Recurrence,
  ) {}

  /** Creates a one-time schedule. */
  create(schedule: CreateScheduleInput): object {
    const { GroupName = 'default', Name = '' } = schedule;
    const { time, target } = validate(schedule, this.timeline.now());
    const group = this.groups.get(GroupName);
    if (!group)
      throw new AwsError('ResourceNotFoundException', `Schedule group ${GroupName} does not exist.`, 404);
    if (group.has(Name)) throw new AwsError('ConflictException', `Schedule ${Name} already exists.`, 409);

    group.set(Name, schedule);
    const delay = Math.floor(this.chance.random() * MINUTE);
    this.timeline.at(time + delay, () => {
      if (schedule.ActionAfterCompletion === 'DELETE') group.delete(Name);
      const groupStillExists = this.groups.get(GroupName) === group;
      if (groupStillExists) this.fire(target, JSON.parse(schedule.Target?.Input ?? '{}'));
    });
    return { ScheduleArn: `${GroupName}/${Name}` };
  }

  /** Creates a recurring schedule, and returns a function that deletes it. */
  every(minutes: number, target: string, event: unknown): () => void {
    const schedule: RecurringSchedule = { everyMs: minutes * MINUTE, target, event };
    this.recurring.add(schedule);
    this.scheduleNextRun(schedule);
    return () => {
      this.recurring.delete(schedule);
      schedule.cancelNextRun?.();
    };
  }

  noteFault(): void {
    this.recurUntil = this.timeline.now() + RECUR_AFTER_FAULT_MS;
    for (const schedule of this.recurring) this.scheduleNextRun(schedule);
  }

  private shouldRecur(): boolean {
    if (this.recurrence === 'afterFault') return this.timeline.now() < this.recurUntil;
    return this.recurrence === 'always';
  }

  private scheduleNextRun(schedule: RecurringSchedule): void {
    if (schedule.cancelNextRun || !this.shouldRecur()) return;
    schedule.cancelNextRun = this.timeline.at(this.timeline.now() + schedule.everyMs, () => {
      schedule.cancelNextRun = undefined;
      this.fire(schedule.target, schedule.event);
      this.scheduleNextRun(schedule);
    });
  }

  private fire(target: string, event: unknown): void {
    try {
      this.lambda.send(target, event);
    } catch {
      // The target has been deleted, and Scheduler has nobody to tell.
      this.chance.noteFault();
    }
  }
}

/** Refuses a schedule that AWS might refuse. Returns when a valid one is due, and the ARN that it invokes. */
function validate(schedule: CreateScheduleInput, now: number): { time: number; target: string } {
  const { Name = '', ScheduleExpression = '', FlexibleTimeWindow, Target } = schedule;
  if (!SCHEDULE_NAME.test(Name)) throw invalid(`Invalid name: ${Name}`);

  const utcTime = AT_EXPRESSION.exec(ScheduleExpression)?.[1];
  const time = utcTime ? Date.parse(`${utcTime}Z`) : NaN;
  if (Number.isNaN(time)) throw invalid(`Invalid Schedule Expression ${ScheduleExpression}.`);
  // AWS does not say what it does with a time in the past, so nothing may rely on it.
  if (time < now) throw invalid(`${ScheduleExpression} is in the past.`);

  if (FlexibleTimeWindow?.Mode === undefined) throw invalid('FlexibleTimeWindow is required.');
  if (!Target?.Arn?.startsWith('arn:') || !ROLE_ARN.test(Target.RoleArn ?? ''))
    throw invalid('Target needs an Arn and a RoleArn.');
  return { time, target: Target.Arn };
}

function invalid(message: string): AwsError {
  return new AwsError('ValidationException', message);
}
