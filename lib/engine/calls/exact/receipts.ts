import { SECOND } from '../../../core/clock.ts';
import { Interrupted } from '../../../core/errors.ts';
import { digest } from '../../../core/items/content.ts';
import type { Trigger } from '../../../core/trigger.ts';
import { EXPIRES, number } from '../../state/rows.ts';
import type { StateTable } from '../../state/state-table.ts';
import type { JournalChunk } from './journal.ts';
import type { CallProgress, Ledger, LedgerEntry } from './ledger.ts';
import { ReceiptLog, type Receipt } from './receipt-log.ts';

/*
 * A row for each record would cost more than most handlers' work. So a batch keeps one log of receipts, named after
 * its first record. But Lambda may cut a redelivered batch anywhere, and may fall back to an earlier checkpoint. Three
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

/** The records of one earlier delivery, and which of them its receipts cover. */
interface Delivery {
  readonly log: string;
  readonly records: readonly string[];
  /** The place of the last record that has a receipt. */
  lastCovered: number;
}

/** The ledger of one batch of changes. */
export class Receipts implements Ledger {
  readonly actionPerCall = false;
  private readonly records: string[];
  private readonly places = new Map<string, number>();
  private readonly log: ReceiptLog;
  private readonly expires: number;
  private readonly own: Delivery;
  private readonly deliveries: Delivery[] = [];
  /** The records that have a row already, which a note must not replace. */
  private readonly withRow = new Set<string>();
  private readonly done = new Set<string>();
  private readonly journals = new Map<string, JournalChunk[]>();
  /** The places of the calls that have finished since the last receipt. */
  private readonly uncovered = new Set<number>();
  private hasReceipt = false;
  private isNotedEverywhere = false;
  /** The last receipt that was sent may or may not be stored. */
  private inDoubt = false;

  private constructor(
    private readonly state: StateTable,
    triggers: readonly Trigger[],
    private readonly options: ReceiptOptions,
  ) {
    const { nameOf = ({ eventId }) => eventId } = options;
    this.records = triggers.map((trigger) => digest(nameOf(trigger)).slice(0, ID_LENGTH));
    triggers.forEach(({ eventId }, place) => this.places.set(eventId, place));
    this.expires = Math.ceil(options.expiresAt / SECOND);
    this.log = new ReceiptLog(state, this.recordAt(0), this.expires);
    this.own = { log: this.log.name, records: this.records, lastCovered: -1 };
  }

  /** Looks up what earlier deliveries have committed for these triggers, which must be in the stream's order. */
  static async find(
    state: StateTable,
    triggers: readonly Trigger[],
    options: ReceiptOptions,
  ): Promise<Receipts> {
    const receipts = new Receipts(state, triggers, options);
    const logs = await receipts.findLogs();
    await Promise.all(Array.from(logs, (name) => receipts.readLog(name)));
    return receipts;
  }

  isDone(trigger: Trigger): boolean {
    return this.done.has(this.recordAt(this.placeOf(trigger)));
  }

  journalOf(trigger: Trigger): JournalChunk[] {
    return this.journals.get(this.recordAt(this.placeOf(trigger))) ?? [];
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
      if (!this.done.has(record)) this.uncovered.add(place);
    // Even an empty receipt takes the next number, and so shuts out any commit that may still be on its way.
    if (this.uncovered.size > 0 || this.inDoubt || !this.hasReceipt) {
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
    const notes = [this.own, ...this.deliveries].flatMap(({ log, records, lastCovered }) => {
      const place = records.indexOf(last);
      const next = records[place + 1];
      return place >= 0 && place < lastCovered && next !== undefined ? this.note(next, log, state) : [];
    });
    await Promise.all(notes);
  }

  /** Rule 1. */
  private async findLogs(): Promise<Set<string>> {
    const logs = new Set<string>();
    const lookUp = async (record: string): Promise<void> => {
      const head = await this.state.get(ReceiptLog.headOf(record));
      if (head) this.withRow.add(record);
      if (head?.['commit']) logs.add(record);
      for (const name of head?.['see']?.SS ?? []) logs.add(name);
    };
    await Promise.all(this.records.map(lookUp));
    return logs;
  }

  private async readLog(name: string): Promise<void> {
    const log = name === this.log.name ? this.log : new ReceiptLog(this.state, name);
    let delivery: Delivery | undefined;
    for (const receipt of await log.read()) {
      if (receipt.records) {
        delivery = { log: name, records: receipt.records, lastCovered: -1 };
        this.deliveries.push(delivery);
      }
      // A log's first rows may have expired before its others.
      if (delivery) this.learn(delivery, receipt);
    }
  }

  private learn(delivery: Delivery, { done, journals }: Receipt): void {
    const cover = (place: number): string => {
      delivery.lastCovered = Math.max(delivery.lastCovered, place);
      return delivery.records[place] ?? '';
    };
    for (const place of done) this.done.add(cover(place));
    for (const { record: place, chunk } of journals) {
      const record = cover(place);
      const chunks = this.journals.get(record) ?? [];
      chunks.push(chunk);
      this.journals.set(record, chunks);
    }
  }

  private async noteLogIfRegrouped(state: StateTable): Promise<void> {
    if (!this.options.regrouped || this.isNotedEverywhere) return;
    const { name } = this.log;
    const attributes = { see: { SS: [name] }, [EXPIRES]: number(this.expires) };
    // Puts go in batches, and updates do not.
    const note = (record: string): Promise<unknown> =>
      this.withRow.has(record)
        ? this.note(record, name, state)
        : state.put(ReceiptLog.headOf(record), attributes);
    await Promise.all(this.records.slice(1).map(note));
    this.isNotedEverywhere = true;
  }

  private note(record: string, log: string, state: StateTable): Promise<unknown> {
    return state.update(ReceiptLog.headOf(record), {
      expression: `SET #${EXPIRES} = :expires ADD #see :log`,
      values: { ':expires': number(this.expires), ':log': { SS: [log] } },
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
    this.learn(this.own, receipt);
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
