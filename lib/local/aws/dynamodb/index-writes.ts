import { sameAttribute } from '../../../core/items/content.ts';
import type { Item } from '../../../core/items/item.ts';
import type { Json } from '../protocol.ts';
import { billedSize } from './item-size.ts';

/** A global or a local secondary index. */
export interface Index {
  readonly keys: readonly string[];
  /** The attributes that it holds, keys included. Undefined if it holds all. */
  readonly attributes?: ReadonlySet<string>;
}

type KeySchema = readonly { readonly AttributeName: string }[];

interface IndexDefinition {
  readonly KeySchema: KeySchema;
  readonly Projection: { readonly ProjectionType: string; readonly NonKeyAttributes?: readonly string[] };
}

/** The indexes of a valid CreateTable request. */
export function indexesOf(request: Json): Index[] {
  const tableKeys = namesOf(request['KeySchema'] as KeySchema);
  const definitions = [
    request['GlobalSecondaryIndexes'] ?? [],
    request['LocalSecondaryIndexes'] ?? [],
  ].flat();
  return (definitions as IndexDefinition[]).map(({ KeySchema, Projection }) => {
    const keys = namesOf(KeySchema);
    if (Projection.ProjectionType === 'ALL') return { keys };
    return { keys, attributes: new Set([...tableKeys, ...keys, ...(Projection.NonKeyAttributes ?? [])]) };
  });
}

/** The size of each write to the index that follows from a write to its table. A new key takes a delete and a put. */
export function indexWriteSizes(index: Index, before: Item | undefined, after: Item | undefined): number[] {
  const oldEntry = entryOf(index, before);
  const newEntry = entryOf(index, after);
  const staysInPlace =
    oldEntry && newEntry && index.keys.every((name) => sameAttribute(oldEntry[name], newEntry[name]));
  if (!staysInPlace) return [oldEntry, newEntry].filter((entry) => entry !== undefined).map(billedSize);
  if (sameAttribute({ M: oldEntry }, { M: newEntry })) return [];
  return [Math.max(billedSize(oldEntry), billedSize(newEntry))];
}

/** What the index holds of an item. One that lacks a key of the index is not in it. */
function entryOf({ keys, attributes }: Index, item: Item | undefined): Item | undefined {
  if (!item || !keys.every((name) => Object.hasOwn(item, name))) return undefined;
  if (!attributes) return item;
  return Object.fromEntries(Object.entries(item).filter(([name]) => attributes.has(name)));
}

function namesOf(keys: KeySchema): string[] {
  return keys.map(({ AttributeName }) => AttributeName);
}
