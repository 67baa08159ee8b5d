import { TextDecoder, types } from 'node:util';
import { HttpError, messageOf } from '../../core/errors.ts';
import type { HttpRequest, HttpResponse } from './request.ts';

type Stringify = (value: unknown) => string;
type Encoding = keyof typeof CONTENT_TYPES;

const METHODS = ['GET', 'POST', 'PUT', 'DELETE', 'HEAD', 'PATCH'];
const CONTENT_TYPES = {
  TEXT: 'text/plain',
  FORM: 'application/x-www-form-urlencoded',
  JSON: 'application/json',
  BINARY: 'application/octet-stream',
};
const ENCODINGS = Object.keys(CONTENT_TYPES) as Encoding[];
const utf8 = new TextDecoder();

/** Checks a handler's arguments and encodes the body. A script may have made the values, so nothing relies on `instanceof`. */
export function buildRequest(method: unknown, options: unknown, stringify: Stringify): HttpRequest {
  const verb = choose('method', method, METHODS);
  const given = Object.fromEntries(entriesOf('The request', options));
  const { path = '', redirect, body } = given;
  if (typeof path !== 'string') throw new HttpError(`path must be a string, not ${kindOf(path)}.`);
  if (redirect !== undefined && typeof redirect !== 'boolean') {
    throw new HttpError(`redirect must be true or false, not ${kindOf(redirect)}.`);
  }
  const headers = Object.fromEntries(entriesOf('headers', given.headers).map(toHeader));
  const params = toPairs('params', given.params, stringify);
  const request = { method: verb, path, params, headers, ...(redirect === false && { redirect }) };
  const chosen = given.encoding === undefined ? undefined : choose('encoding', given.encoding, ENCODINGS);
  if (body === undefined) return request;

  const encoding = chosen ?? defaultEncoding(body);
  headers['content-type'] ??= CONTENT_TYPES[encoding];
  return { ...request, body: encodeBody(body, encoding, stringify) };
}

/**
 * The body as its Content-Type says. JSON that does not parse, as from a failing proxy, is returned as
 * text, so that the handler still gets to see the status. An empty JSON body, as after HEAD, is null.
 */
export function parseBody({ headers, body }: HttpResponse): unknown {
  const contentType = headers['content-type']?.toLowerCase() ?? '';
  const type = contentType.replace(/[;,].*/s, '').trim();
  if (type.startsWith('text/')) return decodeText(body, contentType);
  if (type === CONTENT_TYPES.FORM)
    return Object.fromEntries(new URLSearchParams(decodeText(body, contentType)));
  if (type !== CONTENT_TYPES.JSON && !type.endsWith('+json')) return body;
  if (body.length === 0) return null;
  const text = decodeText(body, contentType);
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** A space becomes `%20`, which unlike `+` every server reads as one. */
export function encodePairs(pairs: HttpRequest['params']): string {
  return new URLSearchParams(pairs as [string, string][]).toString().replaceAll('+', '%20');
}

function defaultEncoding(body: unknown): Encoding {
  if (typeof body === 'string') return 'TEXT';
  return isBinary(body) ? 'BINARY' : 'JSON';
}

function encodeBody(body: unknown, encoding: Encoding, stringify: Stringify): string | Uint8Array {
  if (typeof body === 'string') {
    if (encoding === 'FORM') return escapeForm(body);
    return encoding === 'JSON' ? toJson('body', body, stringify) : body;
  }
  if (isBinary(body)) {
    if (encoding !== 'BINARY')
      throw new HttpError(`A binary body cannot be sent as ${encoding}. Use the encoding BINARY.`);
    const view = ArrayBuffer.isView(body)
      ? new Uint8Array(body.buffer, body.byteOffset, body.byteLength)
      : new Uint8Array(body);
    // This is a copy, because the handler may change its bytes before the request leaves.
    return view.slice();
  }
  if (encoding === 'JSON') return toJson('body', body, stringify);
  if (encoding === 'FORM') return encodePairs(toPairs('A FORM body', body, stringify));
  throw new HttpError(
    `A body that is ${kindOf(body)} cannot be sent as ${encoding}. Use the encoding JSON or FORM.`,
  );
}

/** Escapes what a form may not contain, and leaves its separators and existing escapes alone. */
function escapeForm(text: string): string {
  return text.replace(/[^\w.~=&+%-]+|%(?![\da-f]{2})/gi, (run) => encodePairs([['', run]]).slice(1));
}

function toPairs(what: string, source: unknown, stringify: Stringify): [string, string][] {
  return entriesOf(what, source).map(([name, value]) => {
    if (isScalar(value)) return [name, String(value)];
    const json = toJson(`The value of ${JSON.stringify(name)}`, value, stringify);
    return [name, types.isDate(value) ? json.replaceAll('"', '') : json];
  });
}

function toHeader([name, value]: [string, unknown]): [string, string] {
  if (isScalar(value)) return [name.toLowerCase(), String(value)];
  throw new HttpError(`The header ${JSON.stringify(name)} must be a string, not ${kindOf(value)}.`);
}

function toJson(what: string, value: unknown, stringify: Stringify): string {
  try {
    const json: string | undefined = stringify(value);
    if (json === undefined || json === 'undefined') throw new TypeError(`it is ${kindOf(value)}`);
    return json;
  } catch (error) {
    throw new HttpError(`${what} cannot be sent as JSON: ${messageOf(error)}`);
  }
}

/** The fields that have a value. A Map, `Headers` or `URLSearchParams` has no own fields, and is iterated. */
function entriesOf(what: string, value: unknown): [string, unknown][] {
  if (value === undefined || value === null) return [];
  if (typeof value !== 'object' || Array.isArray(value) || isBinary(value) || types.isSet(value)) {
    throw new HttpError(`${what} must be an object of names and values, not ${kindOf(value)}.`);
  }
  const entries =
    Symbol.iterator in value ? [...(value as Iterable<[string, unknown]>)] : Object.entries(value);
  return entries.filter(([, field]) => field !== undefined && field !== null);
}

function choose<T extends string>(what: string, value: unknown, choices: readonly T[]): T {
  const choice = choices.find((name) => typeof value === 'string' && value.toUpperCase() === name);
  if (choice) return choice;
  const shown = typeof value === 'string' ? JSON.stringify(value) : kindOf(value);
  throw new HttpError(`The ${what} is ${shown}. Use one of ${choices.join(', ')}.`);
}

function decodeText(bytes: Uint8Array, contentType: string): string {
  const charset = /;\s*charset="?([^\s";,]+)/.exec(contentType)?.[1] ?? 'utf-8';
  try {
    const decoder = charset === 'utf-8' ? utf8 : new TextDecoder(charset);
    return decoder.decode(bytes);
  } catch {
    // A charset that does not exist must not hide the status from the handler.
    return utf8.decode(bytes);
  }
}

function isBinary(value: unknown): value is ArrayBufferLike | ArrayBufferView {
  return types.isAnyArrayBuffer(value) || ArrayBuffer.isView(value);
}

function isScalar(value: unknown): value is string | number | boolean | bigint {
  return ['string', 'number', 'boolean', 'bigint'].includes(typeof value) || types.isNumberObject(value);
}

function kindOf(value: unknown): string {
  if (value === undefined || value === null) return String(value);
  if (Array.isArray(value)) return 'an array';
  if (types.isSet(value)) return 'a Set';
  if (isBinary(value)) return 'binary data';
  return typeof value === 'object' ? 'an object' : `a ${typeof value}`;
}
