import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HttpError } from '../../../lib/core/errors.ts';
import { buildRequest, parseBody } from '../../../lib/io/http/body.ts';
import { scriptResponse } from '../../../lib/runtimes/script/globals/curl-response.ts';

const fromScript = (options: string, method: unknown = 'POST') =>
  buildRequest(method, runInNewContext(`(${options})`), JSON.stringify);
const answer = (type: string, body: string | Uint8Array) => ({
  status: 200,
  headers: { 'content-type': type },
  body: new Uint8Array(Buffer.from(body)),
});
const FORM = 'application/x-www-form-urlencoded';

test.each([
  [`{ body: 'a b' }`, 'text/plain', 'a b'],
  [`{ body: 'a b', encoding: 'TEXT' }`, 'text/plain', 'a b'],
  [`{ body: 'a=é b&c=%41 5%', encoding: 'FORM' }`, FORM, 'a=%C3%A9%20b&c=%41%205%25'],
  [`{ body: 'a b', encoding: 'JSON' }`, 'application/json', '"a b"'],
  [`{ body: 'a b', encoding: 'BINARY' }`, 'application/octet-stream', 'a b'],
  [`{ body: [1] }`, 'application/json', '[1]'],
  [`{ body: { a: 1, b: [2], c: undefined }, encoding: 'FORM' }`, FORM, 'a=1&b=%5B2%5D'],
  [`{ body: new Uint8Array([1, 2]).buffer }`, 'application/octet-stream', Uint8Array.of(1, 2)],
  [`{ body: new Uint8Array([1, 2, 3]).subarray(1) }`, 'application/octet-stream', Uint8Array.of(2, 3)],
  [`{ body: '<a/>', headers: { 'Content-TYPE': 'text/xml' } }`, 'text/xml', '<a/>'],
])('%s is sent as %s', (options, type, body) => {
  const request = fromScript(options);
  expect([request.headers, request.body]).toEqual([{ 'content-type': type }, body]);
});

test.each([
  [`{ body: {}, encoding: 'TEXT' }`, /an object cannot be sent as TEXT/],
  [`{ body: {}, encoding: 'BINARY' }`, /an object cannot be sent as BINARY/],
  [`{ body: new ArrayBuffer(1), encoding: 'TEXT' }`, /binary body cannot be sent as TEXT/],
  [`{ body: new ArrayBuffer(1), encoding: 'FORM' }`, /binary body cannot be sent as FORM/],
  [`{ body: new ArrayBuffer(1), encoding: 'JSON' }`, /binary body cannot be sent as JSON/],
  [`{ body: '', encoding: 'XML' }`, /encoding is "XML"/],
  [`{ body() {} }`, /it is a function/],
  [`{ body: (a => a.a = a)({}) }`, /circular/],
  [`{ path: 1 }`, /path must be a string, not a number/],
  [`{ params: 'a=1' }`, /params must be an object/],
  [`{ headers: { a: {} } }`, /header "a" must be a string/],
  [`'/path'`, /request must be an object/],
])('%s is refused', (options, message) => {
  expect(() => fromScript(options)).toThrow(message);
  expect(() => fromScript(options)).toThrow(HttpError);
});

test('the request is optional and the method is checked', () => {
  expect(fromScript('undefined', 'get')).toEqual({ method: 'GET', path: '', params: [], headers: {} });
  expect(() => fromScript('{}', 'TRACE')).toThrow(/method is "TRACE". Use one of GET/);
});

test.each([
  ['Application/JSON; charset=UTF-8', '\uFEFF{"a":"é"}', { a: 'é' }],
  ['application/problem+json', '[1]', [1]],
  ['application/json', '', null],
  ['application/json', '<html>', '<html>'],
  ['text/csv; charset="ISO-8859-1"', Uint8Array.of(0xe9), 'é'],
  ['text/plain; charset=none', 'é', 'é'],
  ['text/plain', '', ''],
  [FORM, 'a=b+c', { a: 'b c' }],
  ['image/png', Uint8Array.of(1), Uint8Array.of(1)],
])('a response of %s, %j, is parsed', (type, body, expected) => {
  expect(parseBody(answer(type, body))).toEqual(expected);
});

test('a form survives being sent and parsed', () => {
  const word = fc.string({ unit: 'binary' });
  const property = fc.property(fc.dictionary(word, word), (body) => {
    const sent = buildRequest('POST', { body, encoding: 'FORM' }, JSON.stringify);
    expect(parseBody(answer(FORM, sent.body!))).toEqual(body);
  });
  fc.assert(property, { seed: 1 });
});

test('a script finds headers in any letter case, and they print as JSON', () => {
  const response = scriptResponse(answer('application/json', '[1]'));
  expect(response.headers['Content-Type']).toBe('application/json');
  expect([
    'CONTENT-TYPE' in response.headers,
    Object.hasOwn(response.headers, 'Content-type'),
    'ETag' in response.headers,
  ]).toEqual([true, true, false]);
  expect(JSON.stringify(response)).toBe(
    '{"status":200,"headers":{"content-type":"application/json"},"body":[1]}',
  );
});
