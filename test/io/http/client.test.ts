import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { HttpError } from '../../../lib/core/errors.ts';
import { bind, serve } from './server.ts';

const text = (bytes: Uint8Array) => Buffer.from(bytes).toString();

test.each(['GET', 'POST', 'PUT', 'DELETE', 'PATCH', 'HEAD'])(
  '%s sends its body and returns any status',
  async (method) => {
    const { origin, seen } = await serve((_, response) =>
      response.writeHead(503, { 'X-Why': ['a', 'b'] }).end('busy'),
    );
    const response = await bind(origin)(method, { body: 'größe' });
    expect(response).toMatchObject({ status: 503, headers: { 'x-why': 'a, b' } });
    expect(text(response.body)).toBe(method === 'HEAD' ? '' : 'busy');
    expect([seen[0]!.method, text(seen[0]!.body)]).toEqual([method, 'größe']);
  },
);

describe("confinement to the binding's URL", () => {
  test.each([
    ['/v1', '', '/v1'],
    ['/v1/', '', '/v1/'],
    ['/v1/', '/a', '/v1/a'],
    ['/v1', 'evil', '/v1/evil'],
    ['/v1', '/a/../b', '/v1/b'],
    ['/v1', '/a%2Fb/c..d', '/v1/a%2Fb/c..d'],
    ['/v1', '/USER#1 é\r\n', '/v1/USER%231%20%C3%A9%0D%0A'],
    ['/v1?k=1', '/a?up=../..', '/v1/a?k=1&up=../..'],
    ['', '//127.0.0.1:1/a', '//127.0.0.1:1/a'],
    ['', '@127.0.0.1:1', '/@127.0.0.1:1'],
  ])('%j with the path %j requests %j', async (base, path, expected) => {
    const { origin, seen } = await serve();
    await bind(origin + base)('GET', { path });
    expect(seen[0]!.url).toBe(expected);
  });

  test.each([
    '..',
    '/../admin',
    '/../v1evil',
    '/%2e%2E/a',
    '/..%2fa',
    '/%252e%252e%252fa',
    '\\..\\a',
    '/..%5Ca',
    '/..;x/a',
  ])('refuses the path %j', async (path) => {
    const { origin, seen } = await serve();
    await expect(bind(`${origin}/v1`)('GET', { path })).rejects.toThrow(/leaves the binding's URL/);
    expect(seen).toEqual([]);
  });

  test('refuses a redirect to a sibling path or another origin', async () => {
    const other = await serve();
    const { origin, seen } = await serve((request, response) =>
      response.writeHead(302, { location: request.headers['x-to'] }).end(),
    );
    const curl = bind(`${origin}/v1`);
    for (const to of [
      '/v1evil',
      '/v1/..%2fa',
      `${other.origin}/v1`,
      `${other.origin.slice(5)}/v1`,
      `blob:${origin}/v1`,
    ]) {
      await expect(curl('GET', { headers: { 'x-to': to } })).rejects.toThrow(/redirect .* leaves/);
    }
    expect([seen.length, other.seen.length]).toEqual([5, 0]);
  });

  test.each([{ Host: 'other' }, { a: 'secret\r\nb: 1' }, { 'a\r\nb': '1' }])(
    'refuses the headers %j',
    async (headers) => {
      const { origin, seen } = await serve();
      const error = await bind(origin)('GET', { headers }).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(HttpError);
      expect(error.message).not.toContain('secret');
      expect(seen).toEqual([]);
    },
  );

  test('frames the body itself, whatever the headers say', async () => {
    const { origin, seen } = await serve();
    await bind(origin)('POST', {
      body: 'four',
      headers: { 'Content-Length': 1, 'Transfer-Encoding': 'chunked' },
    });
    expect(text(seen[0]!.body)).toBe('four');
  });

  test('refuses a URL that is not HTTP or that holds credentials', () => {
    expect(() => bind('127.0.0.1/v1')).toThrow(/http:\/\/ or https:\/\//);
    expect(() => bind('http://ann:pw@127.0.0.1')).toThrow('to http://127.0.0.1 has credentials');
  });
});

test('any parameter text reaches the server unchanged', async () => {
  const { origin, seen } = await serve();
  const curl = bind(origin);
  const word = fc.string({ unit: 'binary' });
  const property = fc.asyncProperty(word, word, async (name, value) => {
    await curl('GET', { params: { [name]: value } });
    expect([...new URL(seen.at(-1)!.url, origin).searchParams]).toEqual([[name, value]]);
  });
  await fc.assert(property, { seed: 1 });
});

describe('redirects', () => {
  test.each([
    [301, 'POST', 'GET', ''],
    [302, 'PUT', 'PUT', 'x'],
    [303, 'PUT', 'GET', ''],
    [307, 'POST', 'POST', 'x'],
    [308, 'POST', 'POST', 'x'],
  ])('%i turns %s into %s', async (status, method, next, body) => {
    const { origin, seen } = await serve((request, response) =>
      response.writeHead(request.url === '/old' ? status : 200, { location: 'new' }).end(),
    );
    expect((await bind(origin)(method, { path: '/old', body: 'x' })).status).toBe(200);
    expect([seen[1]!.url, seen[1]!.method, text(seen[1]!.body)]).toEqual(['/new', next, body]);
  });

  test('a loop ends, and redirect: false returns the first answer', async () => {
    const { origin } = await serve((_, response) => response.writeHead(302, { location: '/' }).end());
    await expect(bind(origin)('GET')).rejects.toThrow(/more than 20 times/);
    expect((await bind(origin)('GET', { redirect: false })).status).toBe(302);
  });
});

test.each([
  [true, 'a=1; b=2'],
  [false, undefined],
])('with cookies %s, the second request carries %s', async (cookies, expected) => {
  const { origin, seen } = await serve((_, response) =>
    response
      .setHeader('set-cookie', ['a=1', 'b=2; Expires=Fri, 01 Jan 2100 00:00:00 GMT', 'c=3; Path=/other'])
      .end(),
  );
  const curl = bind(origin, { cookies });
  await curl('GET');
  await curl('GET');
  expect(seen.map(({ headers }) => headers.cookie)).toEqual([undefined, expected]);
});

describe('response bodies', () => {
  const compressors = {
    gzip: gzipSync,
    deflate: deflateSync,
    br: brotliCompressSync,
    'gzip, br': (data: string) => brotliCompressSync(gzipSync(data)),
  };
  test.each(Object.entries(compressors))(
    '%s is decompressed, and capped afterwards',
    async (coding, compress) => {
      const { origin } = await serve((_, response) =>
        response.setHeader('content-encoding', coding).end(compress('x'.repeat(1000))),
      );
      expect(text((await bind(origin, {}, { maxResponseBytes: 1000 })('GET')).body)).toBe('x'.repeat(1000));
      expect((await bind(origin)('HEAD')).body).toHaveLength(0);
      await expect(bind(origin, {}, { maxResponseBytes: 999 })('GET')).rejects.toThrow(
        /larger than maxResponseSize, 999/,
      );
    },
  );

  test('the cap does not wait for the end', async () => {
    const { origin } = await serve((_, response) => response.write('x'.repeat(100)));
    await expect(bind(origin, {}, { maxResponseBytes: 10 })('GET')).rejects.toThrow(/larger than/);
  });

  test.each(['gzip', 'br'])('corrupt %s is an error', async (coding) => {
    const { origin } = await serve((_, response) =>
      response.setHeader('content-encoding', coding).end('plain text'),
    );
    await expect(bind(origin)('GET')).rejects.toThrow(/could not be decompressed/);
  });

  test('a body that is cut short is an error', async () => {
    const { origin } = await serve((request, response) =>
      response.write('half', () => request.socket.destroy()),
    );
    await expect(bind(origin)('GET')).rejects.toThrow(/closed before the answer was complete/);
  });
});

describe('connections', () => {
  test.each([false, true])('the signal ends a stalled request (headers sent: %s)', async (started) => {
    const { origin } = await serve((_, response) => started && response.write('x'));
    await expect(bind(origin)('GET', {}, AbortSignal.timeout(50))).rejects.toThrow(
      /no whole answer came in time/,
    );
  });

  test('nothing is sent once the signal has fired', async () => {
    const { origin, seen } = await serve();
    await expect(bind(origin)('POST', {}, AbortSignal.abort())).rejects.toThrow(HttpError);
    expect(seen).toEqual([]);
  });

  test('a failure names the origin, and not the path or query', async () => {
    const { origin } = await serve();
    const error = await bind(`${origin.replace('http', 'https')}/hook/token?key=token`)('GET').catch(
      (thrown) => thrown,
    );
    expect(error.message).toMatch(/^GET to https:\/\/127.0.0.1:\d+ failed: .*EPROTO/);
    expect(error.message).not.toContain('token');
  });

  test('are reused, but not after the process was frozen', async () => {
    const { origin, seen } = await serve();
    const curl = bind(origin);
    await curl('POST');
    await curl('POST');
    const now = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
    await curl('POST').finally(() => now.mockRestore());
    expect(seen.map(({ port }) => port === seen[0]!.port)).toEqual([true, true, false]);
  });

  test.each([
    ['GET', 200, 3],
    ['POST', 'HttpError', 2],
  ])('a %s on a reused connection that closes gives %s', async (method, outcome, requests) => {
    const { origin, seen } = await serve((request, response) =>
      seen.length === 2 ? request.socket.destroy() : response.end(),
    );
    const curl = bind(origin);
    await curl(method);
    expect(
      await curl(method).then(
        ({ status }) => status,
        ({ name }) => name,
      ),
    ).toBe(outcome);
    expect(seen).toHaveLength(requests);
  });
});
