import { describe, expect, test } from 'vitest';
import { places, probe } from './probe.ts';

const { run, sim } = probe();
const logged = async (code: string) => {
  const from = (await sim().logs()).length;
  await run(code);
  return (await sim().logs()).slice(from);
};

test('log prints objects as JSON, and never throws', async () => {
  const code = `
    log('a', 1, null, undefined, { b: [true] }, new Date(0));
    log(new TypeError('bad'), new KVError('worse'), dst, Symbol('s'), 10n);
    var loop = {}; loop.self = loop;
    log(loop);
    log({ toJSON() { throw new Error('no'); } }, Object.create(null), { table: 1 });
    log();
    console.log('from console');
    couchbase.log('x'.repeat(70000));`;
  expect(await logged(code)).toEqual([
    'a 1 null undefined {"b":[true]} "1970-01-01T00:00:00.000Z"',
    'TypeError: bad KVError: worse [table dst] Symbol(s) 10',
    expect.stringContaining('Circular'),
    expect.stringMatching(/toJSON.* \{\} \{"table":1\}$/),
    '',
    'from console',
    expect.stringMatching(/^x{65536}… \(4464 more characters\)$/),
  ]);
});

test.each(['KVError', 'CurlError', 'EventingError', 'N1QLError'])(
  '%s is an Error of its own kind',
  async (name) => {
    const code = `var e = new ${name}('why');
    var kinds = [KVError, CurlError, EventingError, N1QLError].filter((kind) => e instanceof kind);
    return [e instanceof Error, kinds.map((kind) => kind.name), String(e), JSON.stringify(e), typeof e.stack];`;
    expect(await run(code)).toEqual([true, [name], `${name}: why`, '{"message":"why"}', 'string']);
  },
);

test("values are of the script's own kinds, and Node's globals are absent", async () => {
  const code = `
    couchbase.upsert(dst, { id: 'v', expiry_date: new Date(Date.now() + 60000) }, { list: [], bytes: new ArrayBuffer(1) });
    var got = couchbase.get(dst, { id: 'v' }), thrown;
    try { couchbase.get(); } catch (e) { thrown = e; }
    return [got.doc instanceof Object, got.doc.list instanceof Array, got.doc.bytes instanceof ArrayBuffer,
      got.meta.expiry_date instanceof Date, got.meta.expiry_date.constructor === Date, thrown instanceof TypeError,
      ['log', 'curl', 'createTimer', 'cancelTimer', 'crc64'].every((name) => couchbase[name] === globalThis[name]),
      ['process', 'require', 'Buffer', 'setTimeout', 'fetch'].every((name) => !(name in globalThis))];`;
  expect(await run(code)).toEqual(Array(8).fill(true));
});

test('a class can extend Date', async () => {
  const body = `class Day extends Date { get iso() { return this.toISOString().slice(0, 10); } }
    return [new Day(0).iso, new Day() instanceof Date, new Date(0) instanceof Day]`;
  expect(await run(body)).toEqual(['1970-01-01', true, false]);
});

test("Date follows the simulator's clock", async () => {
  await sim().advance(400 * 86_400_000);
  const from = (await sim().now()).getTime();
  const times = await run('return [Date.now(), +new Date(), Date.parse(Date()) + 1000]');
  // The two threads read their clocks a moment apart.
  for (const time of times) expect(time).toBeGreaterThan(from - 1000);
  for (const time of times) expect(time).toBeLessThan((await sim().now()).getTime() + 2000);
});

describe('encodings', () => {
  test.each([
    // The check value in the catalogue of CRC algorithms.
    ['couchbase.crc_64_go_iso("123456789")', 'b90956c775a41001'],
    ['crc64(123456789)', 'b90956c775a41001'],
    ['crc64(Uint8Array.from("123456789", (c) => c.charCodeAt(0)).buffer)', 'b90956c775a41001'],
    ['couchbase.crc_64_go_iso("")', '0000000000000000'],
    ['crc64("é") === couchbase.crc_64_go_iso(\'"é"\')', true],
    ['crc64({ b: { d: 1, c: 2 }, a: 1 }) === couchbase.crc_64_go_iso(\'{"a":1,"b":{"c":2,"d":1}}\')', true],
    ['crc64([1, 2]) === crc64([2, 1])', false],
    ['crc64(undefined) === couchbase.crc_64_go_iso("undefined")', true],
    ['couchbase.base64Encode("hé")', 'aMOp'],
    ['couchbase.base64Decode(couchbase.base64Encode({ b: 1, a: "日本" }))', '{"b":1,"a":"日本"}'],
    ['couchbase.base64Float32ArrayEncode([1, -2])', 'AACAPwAAAMA='],
    ['couchbase.base64Float64ArrayEncode([1])', 'AAAAAAAA8D8='],
    ['couchbase.base64Float32ArrayDecode(couchbase.base64Float32ArrayEncode([0.1]))', [Math.fround(0.1)]],
    ['couchbase.base64Float64ArrayDecode(couchbase.base64Float64ArrayEncode([0.1, 3]))', [0.1, 3]],
    ['couchbase.base64Float64ArrayDecode("")', []],
  ])('%s', async (code, expected) => {
    expect(await run(`return ${code}`)).toEqual(expected);
  });

  test.each([
    'crc64()',
    'couchbase.base64Encode()',
    'couchbase.base64Decode("not base64!")',
    'couchbase.base64Decode(5)',
    'couchbase.base64Float32ArrayEncode(["1"])',
    'couchbase.base64Float64ArrayDecode("AACAPw==")',
  ])('%s throws', async (code) => {
    await expect(run(code)).rejects.toThrow(/^EventingError/);
  });
});

describe('timers', () => {
  test.each(places)('are created, replaced and cancelled in %s', async (place) => {
    const from = (await sim().logs()).length;
    const code = `
      var at = (minutes) => new Date(Date.now() + minutes * 60000);
      return [
        createTimer(later, at(20), 'a', 'replaced'), createTimer(later, at(10), 'a', { n: 1, d: new Date(0) }),
        createTimer(other, at(12), 'a'), createTimer(later, at(14), null, null), createTimer(later, at(16), undefined, 'last'),
        createTimer(later, at(10), '', 'cancelled'), cancelTimer(later, ''), cancelTimer(later, ''), cancelTimer(other, 'b')];`;
    const results = await run(code, place);
    const generated = expect.stringMatching(/./);
    expect(results).toEqual(['a', 'a', 'a', generated, generated, '', true, false, false]);
    expect(await sim().timers()).toHaveLength(4);
    await sim().advance(30 * 60_000);
    expect((await sim().logs()).slice(from)).toEqual([
      'later {"n":1,"d":"1970-01-01T00:00:00.000Z"}',
      'other undefined',
      'later null',
      'later last',
    ]);
  });

  test('a context of 1,024 bytes fits, and a later call can cancel', async () => {
    await run(`createTimer(later, new Date(Date.now() + 3600000), 'big', 'x'.repeat(1022))`);
    expect(await run(`return cancelTimer(later, 'big')`)).toBe(true);
    expect(await sim().timers()).toEqual([]);
  });

  test.each([
    ['createTimer(function () {}, new Date(), "r")', 'top-level function'],
    ['createTimer(function later() {}, new Date(), "r")', 'top-level function'],
    ['createTimer("later", new Date(), "r")', 'top-level function'],
    ['createTimer(log, new Date(), "r")', 'top-level function'],
    ['createTimer(later, Date.now(), "r")', 'valid Date'],
    ['createTimer(later, new Date(NaN), "r")', 'valid Date'],
    ['createTimer(later, new Date(8e15), "r")', 'year 10000'],
    ['createTimer(later, new Date(), 5)', 'must be a string'],
    ['createTimer(later, new Date(), "r".repeat(9000))', 'longer than'],
    ['createTimer(later, new Date(), "r", "é".repeat(512))', '1026 bytes'],
    ['var a = []; a.push(a); createTimer(later, new Date(), "r", a)', 'must be JSON'],
    ['cancelTimer(later)', 'must be a string'],
    ['cancelTimer(null, "r")', 'top-level function'],
  ])('%s throws', async (code, text) => {
    await expect(run(code)).rejects.toThrow(new RegExp(`^EventingError: .*${text}`, 's'));
    expect(await sim().timers()).toEqual([]);
  });
});
