import { MINUTE, SECOND, type Clock } from '../../core/clock.ts';
import type { Wiring } from '../../core/spec/request.ts';
import type { StateTable } from './state-table.ts';
import type { Upcoming } from './timer-rows.ts';
import { announce } from './poller-lease.ts';

/** A schedule is never asked for with less notice than this, lest its time be past on arrival. */
const NOTICE_MS = 10 * SECOND;
/** A timer due within this may have no schedule to come, so whoever is watching must stay up for it. */
export const HORIZON_MS = 2 * MINUTE + NOTICE_MS;
const MAX_REMEMBERED = 10_000;

/** What a process remembers across invocations: schedules that exist. None is deleted before it fires. */
export interface KnownSchedules {
  /** By time. A function has one schedule group for life. */
  readonly schedules: Map<number, Promise<void> | undefined>;
}

/** Takes a near timer in place of the timer Lambda, if it can. */
export type NearTimers = (timer: Upcoming) => boolean;

/** Sees to it that the timer Lambda is up when a timer is due. The row is the timer; this is its alarm clock. */
export class WakeupScheduler {
  private announcing?: Promise<void>;
  private next?: { due: number; sent: Promise<void> };

  constructor(
    private readonly clock: Clock,
    private readonly state: StateTable,
    private readonly wiring: Wiring,
    private readonly memory: KnownSchedules,
    private readonly near?: NearTimers,
  ) {}

  /** Before the row is written. Scheduler may be 59 s late, so a minute's schedule is set a minute ahead. */
  schedule(due: number): Promise<void> | undefined {
    return this.isNear(due) ? undefined : this.scheduleAt(scheduleTime(due));
  }

  /** After the row is written. Writing it may have taken so long that its schedule has come and gone. */
  stored(timer: Upcoming): Promise<void> | undefined {
    return !this.isNear(timer.due) || this.near?.(timer) ? undefined : this.announce(timer.due);
  }

  /** Has the timer Lambda woken as soon as a schedule safely can. */
  scheduleSoon(): Promise<void> | undefined {
    return this.scheduleAt(Math.ceil((this.clock.now() + NOTICE_MS) / MINUTE) * MINUTE);
  }

  /** One announcement is on its way at a time, and the next speaks for all that came meanwhile. */
  private announce(due: number): Promise<void> {
    const send = (): Promise<void> => {
      const earliest = this.next!.due;
      this.next = undefined;
      return announce(this.state, this.clock, this.wiring, earliest);
    };
    this.next ??= { due, sent: (this.announcing = (this.announcing ?? Promise.resolve()).then(send, send)) };
    this.next.due = Math.min(this.next.due, due);
    return this.next.sent;
  }

  private isNear(due: number): boolean {
    return scheduleTime(due) < this.clock.now() + NOTICE_MS;
  }

  private scheduleAt(time: number): Promise<void> | undefined {
    const { schedules } = this.memory;
    if (schedules.has(time)) return schedules.get(time);
    const { group, roleArn, targetArn } = this.wiring.schedules;
    if (schedules.size >= MAX_REMEMBERED) schedules.clear();
    const at = new Date(time).toISOString().slice(0, 19);
    const { requests } = this.state;
    const created = requests.retry('CreateSchedule', () =>
      requests.aws.createSchedule({
        GroupName: group,
        Name: `wake-${at.replaceAll(':', '')}`,
        ScheduleExpression: `at(${at})`,
        FlexibleTimeWindow: { Mode: 'OFF' },
        ActionAfterCompletion: 'DELETE',
        Target: { Arn: targetArn, RoleArn: roleArn, Input: '{}' },
      }),
    );
    schedules.set(time, created);
    created.then(
      () => schedules.set(time, undefined),
      () => schedules.delete(time),
    );
    return created;
  }
}

function scheduleTime(due: number): number {
  return Math.floor(due / MINUTE) * MINUTE - MINUTE;
}
