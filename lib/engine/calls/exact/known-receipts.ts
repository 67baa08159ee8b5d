import { Interrupted } from '../../../core/errors.ts';
import type { StateTable } from '../../state/state-table.ts';
import type { JournalChunk } from './journal.ts';
import { ReceiptLog, type Receipt } from './receipt-log.ts';

/** The records of one delivery of a batch, and how far its receipts reach. */
export interface Delivery {
  readonly log: string;
  readonly records: readonly string[];
  /** The place of the last record that has a receipt. */
  lastCovered: number;
}

/** What the receipts say of some records, which are named by their ids (see receipts.ts). */
export class KnownReceipts {
  readonly done = new Set<string>();
  readonly journals = new Map<string, JournalChunk[]>();
  readonly deliveries: Delivery[] = [];
  /** The records that have a row under their id. */
  readonly withRow = new Set<string>();
  private readonly logs = new Map<string, ReceiptLog>();

  /** `expires` is the TTL of the rows that are added to any log, in seconds since 1970. */
  constructor(
    private readonly state: StateTable,
    private readonly expires: number,
  ) {}

  /** Reads every log that is named after one of these records, or noted under one. */
  async lookUp(records: readonly string[]): Promise<void> {
    const names = new Set<string>();
    const lookUnder = async (record: string): Promise<void> => {
      const head = await this.state.get(ReceiptLog.headOf(record));
      if (head) this.withRow.add(record);
      if (head?.['commit']) names.add(record);
      for (const name of head?.['see']?.SS ?? []) names.add(name);
    };
    await Promise.all(records.map(lookUnder));
    await Promise.all(Array.from(names, (name) => this.read(name)));
    await this.sealUnfinishedLogs();
  }

  log(name: string): ReceiptLog {
    const log = this.logs.get(name) ?? new ReceiptLog(this.state, name, this.expires);
    this.logs.set(name, log);
    return log;
  }

  learn(delivery: Delivery, { done, journals }: Receipt): void {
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

  private async read(name: string): Promise<void> {
    let delivery: Delivery | undefined;
    for (const receipt of await this.log(name).read()) {
      if (receipt.records) {
        delivery = { log: name, records: receipt.records, lastCovered: -1 };
        this.deliveries.push(delivery);
      }
      // A log's first rows may have expired before its others.
      if (delivery) this.learn(delivery, receipt);
    }
  }

  /** A worker that died with work left may have a commit on its way. An empty receipt takes that commit's number. */
  private async sealUnfinishedLogs(): Promise<void> {
    const unfinished = this.deliveries.filter(({ records }) =>
      records.some((record) => !this.done.has(record)),
    );
    const seal = async (name: string): Promise<void> => {
      const sealed = await this.log(name).append({ done: [], journals: [] }, this.state);
      if (!sealed) throw new Interrupted('An earlier delivery of this batch has just committed.');
    };
    await Promise.all(Array.from(new Set(unfinished.map(({ log }) => log)), seal));
  }
}
