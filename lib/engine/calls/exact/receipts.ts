import { SECOND } from '../../../core/clock.ts';
import { Interrupted } from '../../../core/errors.ts';
import { digest } from '../../../core/items/content.ts';
import type { Trigger } from '../../../core/trigger.ts';
import { EXPIRES, number } from '../../state/rows.ts';
import type { StateTable } from '../../state/state-table.ts';
import type { JournalChunk } from './journal.ts';
import { KnownReceipts, type Delivery } from './known-receipts.ts';
import type { CallProgress, Ledger, LedgerEntry } from './ledger.ts';
import { ReceiptLog, type Receipt } from './receipt-log.ts';

/*
 * A row for each record would cost more than most handlers' work. So a batch keeps one log of receipts, named after
 * its first record that is not done. But Lambda may cut a redelivered batch anywhere, and may fall back to an earlier checkpoint. Three
 * rules make sure that every later delivery of a record still finds what has been committed for it:
 *
 * 1. A batch looks for a log under each of its records, since it may start before an earlier batch did.
 * 2. Before a batch is acknowledged, the logs that reach beyond the new checkpoint are noted under the first record
 *    after it, since the next batch will not hold the records that those logs are named after.
 * 3. A call with only plain writes gets a receipt too, with the next commit or at the batch's end. Otherwise a repeat
 *    of an item's old delete could erase what its later changes have added.
 *
 *   records      1 2 3 4 5 6 7 8
 *   delivery A   [-------------]     log 1 covers 1, 2, 6 and 7, and the worker dies
 *   delivery B   [-----]             finds log 1, and notes it under 5 (rule 2)
 *   delivery C           [-----]     finds that note, and skips 6 and 7
 *
 * A dead worker's last commit may arrive only after the next delivery has looked. It must not succeed beside that
 * delivery's own. If its log has receipts already, the next delivery seals that log when it finds it. If not, both have
 * the same first record that is not done, and so compete for the first number of one log.
 */

/** 96 bits of a digest keep the records of any table apart. */
const ID_LENGTH = 16;

export interface ReceiptOptions {
  /** When the receipts may be deleted, in milliseconds since 1970. */
  readonly expiresAt: number;
  /** A later batch may hold any of these records without the others, so the log is noted under every one. */
  readonly regrouped?: boolean;
  /** What tells a trigger from those that earlier batches have completed. By default it is its event id. */
  readonly nameOf?: (trigger: Trigger) => string;
}

/** The ledger of one batch of changes. */
export class Receipts implements Ledger {
  readonly actionPerCall = false;
  private readonly places = new Map<string, number>();
  private readonly log: ReceiptLog;
  private readonly own: Delivery;
  /** The places of the calls that have finished since the last receipt. */
  private readonly uncovered = new Set<number>();
  private hasReceipt = false;
  private isNotedEverywhere = false;
  /** The last receipt that was sent may or may not be stored. */
  private inDoubt = false;

  private constructor(
    private readonly state: StateTable,
    triggers: readonly Trigger[],
    private readonly records: readonly string[],
    private readonly known: KnownReceipts,
    private readonly options: ReceiptOptions,
  ) {
    triggers.forEach(({ eventId }, place) => this.places.set(eventId, place));
    this.log = known.log(records.find((record) => !known.done.has(record)) ?? this.recordAt(0));
    this.own = { log: this.log.name, records, lastCovered: -1 };
  }

  /** Looks up what earlier deliveries have committed for these triggers, which must be in the stream's order. */
  static async find(
    state: StateTable,
    triggers: readonly Trigger[],
    options: ReceiptOptions,
  ): Promise<Receipts> {
    const { nameOf = ({ eventId }) => eventId } = options;
    const records = triggers.map((trigger) => digest(nameOf(trigger)).slice(0, ID_LENGTH));
    const known = new KnownReceipts(state, ttlOf(options));
    await known.lookUp(records);
    return new Receipts(state, triggers, records, known, options);
  }

  isDone(trigger: Trigger): boolean {
    return this.known.done.has(this.recordAt(this.placeOf(trigger)));
  }

  journalOf(trigger: Trigger): JournalChunk[] {
    return this.known.journals.get(this.recordAt(this.placeOf(trigger))) ?? [];
  }

  async prepare(progress: readonly CallProgress[]): Promise<LedgerEntry> {
    await this.noteLogIfRegrouped(this.state);
    const receipt = this.receiptFor(progress);
    const action = await this.log.action(receipt);
    this.inDoubt = true;
    return {
      actions: [action],
      stored: () => {
        this.log.advance();
        this.markStored(receipt);
      },
      refused: () => {
        throw new Interrupted('Another delivery of this batch has committed meanwhile.');
      },
    };
  }

  finished(trigger: Trigger): void {
    if (!this.isDone(trigger)) this.uncovered.add(this.placeOf(trigger));
  }

  /**
   * Makes it safe to acknowledge the first `count` records, and throws if it cannot. No commit may be under way.
   * `state` should work even after the gate has closed.
   */
  async acknowledge(count: number, state: StateTable): Promise<void> {
    for (const [place, record] of this.records.slice(0, count).entries())
      if (!this.known.done.has(record)) this.uncovered.add(place);
    // Even an empty receipt takes the next number, and so shuts out a commit that may still be on its way.
    if (this.uncovered.size > 0 || this.inDoubt) {
      await this.noteLogIfRegrouped(state);
      const receipt = this.receiptFor([]);
      if (!(await this.log.append(receipt, state)))
        throw new Interrupted('A commit was stored without an answer.');
      this.markStored(receipt);
    }
    await this.carryForward(count, state);
  }

  /** Rule 2, for a checkpoint after the first `count` records. */
  async carryForward(count: number, state: StateTable): Promise<void> {
    const last = this.recordAt(count - 1);
    const notes = [this.own, ...this.known.deliveries].flatMap(({ log, records, lastCovered }) => {
      const place = records.indexOf(last);
      const next = records[place + 1];
      return place >= 0 && place < lastCovered && next !== undefined ? this.note(next, log, state) : [];
    });
    await Promise.all(notes);
  }

  private async noteLogIfRegrouped(state: StateTable): Promise<void> {
    if (!this.options.regrouped || this.isNotedEverywhere) return;
    const { name } = this.log;
    const attributes = { see: { SS: [name] }, [EXPIRES]: number(ttlOf(this.options)) };
    // Puts go in batches, and updates do not.
    const note = (record: string): Promise<unknown> =>
      this.known.withRow.has(record)
        ? this.note(record, name, state)
        : state.put(ReceiptLog.headOf(record), attributes);
    await Promise.all(this.records.filter((record) => record !== name).map(note));
    this.isNotedEverywhere = true;
  }

  private note(record: string, log: string, state: StateTable): Promise<unknown> {
    return state.update(ReceiptLog.headOf(record), {
      expression: `SET #${EXPIRES} = :expires ADD #see :log`,
      values: { ':expires': number(ttlOf(this.options)), ':log': { SS: [log] } },
    });
  }

  /** By rule 3, it also covers the calls that have finished without a commit. */
  private receiptFor(progress: readonly CallProgress[]): Receipt {
    const completed = progress.filter(({ chunk }) => !chunk).map(({ trigger }) => this.placeOf(trigger));
    return {
      records: this.hasReceipt ? undefined : this.records,
      done: [...this.uncovered, ...completed],
      journals: progress.flatMap(({ trigger, chunk }) =>
        chunk ? { record: this.placeOf(trigger), chunk } : [],
      ),
    };
  }

  private markStored(receipt: Receipt): void {
    this.hasReceipt = true;
    this.inDoubt = false;
    this.known.learn(this.own, receipt);
    for (const place of receipt.done) this.uncovered.delete(place);
  }

  private placeOf({ eventId }: Trigger): number {
    const place = this.places.get(eventId);
    if (place === undefined) throw new Error(`The event ${eventId} is not part of this batch.`);
    return place;
  }

  private recordAt(place: number): string {
    const record = this.records[place];
    if (record === undefined) throw new Error(`The batch has no record ${place}.`);
    return record;
  }
}

function ttlOf({ expiresAt }: ReceiptOptions): number {
  return Math.ceil(expiresAt / SECOND);
}
