import type { Chance } from '../faults.ts';
import type { Json } from '../protocol.ts';

/** One table's part of a batch: the writes of a BatchWriteItem, or the keys and options of a BatchGetItem. */
type TableRequest = unknown[] | { readonly Keys: unknown[] };

/**
 * Runs a BatchGetItem or BatchWriteItem under the `unprocessed` fault, which leaves a random part of the
 * batch undone. As in DynamoDB, at least one entry is processed. A batch for several tables is run whole.
 */
export async function runBatchPartly(
  input: Json,
  chance: Chance,
  run: (input: Json) => Promise<Json>,
): Promise<Json> {
  const [only, ...others] = Object.entries(input['RequestItems'] as Record<string, TableRequest>);
  if (!only || others.length > 0) return run(input);
  const [table, request] = only;
  const entries = entriesOf(request);
  if (entries.length < 2 || !chance.strikes('unprocessed')) return run(input);

  const shuffled = chance.shuffle(entries);
  const processedCount = 1 + chance.below(entries.length - 1);
  const processed = shuffled.slice(0, processedCount);
  const unprocessed = shuffled.slice(processedCount);

  if (Array.isArray(request)) {
    const output = await run({ RequestItems: { [table]: processed } });
    const conflicting = entriesOf((output['UnprocessedItems'] as Record<string, TableRequest>)[table]);
    return { UnprocessedItems: { [table]: [...unprocessed, ...conflicting] } };
  }
  const output = await run({ RequestItems: { [table]: { ...request, Keys: processed } } });
  // Dynalite leaves keys unprocessed too, when the response would be too large.
  const tooLarge = entriesOf((output['UnprocessedKeys'] as Record<string, TableRequest>)[table]);
  return { ...output, UnprocessedKeys: { [table]: { ...request, Keys: [...unprocessed, ...tooLarge] } } };
}

function entriesOf(request: TableRequest | undefined): unknown[] {
  return Array.isArray(request) ? request : (request?.Keys ?? []);
}
