import { compileFunction } from 'node:vm';
import { toDocument } from '../items/documents.ts';
import { parseNumber } from '../items/exact-number.ts';
import { RESERVED, type Attribute, type Item, type TableSchema } from '../items/item.ts';
import type { Dialect } from '../items/values.ts';

/** Compiling costs about as much as this many decodings. */
const READS_BEFORE_COMPILING = 4;
const MIN_JSON_LENGTH = 512;

/**
 * Gives each reader of an item a document of its own. For a lookup that a whole batch reads, decoding would
 * cost more than all else together, so its JSON is compiled as a literal, which V8 clones many times faster.
 */
export class Copies {
  private readonly seen = new WeakMap<Item, number | (() => unknown)>();

  constructor(
    private readonly schema: TableSchema,
    private readonly dialect: Dialect,
  ) {}

  of(item: Item): unknown {
    const seen = this.seen.get(item) ?? 0;
    if (typeof seen === 'function') return seen();
    const document = toDocument(this.schema, item, this.dialect);
    this.seen.set(item, (seen === READS_BEFORE_COMPILING && compile(item, document)) || seen + 1);
    return document;
  }
}

/** JSON is a literal with the same meaning in JavaScript, except for a key named `__proto__`. */
function compile(item: Item, document: unknown): (() => unknown) | undefined {
  const { kept, text } = item[RESERVED]?.M ?? {};
  if (kept || text || !isJson({ M: item })) return undefined;
  const json = JSON.stringify(document);
  return json.length < MIN_JSON_LENGTH || json.includes('"__proto__"')
    ? undefined
    : (compileFunction(`return ${json}`) as () => unknown);
}

function isJson({ M, L, N, B, SS, NS, BS }: Attribute): boolean {
  if (M ?? L) return (L ?? Object.values(M!)).every(isJson);
  return N === undefined ? (B ?? SS ?? NS ?? BS) === undefined : typeof parseNumber(N) === 'number';
}
