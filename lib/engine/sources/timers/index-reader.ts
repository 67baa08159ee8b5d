import { SECOND } from '../../../core/clock.ts';
import type { Wiring } from '../../../core/spec/request.ts';
import { invokeTimerLambda } from '../../state/poller-lease.ts';
import type { StateTable } from '../../state/state-table.ts';
import { SHARDS, upcomingIn } from '../../state/timer-rows.ts';
import { HORIZON_MS } from '../../state/wakeup-scheduler.ts';
import type { DueQueue } from './due-queue.ts';

/** How many timers one read of a shard returns. */
export const PAGE_SIZE = 250;
/** The usual time between two polls while timers are being written or fired. */
export const POLL_MS = 250;
/** How long a new timer may take to appear in the index. */
const INDEX_LAG_MS = 6 * SECOND;
/** A shard has a backlog if a whole page of its timers is due within this time. */
const BACKLOG_MS = SECOND;
/** How long one helper works on a backlog. */
const HELP_MS = 10 * SECOND;
/** After a full page, the shard is read again this long before the page's last timer is due. */
const READ_AHEAD_MS = SECOND / 2;

interface Shard {
  readonly id: number;
  /** When this shard needs a read of its own: its page is running out, or its helper has ended. */
  rereadAt: number;
  /** Until this time a helper has the shard, and the poller leaves it alone. */
  helpedUntil: number;
}

/**
 * Fills a poller's due queue from the index of timers, and decides when that is worth the requests.
 *
 * A poll reads every shard. The first comes at the start, and another after each notification from a writer.
 * The index lags, so the writer's timer may be missing from that poll. Polls are therefore repeated, at
 * doubling intervals, until the notification is older than the index can lag.
 */
export class IndexReader {
  private readonly shards: Shard[] = SHARDS.map((id) => ({ id, rereadAt: 0, helpedUntil: 0 }));
  private polledAt = 0;

  constructor(
    private readonly state: StateTable,
    private readonly wiring: Wiring,
    private readonly queue: DueQueue,
  ) {}

  /** Reads the shards that need it now, which may be none. `notifiedAt` comes from the poller lease. */
  async refresh(now: number, notifiedAt: number): Promise<void> {
    const isPoll = this.polledAt === 0 || this.polledAt < notifiedAt || now >= this.nextPollAt(notifiedAt);
    if (isPoll) this.polledAt = now;
    const shards = this.shards.filter(
      (shard) => now >= shard.helpedUntil && (isPoll || now >= shard.rereadAt),
    );
    await Promise.all(shards.map((shard) => this.readShard(shard, now)));
  }

  /** Infinity if no further poll is needed. */
  nextPollAt(notifiedAt: number): number {
    const lagCovered = this.polledAt - notifiedAt;
    return lagCovered >= INDEX_LAG_MS ? Infinity : this.polledAt + Math.max(POLL_MS, lagCovered);
  }

  /** Infinity if no shard needs a read of its own. */
  nextRereadAt(): number {
    return Math.min(...this.shards.map(({ rereadAt }) => rereadAt));
  }

  private async readShard(shard: Shard, now: number): Promise<void> {
    const page = await upcomingIn(this.state, shard.id, now + HORIZON_MS, PAGE_SIZE);
    const lastOfFullPage = page[PAGE_SIZE - 1];
    if (lastOfFullPage && lastOfFullPage.due <= now + BACKLOG_MS)
      return this.startHelper(shard, now + HELP_MS);
    this.queue.replace(shard.id, page);
    shard.rereadAt = lastOfFullPage ? lastOfFullPage.due - READ_AHEAD_MS : Infinity;
  }

  private startHelper(shard: Shard, until: number): Promise<void> {
    shard.helpedUntil = until;
    shard.rereadAt = until;
    this.queue.replace(shard.id, []);
    return invokeTimerLambda(this.state, this.wiring, { help: { shard: shard.id, until } });
  }
}
