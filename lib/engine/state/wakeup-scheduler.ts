import { MINUTE, SECOND, type Clock } from '../../core/clock.ts';
import type { Wiring } from '../../core/spec/request.ts';
import { notifyPoller } from './poller-lease.ts';
import type { StateTable } from './state-table.ts';
import type { Upcoming } from './timer-rows.ts';

/** A schedule needs at least this much notice, or its time might have passed before Scheduler has it. */
const NOTICE_MS = 10 * SECOND;
/** A timer that is due within this time may have no schedule still to come, so the poller stays up for it. */
export const HORIZON_MS = 2 * MINUTE + NOTICE_MS;
const MAX_KNOWN_SCHEDULES = 10_000;

/**
 * The schedules that a process has created, by their time. The value is the request while it is in flight, and
 * undefined afterwards. An entry stays true across invocations, because a function has one schedule group for
 * life and no schedule is deleted before it fires.
 */
export type KnownSchedules = Map<number, Promise<void> | undefined>;

/** Offers a near timer to whoever runs the call. True means that it will see to the wake-up itself. */
export type AdoptTimer = (timer: Upcoming) => boolean;

/** A notification of the poller that has not been sent yet. */
interface Notification {
  earliestDue: number;
  readonly sent: Promise<void>;
}

/**
 * Makes sure that the timer Lambda is up when a timer is due. The timer itself is only a row.
 *
 * A distant timer gets a one-time schedule, which all the timers of its minute share. A near timer is one for
 * which it is too late to create that schedule, so the poller is notified instead. Each method returns
 * undefined if there is nothing to wait for.
 */
export class WakeupScheduler {
  private lastNotification = Promise.resolve();
  private queued?: Notification;

  constructor(
    private readonly clock: Clock,
    private readonly state: StateTable,
    private readonly wiring: Wiring,
    private readonly knownSchedules: KnownSchedules,
    private readonly adoptTimer?: AdoptTimer,
  ) {}

  /** Call this before the timer's row is written, so that no distant timer is ever stored without a schedule. */
  schedule(due: number): Promise<void> | undefined {
    return this.isNear(due) ? undefined : this.scheduleAt(scheduleTime(due));
  }

  /**
   * Call this after the row is written, so that the poller can find it. It asks anew whether the timer is near,
   * because the write may have taken so long that the timer's schedule has already fired.
   */
  stored(timer: Upcoming): Promise<void> | undefined {
    if (!this.isNear(timer.due) || this.adoptTimer?.(timer)) return undefined;
    return this.queueNotification(timer.due);
  }

  /** Schedules a wake-up for the first whole minute that gives Scheduler enough notice. */
  scheduleSoon(): Promise<void> | undefined {
    return this.scheduleAt(Math.ceil((this.clock.now() + NOTICE_MS) / MINUTE) * MINUTE);
  }

  /** Whether it is too late to create the schedule for this time. */
  isNear(due: number): boolean {
    return scheduleTime(due) < this.clock.now() + NOTICE_MS;
  }

  /** One notification is in flight at a time. All the timers that are stored meanwhile share the next one. */
  private queueNotification(due: number): Promise<void> {
    if (this.queued) {
      this.queued.earliestDue = Math.min(this.queued.earliestDue, due);
      return this.queued.sent;
    }
    const send = (): Promise<void> => {
      this.queued = undefined;
      return notifyPoller(this.state, this.clock, this.wiring, notification.earliestDue);
    };
    const notification: Notification = { earliestDue: due, sent: this.lastNotification.then(send, send) };
    this.queued = notification;
    this.lastNotification = notification.sent;
    return notification.sent;
  }

  private scheduleAt(time: number): Promise<void> | undefined {
    const known = this.knownSchedules;
    if (known.has(time)) return known.get(time);
    if (known.size >= MAX_KNOWN_SCHEDULES) known.clear();
    const created = this.createSchedule(time);
    known.set(time, created);
    created.then(
      () => known.set(time, undefined),
      () => known.delete(time),
    );
    return created;
  }

  /** The name comes from the time, so processes that ask for the same minute get one schedule between them. */
  private createSchedule(time: number): Promise<void> {
    const { group, roleArn, targetArn } = this.wiring.schedules;
    const { requests } = this.state;
    const at = new Date(time).toISOString().slice(0, 'yyyy-mm-ddThh:mm:ss'.length);
    return requests.retry('CreateSchedule', () =>
      requests.aws.createSchedule({
        GroupName: group,
        Name: `wake-${at.replaceAll(':', '')}`,
        ScheduleExpression: `at(${at})`,
        FlexibleTimeWindow: { Mode: 'OFF' },
        ActionAfterCompletion: 'DELETE',
        Target: { Arn: targetArn, RoleArn: roleArn, Input: '{}' },
      }),
    );
  }
}

/** Scheduler may be 59 s late, so the schedule for a minute's timers is set one minute before that minute. */
function scheduleTime(due: number): number {
  return Math.floor(due / MINUTE) * MINUTE - MINUTE;
}
