import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readDocuments } from '../../../lib/tooling/data/documents.ts';
import { UserError } from '../../../lib/core/errors.ts';
import { fileOf, savedAs } from '../../support/files.ts';

async function read(content: string | Uint8Array, key?: string) {
  const documents = [];
  for await (const document of readDocuments(fileOf('docs.json', content), { key })) documents.push(document);
  return documents;
}

test.each(savedAs)('reads an array and JSON Lines saved as %s', async (_, save) => {
  // Long enough for characters to straddle the pieces in which the file is read.
  const text = '東京😀\uFEFF'.repeat(20_000);
  const lines = [JSON.stringify({ _id: 'ключ', text }), '{"_id": 2, "id": "x"}'];
  const expected = [
    { id: 'ключ', doc: { text } },
    { id: '2', doc: { id: 'x' } },
  ];
  expect(await read(save(`\n${lines.join('\n\n')}\n\n`))).toEqual(expected);
  expect(await read(save(`\n[\n${lines.join(',\n\n')}\n]`))).toEqual(expected);
});

test('any JSON value reads as JSON.parse reads it', async () => {
  const value = fc.jsonValue({ stringUnit: 'binary', maxDepth: 4 });
  const property = fc.asyncProperty(fc.array(value), fc.nat(2), async (values, indent) => {
    const text = JSON.stringify(
      values.map((value, id) => ({ id, value, ['__proto__']: value })),
      null,
      indent,
    );
    expect(JSON.stringify((await read(text)).map(({ doc }) => doc))).toBe(JSON.stringify(JSON.parse(text)));
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test('the key field is chosen by the first document, or by the option', async () => {
  const text = '{"key":"k","id":"i","sku":"s"}';
  expect(await read(text)).toEqual([{ id: 'i', doc: JSON.parse(text) }]);
  expect(await read(text, 'sku')).toEqual([{ id: 's', doc: JSON.parse(text) }]);
});

test('long numbers keep their digits, also as keys', async () => {
  const documents = await read(
    '{"id":9007199254740993,"n":[0.12345678901234567890123,1.5]}\n{"id":9007199254740992}',
  );
  expect(documents.map(({ id }) => id)).toEqual(['9007199254740993', '9007199254740992']);
  expect(documents[0]!.doc).toMatchObject({ n: [{ digits: '0.12345678901234567890123' }, 1.5] });
});

test('an empty array has no documents', async () => {
  expect(await read('[]')).toEqual([]);
});

test('size is counted as stored, not as written', async () => {
  expect(await read(`{"id":1,"text":"${'\\u0041'.repeat(390 * 1024)}"}`)).toHaveLength(1);
});

test.each([
  ['a truncated array', '[{"id":1},\n{"id":2}', /line 2 \(after entry 2\): the file ends/],
  ['a truncated string', '{"id":1}\n{"id":"a', /line 2 \(in entry 2\): the file ends/],
  ['a truncated character', Buffer.from('{"id":"é').subarray(0, -1), /line 1 \(in entry 1\): the file ends/],
  [
    'a truncated line',
    '{"id":1\n{"id":2}',
    /line 2 \(in entry 1, which starts on line 1\): this is not valid JSON/,
  ],
  ['text after the array', '[{"id":1}]\n[{"id":2}]', /line 2 .*not valid JSON/],
  ['a trailing comma', '[{"id":1},\n]', /line 2 .*not valid JSON/],
  ['half a character at the end', Buffer.from('\uFEFF{"id":1}\n{', 'utf16le').subarray(0, -1), /line 2/],
  ['an empty file', '\n', /is empty/],
  ['CSV', 'id,name\n1,a', /line 1: this is not valid JSON/],
  ['another encoding', Buffer.from('{"id":"é"}', 'latin1'), /is not UTF-8/],
  [
    'no key field',
    '{"sku":1}',
    /line 1 \(document 1\): the key field "_id", "id" or "key" is missing.*"sku"/,
  ],
  ['a missing key', '{"id":1}\n\n{\n"key":2}', /line 3 \(document 2\): the key field "id" is missing/],
  ['a null key', '{"id":null}', /must be a number or a string/],
  ['a long key', `{"id":"${'é'.repeat(1025)}"}`, /2048 bytes/],
  [
    'a duplicate key',
    '[{"id":1},{"id":2},{"id":"1"}]',
    /\(document 3\): duplicate key "1", which document 1/,
  ],
  ['a bare value', '[1]', /must be a JSON object/],
  ['an oversized document', `{"id":1,"text":"${'é'.repeat(205 * 1024)}"}`, /"1" takes 411 KB/],
  ['deep nesting', `{"id":1,"a":${'['.repeat(20_000)}${']'.repeat(20_000)}}`, /document 1.*cannot be stored/],
])('%s is refused with the file and place', async (_, content, message) => {
  const error = await read(content).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).toContain('docs.json');
  expect(error.message).toMatch(message);
});
