import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { systemClock } from '../../../lib/core/clock.ts';
import { buildRequest } from '../../../lib/io/http/body.ts';
import { UrlClient } from '../../../lib/io/http/client.ts';
import { bind, serve } from './server.ts';

const login = JSON.stringify({ username: 'ann', password: 'pä:ss' });

test.each([
  ['bearer', 'token\n', 'Bearer token'],
  ['basic', login, 'Basic YW5uOnDDpDpzcw=='],
] as const)('%s authentication', async (scheme, secret, expected) => {
  const { origin, seen } = await serve();
  await bind(origin, { auth: { scheme, secret: 'id' } }, { secret })('GET');
  expect(seen[0]!.headers.authorization).toBe(expected);
});

test.each(['bearer', 'basic', 'digest'] as const)('a malformed %s secret is not quoted', async (scheme) => {
  const { origin } = await serve();
  const curl = bind(origin, { auth: { scheme, secret: 'id' } }, { secret: 'hunter2\nhunter2' });
  await expect(curl('GET')).rejects.toThrow(/^The binding's secret must be (?!.*hunter2)/);
});

test('a failure to fetch the secret passes through', async () => {
  const { origin } = await serve();
  const denied = new Error('denied');
  const client = new UrlClient(
    { kind: 'url', url: origin, auth: { scheme: 'bearer', secret: 'id' } },
    { secret: () => Promise.reject(denied), maxResponseBytes: 1, clock: systemClock },
  );
  await expect(
    client.send(buildRequest('GET', {}, JSON.stringify), new AbortController().signal),
  ).rejects.toBe(denied);
});

test.each([
  ['md5', ''],
  ['md5', ', qop="auth-int, auth", charset=UTF-8'],
  ['md5', ', qop="auth-int", algorithm=MD5-sess'],
  ['sha256', ', qop=auth, algorithm=SHA-256'],
])('digest authentication with %s%s', async (algorithm, extra) => {
  const hash = (...parts: unknown[]) => createHash(algorithm).update(parts.join(':')).digest('hex');
  let nonce = 'first';
  const { origin, seen } = await serve(({ method, url, headers }, response) => {
    const fields = [...(headers.authorization ?? '').matchAll(/(\w+)=(?:"([^"]*)"|([^,]*))/g)];
    const {
      qop,
      nc,
      cnonce,
      opaque,
      response: proof,
    } = Object.fromEntries(fields.map(([, name, a, b]) => [name, a ?? b]));
    const user = hash('ann', 'a, b', 'pä:ss');
    const key = extra.includes('sess') ? hash(user, nonce, cnonce) : user;
    const target = qop === 'auth-int' ? hash(method, url, hash('body')) : hash(method, url);
    const expected = extra ? hash(key, nonce, nc, cnonce, qop, target) : hash(key, nonce, target);
    const offers = ['Basic realm="x"', `Digest realm="a, b", nonce="${nonce}", opaque="o"${extra}`];
    response
      .writeHead(proof === expected && opaque === 'o' ? 200 : 401, { 'www-authenticate': offers })
      .end();
  });
  const auth = { scheme: 'digest', secret: 'id' } as const;
  const curl = bind(origin, { auth }, { secret: login });
  const post = async () => [(await curl('POST', { path: '/a?b=1', body: 'body' })).status, seen.length];

  expect(await post()).toEqual([200, 2]);
  expect(await post()).toEqual([200, 3]);
  nonce = 'second';
  expect(await post()).toEqual([200, 5]);
  expect((await bind(origin, { auth }, { secret: login.replace('ss"}', '"}') })('GET')).status).toBe(401);
});
