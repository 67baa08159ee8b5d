import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { serve } from '../../io/http/server.ts';
import { deployed, dst } from '../../support/simulate.ts';
import { places, probe } from './probe.ts';

const SECRET = 'hunter2-hunter2';
const login = { username: 'ann', password: SECRET };
const paths: string[] = [];

/** Answers with what the query asks for, or else with the request as JSON. */
const server = createServer(async (request, response) => {
  const { method, url, headers } = request;
  const { pathname, searchParams } = new URL(url!, 'http://127.0.0.1');
  const { status = '200', reply, ...replyHeaders } = Object.fromEntries(searchParams);
  const body = (await buffer(request)).toString('latin1');
  paths.push(pathname);
  if (pathname.endsWith('/hang-up')) return request.socket.destroy();
  if (pathname.endsWith('/digest') && !headers.authorization)
    return response.writeHead(401, { 'www-authenticate': 'Digest realm="r", nonce="n", qop="auth"' }).end();
  if (pathname.endsWith('/gzip')) {
    response.writeHead(200, { 'content-type': 'text/plain', 'content-encoding': 'gzip' });
    return response.end(gzipSync('z'.repeat(Number(reply))));
  }
  if (reply !== undefined) return response.writeHead(Number(status), replyHeaders).end(reply);
  response.writeHead(200, { 'Content-Type': 'application/json' });
  response.end(JSON.stringify({ method, url, headers, body }));
});
beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
});
afterAll(() => server.close().closeAllConnections());

const { run, sim } = probe(() => {
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return {
    maxResponseSize: 10_000,
    bindings: {
      api: { url },
      jar: { url, cookies: true },
      bearer: { url, bearer: SECRET },
      basic: { url, basic: login },
      digest: { url, digest: login },
    },
  };
});

test.each(places)('every method works in %s', async (place) => {
  const code = `return ['GET', 'POST', 'PUT', 'DELETE', 'PATCH', 'HEAD'].map((method) => {
    var r = curl(method, api, { path: '/a b', params: { q: 'x&y=é', n: 1 }, headers: { 'X-Mine': 'yes' } });
    return r.body ? [r.body.method, r.body.url, r.body.headers['x-mine']] : r.status; });`;
  const sent = (method: string) => [method, '/v1/a%20b?q=x%26y%3D%C3%A9&n=1', 'yes'];
  expect(await run(code, place)).toEqual([...['GET', 'POST', 'PUT', 'DELETE', 'PATCH'].map(sent), 200]);
});

test('each body goes with each encoding as in Couchbase', async () => {
  const code = `return ['a=b c', { a: 'b c' }, new Uint8Array([0, 200]).buffer].map((body) =>
    [undefined, 'TEXT', 'FORM', 'JSON', 'BINARY'].map((encoding) => {
      try { var r = curl('POST', api, { body: body, encoding: encoding }).body; return r.headers['content-type'] + ' ' + r.body; }
      catch (e) { return e.name; }
    }));`;
  const [form, bytes, no] = [
    'application/x-www-form-urlencoded a=b%20c',
    'application/octet-stream',
    'CurlError',
  ];
  expect(await run(code)).toEqual([
    ['text/plain a=b c', 'text/plain a=b c', form, 'application/json "a=b c"', `${bytes} a=b c`],
    ['application/json {"a":"b c"}', no, form, 'application/json {"a":"b c"}', no],
    [`${bytes} \0È`, no, no, no, `${bytes} \0È`],
  ]);
});

test('a response of any status is returned, parsed by its type', async () => {
  const code = `
    var ask = (type, reply) => curl('GET', api, { params: { status: 503, 'content-type': type, reply: reply } });
    var json = ask('application/json', '[1]'), image = ask('image/png', 'ab').body;
    return [json.status, json.body instanceof Array, json.headers['Content-Type'], json.headers['CONTENT-TYPE'],
      ask('text/plain', 'é').body, ask('application/x-www-form-urlencoded', 'a=1&b=c+d').body,
      image instanceof ArrayBuffer && image.byteLength, curl('GET', api, { path: 'gzip?reply=3' }).body, curl('GET', api).body.url];`;
  const json = 'application/json';
  expect(await run(code)).toEqual([503, true, json, json, 'é', { a: '1', b: 'c d' }, 2, 'zzz', '/v1']);
});

test('cookies are kept only where the binding allows', async () => {
  const code = `return [api, jar].map((binding) => {
    curl('GET', binding, { params: { reply: '', 'set-cookie': 'a=1; Path=/' } });
    return curl('GET', binding).body.headers.cookie; });`;
  expect(await run(code)).toEqual([null, 'a=1']);
});

test.each([
  ['curl("GET", api, { path: "/hang-up" })', '127.0.0.1'],
  ['curl("GET", api, { path: "/../outside" })', 'leaves the binding'],
  ['curl("GET", api, { params: { status: 302, reply: "", location: "/outside" } })', 'leaves the binding'],
  ['curl("GET", api, { path: "gzip?reply=20000" })', '10000'],
  ['curl("TRACE", api)', 'method'],
  ['curl("GET", dst)', 'URL binding'],
  ['curl("GET", { hostname: api.hostname })', 'URL binding'],
  ['curl("GET", api, "/path")', 'must be an object'],
  ['curl("POST", api, { body: log })', 'cannot be sent as JSON'],
])('%s throws CurlError', async (code, text) => {
  await expect(run(code)).rejects.toThrow(new RegExp(`^CurlError: .*${text}`));
  expect(paths).not.toContain('/outside');
});

test('credentials reach the server, and no log or error', async () => {
  const sent = await run(
    `return [bearer, basic, digest].map((b) => curl('GET', b, { path: 'digest' }).body.headers.authorization);`,
  );
  const basic = Buffer.from(`ann:${SECRET}`).toString('base64');
  expect(sent).toEqual([
    `Bearer ${SECRET}`,
    `Basic ${basic}`,
    expect.stringMatching(/^Digest .*username="ann"/),
  ]);
  await run(`[bearer, basic, digest].forEach((b) => {
    log(b, Object.getOwnPropertyNames(b));
    try { curl('GET', b, { path: 'hang-up' }); } catch (e) { log(e, e.stack, JSON.stringify(e)); }
  });`);
  const logs = await sim().logs();
  expect(logs).toHaveLength(6);
  expect(logs.join()).not.toMatch(new RegExp(`${SECRET}|${basic}`));
});

test('a request is sent once, after the writes before it, and one with no answer times out', async () => {
  const written: unknown[] = [];
  const { origin, seen } = await serve(async (request, response) => {
    if (request.url === '/never') return;
    written.push(await own.table('dst').get('a'));
    response.end();
  });
  const own = await deployed({
    bindings: { dst, api: { url: origin } },
    script: `function OnUpdate(doc, meta) {
      dst[meta.id] = dst['first read'] || 'before';
      curl('POST', api, { path: meta.id });
      log(dst['second read'] || 'once');
    }`,
  });
  await own.source.put('a', {});
  await own.settle();
  expect([seen.length, written, await own.logs()]).toEqual([1, ['before'], ['once']]);
  await own.update({ timeout: 300 });
  await own.source.put('never', {});
  await own.settle();
  expect(await own.failures()).toMatchObject([{ id: 'never', error: expect.stringContaining('timed out') }]);
});
