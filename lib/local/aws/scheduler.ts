import type { CreateScheduleInput } from '@aws-sdk/client-scheduler';
import { HOUR, MINUTE } from '../../core/clock.ts';
import type { Chance } from './faults.ts';
import type { LocalLambda } from './lambda.ts';
import { AwsError } from './protocol.ts';
import type { Timeline } from './timeline.ts';

/**
 * When recurring schedules run. Their work is to mend things, so `afterTrouble` lets a quiet year pass
 * without a hundred thousand runs that find nothing.
 */
export type Recurrence = 'always' | 'afterTrouble' | 'never';

interface Recurring {
  readonly everyMs: number;
  readonly target: string;
  readonly event: unknown;
  cancel?: () => void;
}

const NAME = /^[\w.-]{1,64}$/;
const AT = /^at\((\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\)$/;

/** EventBridge Scheduler. A schedule fires at any moment of its minute. */
export class LocalScheduler {
  /** The one-time schedules that exist, by group and name. */
  readonly groups = new Map<string, Map<string, CreateScheduleInput>>();
  private readonly recurring = new Set<Recurring>();
  private wantedUntil = 0;

  constructor(
    private readonly timeline: Timeline,
    private readonly chance: Chance,
    private readonly lambda: LocalLambda,
    private readonly recurrence: Recurrence,
  ) {}

  create(schedule: CreateScheduleInput): object {
    const { GroupName = 'default', Name = '', Target } = schedule;
    const group = this.groups.get(GroupName);
    const time = this.validate(schedule);
    if (!group)
      throw new AwsError('ResourceNotFoundException', `Schedule group ${GroupName} does not exist.`, 404);
    if (group.has(Name)) throw new AwsError('ConflictException', `Schedule ${Name} already exists.`, 409);
    group.set(Name, schedule);
    this.timeline.at(time + Math.floor(this.chance.random() * MINUTE), () => {
      if (schedule.ActionAfterCompletion === 'DELETE') group.delete(Name);
      if (this.groups.get(GroupName) === group) this.fire(Target!.Arn!, JSON.parse(Target!.Input ?? '{}'));
    });
    return { ScheduleArn: `${GroupName}/${Name}` };
  }

  /** Adds a recurring schedule. Gives a function that deletes it. */
  every(minutes: number, target: string, event: unknown): () => void {
    const schedule: Recurring = { everyMs: minutes * MINUTE, target, event };
    this.recurring.add(schedule);
    this.arm(schedule);
    return () => this.recurring.delete(schedule) && schedule.cancel?.();
  }

  noteFault(): void {
    this.wantedUntil = this.timeline.now() + HOUR;
    for (const schedule of this.recurring) this.arm(schedule);
  }

  private arm(schedule: Recurring): void {
    const wanted =
      this.recurrence === 'always' ||
      (this.recurrence === 'afterTrouble' && this.timeline.now() < this.wantedUntil);
    if (schedule.cancel || !wanted) return;
    schedule.cancel = this.timeline.at(this.timeline.now() + schedule.everyMs, () => {
      schedule.cancel = undefined;
      this.fire(schedule.target, schedule.event);
      this.arm(schedule);
    });
  }

  private fire(target: string, event: unknown): void {
    try {
      this.lambda.send(target, event);
    } catch {
      this.chance.noteFault();
    }
  }

  private validate({
    Name = '',
    ScheduleExpression = '',
    FlexibleTimeWindow,
    Target,
  }: CreateScheduleInput): number {
    const time = Date.parse(`${AT.exec(ScheduleExpression)?.[1]}Z`);
    const fault = [
      !NAME.test(Name) && `Invalid name: ${Name}`,
      Number.isNaN(time) && `Invalid Schedule Expression ${ScheduleExpression}.`,
      // AWS does not say what it does with one, so nothing may rely on it.
      time < this.timeline.now() && `${ScheduleExpression} is in the past.`,
      FlexibleTimeWindow?.Mode === undefined && 'FlexibleTimeWindow is required.',
      !(Target?.Arn?.startsWith('arn:') && /^arn:[\w-]+:iam::\d{12}:role\//.test(Target.RoleArn ?? '')) &&
        'Target needs an Arn and a RoleArn.',
    ].find(Boolean);
    if (fault) throw new AwsError('ValidationException', fault);
    return time;
  }
}
