import { TableError } from '../errors.ts';
import { ExactNumber, isStorableNumber, plainDecimal } from './exact-number.ts';
import type { Attribute } from './item.ts';
import { escaped } from './json.ts';
import { isStorableText } from './limits.ts';
import { bytesOf, isArrayFromSet } from './values.ts';

const MAX_DEPTH = 500;
/** DynamoDB's limit. */
const MAX_NESTING = 32;
const NULL = '{"NULL":true}';

/** A field's name as JSON, without and with the comma before it. The same few names come again and again. */
interface Label {
  readonly first: string;
  readonly later: string;
}
const labels = new Map<string, Label>();
const MAX_LABELS = 2000;

/** Decides whether a top-level field goes into the text. `storable` says whether DynamoDB can hold it as it is. */
export type FieldFilter = (name: string, json: string, storable: boolean) => boolean;

/** A value as an attribute. Undefined for what JSON leaves out. */
export function encode(value: unknown): Attribute | undefined {
  const json = new Encoder().value(value);
  return json === undefined ? undefined : (JSON.parse(json) as Attribute);
}

/**
 * Writes values as the JSON of their attributes, by JSON's rules plus sets, binary and exact numbers. Going
 * straight to text is most of what makes a plain write cheap.
 */
export class Encoder {
  private sound = true;
  private deepest = 0;

  constructor(private readonly filter?: FieldFilter) {}

  /**
   * Whether DynamoDB can hold what has been written, `levels` further down. JSON allows more: `1e308`, `""` as a
   * name, half a surrogate pair, any nesting.
   */
  isStorable(levels = 0): boolean {
    return this.sound && this.deepest + levels < MAX_NESTING;
  }

  value(value: unknown, depth = 0, converted = false): string | undefined {
    switch (typeof value) {
      case 'string':
        return `{"S":"${this.text(value)}"}`;
      case 'number':
        if (!Number.isFinite(value)) return NULL;
        return Math.abs(value) < 1e21 && Math.abs(value) > 1e-21
          ? `{"N":"${value}"}`
          : this.number(String(value));
      case 'boolean':
        return value ? '{"BOOL":true}' : '{"BOOL":false}';
      case 'bigint':
        return this.number(String(value));
      case 'object':
        return value === null ? NULL : this.object(value, depth, converted);
      default:
        return undefined;
    }
  }

  private text(text: string): string {
    const json = escaped(text);
    // Half a surrogate pair is among what is escaped.
    this.sound &&= json.length === text.length || isStorableText(text);
    return json;
  }

  private number(digits: string): string {
    this.sound &&= isStorableNumber(digits);
    return `{"N":"${this.text(digits)}"}`;
  }

  private object(value: object, depth: number, converted: boolean): string | undefined {
    if (depth >= MAX_DEPTH)
      throw new TableError(`The document contains itself, or nests over ${MAX_DEPTH} levels deep.`);
    if (Array.isArray(value)) {
      const elements = this.elements(value, depth);
      return (isArrayFromSet(value) ? asSet(elements) : undefined) ?? `{"L":[${elements.join()}]}`;
    }
    const special =
      Object.getPrototypeOf(value) === Object.prototype ? undefined : this.instance(value, depth);
    if (special) return special;
    const { toJSON } = value as { toJSON?: unknown };
    if (typeof toJSON === 'function' && !converted) return this.value(toJSON.call(value), depth, true);
    return `{"M":{${this.fields(value as Record<string, unknown>, depth)}}}`;
  }

  private elements(values: Iterable<unknown>, depth: number): string[] {
    this.deepest = Math.max(this.deepest, depth);
    return Array.from(values, (element) => this.value(element, depth + 1) ?? NULL);
  }

  private fields(fields: Record<string, unknown>, depth: number): string {
    const filter = depth === 0 ? this.filter : undefined;
    this.deepest = Math.max(this.deepest, depth);
    let text = '';
    for (const name of Object.keys(fields)) {
      if (filter) {
        this.sound = true;
        this.deepest = 0;
      }
      const json = this.value(fields[name], depth + 1);
      if (json === undefined) continue;
      const label = labels.get(name) ?? this.label(name);
      if (!filter || filter(name, json, this.isStorable()))
        text = text === '' ? label.first + json : text + label.later + json;
    }
    return text;
  }

  private label(name: string): Label {
    const first = `${JSON.stringify(name)}:`;
    const label = { first, later: `,${first}` };
    // Many clients lose a field named __proto__, or are harmed by it.
    if (name === '' || name === '__proto__' || !isStorableText(name)) this.sound = false;
    else if (labels.size < MAX_LABELS && name.length <= 64) labels.set(name, label);
    return label;
  }

  private instance(value: object, depth: number): string | undefined {
    if (value instanceof ExactNumber) return this.number(value.digits);
    const bytes = bytesOf(value);
    if (bytes) return `{"B":"${bytes.toString('base64')}"}`;
    if (value instanceof Set) {
      const set = asSet(this.elements(value, depth));
      if (set) return set;
      throw new TableError(
        'A Set must hold only strings, only numbers or only binary, and cannot be empty. Use an array.',
      );
    }
    if (value instanceof Map) return this.value(Object.fromEntries(value), depth);
    if (value instanceof Promise) throw new TableError('The document holds a promise. Await it first.');
    const boxed = value instanceof Number || value instanceof String || value instanceof Boolean;
    return boxed ? this.value(value.valueOf(), depth) : undefined;
  }
}

function asSet(elements: string[]): string | undefined {
  const list = JSON.parse(`[${elements.join()}]`) as Attribute[];
  const type = (['S', 'N', 'B'] as const).find((candidate) => list.every((member) => candidate in member));
  if (!type || list.length === 0) return undefined;
  const members = list.map((member) => (type === 'N' ? plainDecimal(member.N!) : member[type]!));
  return JSON.stringify({ [`${type}S`]: [...new Set(members)] });
}
