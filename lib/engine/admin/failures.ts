import { toDocument } from '../../core/items/documents.ts';
import type { Item, TableSchema } from '../../core/items/item.ts';
import { parse } from '../../core/items/json.ts';
import { moduleCodec } from '../../core/items/values.ts';
import { FAILURES, summaryOf, triggerOf, type FailureSummary } from '../calls/failures.ts';
import { readControl } from '../state/control.ts';
import type { StateTable } from '../state/state-table.ts';

export interface Failure extends Omit<FailureSummary, 'at'> {
  readonly at: Date;
  /** The item as the change left it, and as it was before. */
  readonly doc?: unknown;
  readonly previous?: unknown;
  /** A timer's context. */
  readonly context?: unknown;
}

export async function hasFailures(state: StateTable): Promise<boolean> {
  const rows = await state.first(FAILURES, 1);
  return rows.length > 0;
}

/** Lists the kept failures, oldest first. */
export async function listFailures(state: StateTable, limit = Infinity): Promise<Failure[]> {
  const { revision } = await readControl(state);
  const source = revision?.tables[revision.spec.source.table];
  const failures: Failure[] = [];
  for await (const page of state.pages(FAILURES)) {
    const rows = page.slice(0, limit - failures.length);
    failures.push(...(await Promise.all(rows.map((row) => readFailure(state, source, row)))));
    if (failures.length >= limit) break;
  }
  return failures.sort((a, b) => a.at.getTime() - b.at.getTime());
}

async function readFailure(state: StateTable, source: TableSchema | undefined, row: Item): Promise<Failure> {
  const summary = summaryOf(row);
  const failure = { ...summary, at: new Date(summary.at) };
  const trigger = await triggerOf(state, row);
  if (trigger.kind === 'timer') return { ...failure, context: parse(trigger.context) };
  const document = (item: Item | undefined): unknown =>
    item && source && toDocument(source, item, moduleCodec);
  return { ...failure, doc: document(trigger.item), previous: document(trigger.previous) };
}
