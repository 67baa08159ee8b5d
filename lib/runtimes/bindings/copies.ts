import { compileFunction } from 'node:vm';
import { toDocument } from '../../core/items/documents.ts';
import { parseNumber } from '../../core/items/exact-number.ts';
import { RESERVED, type Attribute, type Item, type TableSchema } from '../../core/items/item.ts';
import type { ValueCodec } from '../../core/items/values.ts';

/** Compiling costs about as much as this many decodings. */
const READS_BEFORE_COMPILING = 3;
const MAX_COUNTED_ITEMS = 64;
/** A smaller document is quick enough to decode. */
const MIN_JSON_LENGTH = 512;

type Copy = () => unknown;

/**
 * Gives each reader of an item a document of its own. When a whole batch reads the same item, decoding it each
 * time would cost more than everything else together. So the JSON of such an item is compiled into a function
 * that returns it as a literal, which V8 clones many times faster.
 */
export class Copies {
  /** Counts the reads of the latest items only. A weak entry for every item would slow garbage collection. */
  private readonly reads = new Map<Item, number>();
  /** Null for an item that cannot be compiled. */
  private readonly compiled = new WeakMap<Item, Copy | null>();
  /** The next batch reads the item anew and most often finds it unchanged, so the last function is kept. */
  private latest?: { readonly json: string; readonly copy: Copy };

  constructor(
    private readonly schema: TableSchema,
    private readonly codec: ValueCodec,
  ) {}

  of(item: Item): unknown {
    const copy = this.compiled.get(item);
    if (copy) return copy();
    const document = toDocument(this.schema, item, this.codec);
    const reads = (this.reads.get(item) ?? 0) + 1;
    if (this.reads.size >= MAX_COUNTED_ITEMS) this.reads.clear();
    this.reads.set(item, reads);
    if (reads === READS_BEFORE_COMPILING && copy === undefined)
      this.compiled.set(item, this.compile(item, document) ?? null);
    return document;
  }

  /** JSON is a literal with the same meaning in JavaScript, except for a key named `__proto__`. */
  private compile(item: Item, document: unknown): Copy | undefined {
    const { kept, text } = item[RESERVED]?.M ?? {};
    if (kept || text || !isJson({ M: item })) return undefined;
    const json = JSON.stringify(document);
    if (json.length < MIN_JSON_LENGTH || json.includes('"__proto__"')) return undefined;
    if (this.latest?.json !== json) this.latest = { json, copy: compileFunction(`return ${json}`) as Copy };
    return this.latest.copy;
  }
}

/** Whether the value decodes to plain JSON: no binary, no set, and no number that a double would round. */
function isJson({ M, L, N, B, SS, NS, BS }: Attribute): boolean {
  if (L) return L.every(isJson);
  if (M) return Object.values(M).every(isJson);
  if (N !== undefined) return typeof parseNumber(N) === 'number';
  return (B ?? SS ?? NS ?? BS) === undefined;
}
