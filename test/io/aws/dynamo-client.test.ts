import { DynamoDBClient, GetItemCommand } from '@aws-sdk/client-dynamodb';
import { createHash, createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { Aws } from '../../../lib/io/aws/aws.ts';
import { WireClient } from '../../../lib/io/aws/wire-client.ts';
import { HOUR, MINUTE } from '../../../lib/core/clock.ts';

const credentials = { accessKeyId: 'id', secretAccessKey: 'secret', sessionToken: 'token' };
const input = { TableName: 'things', Key: { id: { S: 'é "😀"' } } };

/** Checks Signature Version 4 from the bytes that arrived, and gives what was asked. */
function verified({ method, url, headers }: IncomingMessage, body: string) {
  const [, id, scope, names, signature] =
    /^AWS4-HMAC-SHA256 Credential=([^/]+)\/(\S+), SignedHeaders=(\S+), Signature=(\w+)$/.exec(
      headers.authorization!,
    )!;
  const sha = (data: string) => createHash('sha256').update(data).digest('hex');
  const lines = names!.split(';').map((name) => `${name}:${String(headers[name])}\n`);
  const canonical = [method, url, '', lines.join(''), names, sha(body)].join('\n');
  const date = String(headers['x-amz-date']);
  const expected = [
    ...scope!.split('/'),
    ['AWS4-HMAC-SHA256', date, scope, sha(canonical)].join('\n'),
  ].reduce(
    (key, part) => createHmac('sha256', key).update(part).digest(),
    Buffer.from(`AWS4${credentials.secretAccessKey}`),
  );
  return {
    valid: signature === expected.toString('hex'),
    signedAt: Date.parse(date.replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:')),
    asked: {
      id,
      scope: scope!.slice(9),
      method,
      url,
      body: JSON.parse(body),
      headers: ['host', 'content-type', 'x-amz-target', 'x-amz-security-token'].map(
        (name) => names!.split(';').includes(name) && headers[name],
      ),
    },
  };
}

/** A DynamoDB that answers as told, and both kinds of client for it. */
async function rig(answer: (response: ServerResponse) => void, { path = '', region = 'eu-west-1' } = {}) {
  const received: ReturnType<typeof verified>[] = [];
  const server = createServer(async (request, response) => {
    received.push(verified(request, await text(request)));
    answer(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`;
  const config = { endpoint, region, credentials };
  const [aws, sdk] = [new Aws(config), new DynamoDBClient({ ...config, maxAttempts: 1 })];
  onTestFinished(() => {
    aws.destroy();
    sdk.destroy();
    server.close().closeAllConnections();
  });
  return {
    config,
    received,
    ours: () => aws.dynamo.send('GetItem', input),
    theirs: () => sdk.send(new GetItemCommand(input)),
  };
}

test.each([{}, { path: '/behind/a/proxy' }, { region: 'cn-north-1' }])(
  "a request is the SDK's own, and its signature holds: %j",
  async (options) => {
    const { ours, theirs, received } = await rig(
      (response) => response.end('{"Item":{"b":{"B":"AQI="}}}'),
      options,
    );
    await theirs();
    expect([await ours(), await ours()]).toEqual(Array(2).fill({ Item: { b: { B: 'AQI=' } } }));
    expect(received.map(({ valid }) => valid)).toEqual([true, true, true]);
    expect(received.map(({ asked }) => asked)).toEqual(Array(3).fill(received[0]!.asked));
  },
);

test.each([
  [
    'ConditionalCheckFailedException',
    400,
    '{"__type":"com.amazonaws.dynamodb.v20120810#ConditionalCheckFailedException","message":"No."}',
  ],
  ['ValidationException', 400, '{"__type":"com.amazon.coral.validate#ValidationException","message":"Bad."}'],
  [
    'AccessDeniedException',
    400,
    '{"__type":"com.amazon.coral.service#AccessDeniedException","Message":"Not you."}',
  ],
  ['Unknown', 503, ''],
  ['Unknown', 307, '{}'],
  ['SyntaxError', 502, '<html>Bad Gateway</html>'],
  ['SyntaxError', 200, '{"Item":'],
])("an answer of %s (%i) is the SDK's error", async (name, httpStatusCode, body) => {
  const { ours, theirs } = await rig((response) => response.writeHead(httpStatusCode).end(body));
  const expected = { name, $metadata: { httpStatusCode } };
  const [error, sdkError] = [
    await ours().catch((thrown) => thrown),
    await theirs().catch((thrown) => thrown),
  ];
  expect([error, sdkError]).toMatchObject([expected, expected]);
  expect(sdkError.message).toContain(error.message);
});

test('answers of any length and in any pieces are read whole, over one connection', async () => {
  const ports = new Set<number | undefined>();
  const lengths = [0, 20_000, 60_000, 3_000_000, 1];
  const answers = lengths.map((length) => ({ Item: { text: { S: 'é'.repeat(length) } } }));
  let count = 0;
  const { ours } = await rig((response) => {
    const bytes = Buffer.from(JSON.stringify(answers[count++]));
    ports.add(response.socket!.remotePort);
    response.write(bytes.subarray(0, 23));
    response.end(bytes.subarray(23));
  });
  for (const answer of answers) {
    expect(await ours()).toEqual(answer);
    await setImmediate();
  }
  expect(ports.size).toBe(1);
});

test('a request that gets no answer, half of one, or the rest never, fails as a fault of AWS', async () => {
  const answers = [
    (response: ServerResponse) => response.destroy(),
    (response: ServerResponse) => response.write('{', () => response.destroy()),
    (response: ServerResponse) => response.write('{'),
    () => undefined,
  ];
  const errors = await Promise.all(
    answers.map(async (answer) => (await rig(answer)).ours().catch((error) => error)),
  );
  expect(errors).toMatchObject([
    { code: 'ECONNRESET', $metadata: { httpStatusCode: undefined } },
    { code: 'ECONNRESET', $metadata: {} },
    { name: 'TimeoutError', $metadata: {} },
    { name: 'TimeoutError', $metadata: { httpStatusCode: undefined } },
  ]);
});

test("after a refusal, requests are signed by AWS's clock", async () => {
  const date = new Date(Date.now() + 3 * HOUR);
  const { ours, received } = await rig((response) =>
    response.writeHead(400, { date: date.toUTCString() }).end('{"__type":"InvalidSignatureException"}'),
  );
  for (let n = 0; n < 2; n++)
    await expect(ours()).rejects.toMatchObject({ name: 'InvalidSignatureException' });
  expect(received.map(({ signedAt }) => Math.abs(signedAt - date.getTime()) < MINUTE)).toEqual([false, true]);
});

test('credentials that were missing or have expired are asked for again', async () => {
  const { config, received } = await rig((response) => response.end('{}'));
  let id: string | undefined;
  const client = new WireClient({
    ...config,
    credentials: async () => {
      if (!id) throw new Error('None yet.');
      return { ...credentials, accessKeyId: id, expiration: new Date(Date.now() + MINUTE) };
    },
  });
  onTestFinished(() => client.destroy());
  await expect(client.send('GetItem', input)).rejects.toThrow('None yet.');
  for (id of ['first', 'second']) await client.send('GetItem', input);
  expect(received.map(({ asked }) => asked.id)).toEqual(['first', 'second']);
});
