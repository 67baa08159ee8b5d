import { Buffer } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { Item } from '../../../core/items/item.ts';
import type { TransactionAction } from '../../../io/aws/dynamo-actions.ts';
import { ALONE, EXPIRES, keyOfRow, number, type RowKey } from '../../state/rows.ts';
import type { StateTable, Update } from '../../state/state-table.ts';
import type { JournalChunk } from './journal.ts';

/** The `sk` of a log's first row. It sorts before the numbers of the others. */
const HEAD = ALONE;
const SLOT_DIGITS = 8;

/** What one commit says about its calls. A record is named by its place in the latest `records` of the log. */
export interface Receipt {
  /** The ids of the batch's records, in order. Only the first receipt of each delivery has them. */
  readonly records?: readonly string[];
  /** The records whose calls are complete. */
  readonly done: readonly number[];
  /** How far the calls have got that committed early. */
  readonly journals: readonly { readonly record: number; readonly chunk: JournalChunk }[];
}

/**
 * A numbered series of receipts under one `pk` of the state table. A receipt is stored only if its number is free.
 * So if a dead worker's commit is still on its way when the work is delivered again, only one of the two can succeed.
 */
export class ReceiptLog {
  private nextSlot = 0;

  /** Without `expiresAt`, which is in seconds since 1970, the rows stay until they are deleted. */
  constructor(
    private readonly state: StateTable,
    readonly name: string,
    private readonly expiresAt?: number,
  ) {}

  /** The log's first row. Besides a receipt, it may name other logs in the set `see`. */
  static headOf(name: string): RowKey {
    return { pk: `receipt#${name}`, sk: HEAD };
  }

  /** Reads the receipts, oldest first. The next one is then added after them. */
  async read(): Promise<Receipt[]> {
    const rows = (await this.rows()).filter((row) => row['commit']);
    const last = rows.at(-1);
    if (last) this.nextSlot = slotOf(last) + 1;
    return Promise.all(rows.map(async (row) => decode(await this.state.payloadOf<string>(row))));
  }

  /** The action that adds a receipt in a transaction. Call `advance` once it is stored. */
  async action(receipt: Receipt): Promise<TransactionAction> {
    return { Update: this.state.updateInput(this.nextKey(), await this.update(receipt, this.state)) };
  }

  advance(): void {
    this.nextSlot++;
  }

  /** Adds a receipt by itself, through `state`. False if another has taken its number. */
  async append(receipt: Receipt, state: StateTable): Promise<boolean> {
    const row = await state.update(this.nextKey(), await this.update(receipt, state));
    if (row) this.advance();
    return row !== undefined;
  }

  async delete(): Promise<void> {
    if (this.nextSlot === 0) return;
    const rows = await this.rows();
    await Promise.all(rows.map((row) => this.state.deleteWithPayload(row)));
  }

  private async rows(): Promise<Item[]> {
    const rows: Item[] = [];
    for await (const page of this.state.pages(ReceiptLog.headOf(this.name).pk)) rows.push(...page);
    return rows;
  }

  private nextKey(): Required<RowKey> {
    const sk = this.nextSlot === 0 ? HEAD : String(this.nextSlot).padStart(SLOT_DIGITS, '0');
    return { pk: ReceiptLog.headOf(this.name).pk, sk };
  }

  private async update(receipt: Receipt, state: StateTable): Promise<Update> {
    const expiry: Item = this.expiresAt === undefined ? {} : { [EXPIRES]: number(this.expiresAt) };
    const payload = await state.payloadAttributes(this.nextKey(), encode(receipt), expiry);
    const attributes = Object.entries({ ...payload, ...expiry, commit: { S: randomUUID() } });
    return {
      expression: `SET ${attributes.map(([name]) => `#${name} = :${name}`).join(', ')}`,
      // The last clause lets a retry of this same request succeed, in case its first answer was lost.
      condition: 'attribute_not_exists(#commit) OR #commit = :commit',
      values: Object.fromEntries(attributes.map(([name, value]) => [`:${name}`, value])),
    };
  }
}

function slotOf(row: Item): number {
  const { sk } = keyOfRow(row);
  return sk === HEAD ? 0 : Number(sk);
}

/** Many calls read the same item, so each answer is stored once, and a step holds its place in `answers`. */
interface EncodedReceipt extends Receipt {
  readonly answers: unknown[];
}

/** Receipts are billed by size, and journals are repetitive, so the JSON is deflated. */
function encode(receipt: Receipt): string {
  const places = new Map<unknown, number>();
  const journals = mapAnswers(receipt, (answer) => {
    if (!places.has(answer)) places.set(answer, places.size);
    return places.get(answer);
  });
  const encoded: EncodedReceipt = { ...receipt, journals, answers: Array.from(places.keys()) };
  return deflateRawSync(JSON.stringify(encoded)).toString('base64');
}

function decode(text: string): Receipt {
  const json = inflateRawSync(Buffer.from(text, 'base64')).toString();
  const { answers, ...receipt } = JSON.parse(json) as EncodedReceipt;
  return { ...receipt, journals: mapAnswers(receipt, (place) => answers[place as number]) };
}

function mapAnswers({ journals }: Receipt, convert: (answer: unknown) => unknown): Receipt['journals'] {
  return journals.map(({ record, chunk }) => {
    const steps = chunk.steps.map((step) =>
      step.answer === undefined ? step : { ...step, answer: convert(step.answer) },
    );
    return { record, chunk: { ...chunk, steps } };
  });
}
