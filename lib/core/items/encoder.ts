import { TableError } from '../errors.ts';
import { ExactNumber, isStorableNumber, plainDecimal } from './exact-number.ts';
import type { Attribute } from './item.ts';
import { escaped } from './json.ts';
import { isStorableText } from './limits.ts';
import { bytesOf, isArrayFromSet } from './values.ts';

/** A value that nests deeper than this is taken to contain itself. */
const MAX_DEPTH = 500;
/** The deepest nesting that DynamoDB allows. */
const MAX_NESTING = 32;
/** A number of a size between these two is well inside DynamoDB's range, and needs no check. */
const SAFELY_SMALL = 1e-21;
const SAFELY_LARGE = 1e21;
const NULL = '{"NULL":true}';

/** A field's name as JSON: `"name":` for the first field of an object, and `,"name":` for a later one. */
interface Label {
  readonly first: string;
  readonly later: string;
}

/** Documents use the same few names again and again, so their labels are kept. Only storable names are in here. */
const labels = new Map<string, Label>();
const MAX_LABELS = 2000;
const MAX_LABEL_LENGTH = 64;

/** Decides whether a top-level field goes into the JSON. `storable` says whether DynamoDB can hold it as it is. */
export type FieldFilter = (name: string, json: string, storable: boolean) => boolean;

/** Gives a value as an attribute, or undefined for a value that JSON leaves out, such as a function. */
export function encode(value: unknown): Attribute | undefined {
  const json = new Encoder().value(value);
  return json === undefined ? undefined : (JSON.parse(json) as Attribute);
}

/**
 * Writes a handler's value as the JSON of a DynamoDB attribute. It follows the rules of `JSON.stringify`, and adds
 * sets, binary and exact numbers. Going straight to text, with no item in between, is what makes a plain write cheap.
 */
export class Encoder {
  /** DynamoDB can hold every name, string and number that has been written. */
  private allStorable = true;
  private deepest = 0;

  constructor(private readonly filter?: FieldFilter) {}

  /**
   * Whether DynamoDB can hold what has been written, if it is nested `levels` deeper. JSON allows things that
   * DynamoDB does not: `1e308`, an empty name, half a surrogate pair, and any depth of nesting.
   */
  isStorable(levels = 0): boolean {
    return this.allStorable && this.deepest + levels < MAX_NESTING;
  }

  /** `fromToJson` says that the value came from a `toJSON` method, which as in JSON is applied only once. */
  value(value: unknown, depth = 0, fromToJson = false): string | undefined {
    switch (typeof value) {
      case 'string':
        return `{"S":"${this.text(value)}"}`;
      case 'number':
        if (!Number.isFinite(value)) return NULL;
        return Math.abs(value) > SAFELY_SMALL && Math.abs(value) < SAFELY_LARGE
          ? `{"N":"${value}"}`
          : this.number(String(value));
      case 'boolean':
        return value ? '{"BOOL":true}' : '{"BOOL":false}';
      case 'bigint':
        return this.number(String(value));
      case 'object':
        return value === null ? NULL : this.object(value, depth, fromToJson);
      default:
        return undefined;
    }
  }

  private text(text: string): string {
    const json = escaped(text);
    // Half a surrogate pair is always escaped, so text that needed no escapes needs no check.
    if (json.length !== text.length && !isStorableText(text)) this.allStorable = false;
    return json;
  }

  private number(digits: string): string {
    if (!isStorableNumber(digits)) this.allStorable = false;
    return `{"N":"${this.text(digits)}"}`;
  }

  private object(value: object, depth: number, fromToJson: boolean): string | undefined {
    if (depth >= MAX_DEPTH)
      throw new TableError(`The document contains itself, or nests over ${MAX_DEPTH} levels deep.`);
    if (Array.isArray(value)) {
      const elements = this.elements(value, depth);
      const set = isArrayFromSet(value) ? asSet(elements) : undefined;
      return set ?? `{"L":[${elements.join()}]}`;
    }
    const isPlain = Object.getPrototypeOf(value) === Object.prototype;
    const builtIn = isPlain ? undefined : this.builtIn(value, depth);
    if (builtIn) return builtIn;
    const { toJSON } = value as { toJSON?: unknown };
    if (typeof toJSON === 'function' && !fromToJson) return this.value(toJSON.call(value), depth, true);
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
      // The filter judges each top-level field by itself.
      if (filter) {
        this.allStorable = true;
        this.deepest = 0;
      }
      const json = this.value(fields[name], depth + 1);
      if (json === undefined) continue;
      const label = labels.get(name) ?? this.label(name);
      if (filter && !filter(name, json, this.isStorable())) continue;
      text = text === '' ? label.first + json : text + label.later + json;
    }
    return text;
  }

  private label(name: string): Label {
    const first = `${JSON.stringify(name)}:`;
    const label = { first, later: `,${first}` };
    // Many clients lose a field named __proto__, or are harmed by it.
    if (name === '' || name === '__proto__' || !isStorableText(name)) this.allStorable = false;
    else if (labels.size < MAX_LABELS && name.length <= MAX_LABEL_LENGTH) labels.set(name, label);
    return label;
  }

  /** Encodes the classes that have a rule of their own, and gives undefined for any other. */
  private builtIn(value: object, depth: number): string | undefined {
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

/** Encoded elements as a set, or undefined if DynamoDB has no set for them. */
function asSet(elements: string[]): string | undefined {
  if (elements.length === 0) return undefined;
  const attributes = JSON.parse(`[${elements.join()}]`) as Attribute[];
  for (const type of ['S', 'N', 'B'] as const) {
    const members = attributes.map((attribute) => attribute[type]);
    if (!members.every((member) => member !== undefined)) continue;
    // DynamoDB refuses a set that has one number in two spellings.
    const distinct = new Set(type === 'N' ? members.map(plainDecimal) : members);
    return JSON.stringify({ [`${type}S`]: [...distinct] });
  }
  return undefined;
}
