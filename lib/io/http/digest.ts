import { createHash, randomBytes } from 'node:crypto';
import { HttpError } from '../../core/errors.ts';
import type { HopResponse, Hop } from './connections.ts';
import type { Login } from './credentials.ts';

interface Challenge {
  readonly fields: ReadonlyMap<string, string>;
  readonly hash: string;
  uses: number;
}

const HASHES = new Map([
  ['md5', 'md5'],
  ['sha-256', 'sha256'],
  ['sha-512-256', 'sha512-256'],
]);

/** Digest authentication (RFC 7616). The last challenge is kept, which saves later requests a round trip. */
export class DigestSession {
  #challenge?: Challenge;

  async send(
    hop: Hop,
    login: Login,
    attempt: (authorization: string | undefined) => Promise<HopResponse>,
  ): Promise<HopResponse> {
    const answer = await attempt(this.#challenge && authorization(this.#challenge, hop, login));
    const challenge = answer.status === 401 && findChallenge(answer.headers['www-authenticate'] ?? '');
    if (!challenge) return answer;
    this.#challenge = challenge;
    return attempt(authorization(challenge, hop, login));
  }
}

/** The header may offer several schemes and algorithms, in the server's order of preference. */
function findChallenge(header: string): Challenge | undefined {
  const offers: Map<string, string>[] = [];
  let current: Map<string, string> | undefined;
  for (const [, name = '', quoted, bare] of header.matchAll(
    /([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g,
  )) {
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    if (value !== undefined) current?.set(name.toLowerCase(), value);
    else if (name.toLowerCase() === 'digest') offers.push((current = new Map()));
    else current = undefined;
  }
  for (const fields of offers) {
    const hash = HASHES.get((fields.get('algorithm') ?? 'md5').toLowerCase().replace(/-sess$/, ''));
    if (hash && fields.has('nonce')) return { fields, hash, uses: 0 };
  }
  if (offers.length === 0) return undefined;
  throw new HttpError('The server sent no digest challenge with a nonce and MD5, SHA-256 or SHA-512-256.');
}

function authorization(challenge: Challenge, { method, url, body }: Hop, login: Login): string {
  const { realm = '', nonce = '', opaque, algorithm, qop: offered } = Object.fromEntries(challenge.fields);
  // Header text has one character for each byte, so the login is brought into that form too.
  const bytes = (text: string): string => Buffer.from(text).toString('latin1');
  const hash = (...parts: string[]): string =>
    createHash(challenge.hash).update(parts.join(':'), 'latin1').digest('hex');

  const username = bytes(login.username);
  const uri = url.pathname + url.search;
  const qop = ['auth', 'auth-int'].find((name) => offered?.split(/\s*,\s*/).includes(name));
  const nc = (++challenge.uses).toString(16).padStart(8, '0');
  const cnonce = randomBytes(16).toString('hex');

  const user = hash(username, realm, bytes(login.password));
  const key = algorithm?.toLowerCase().endsWith('-sess') ? hash(user, nonce, cnonce) : user;
  const target =
    qop === 'auth-int'
      ? hash(method, uri, hash(Buffer.from(body ?? []).toString('latin1')))
      : hash(method, uri);
  const response = qop ? hash(key, nonce, nc, cnonce, qop, target) : hash(key, nonce, target);

  const fields = Object.entries({
    username,
    realm,
    nonce,
    uri,
    response,
    opaque,
    cnonce: qop && cnonce,
  }).flatMap(([name, value]) => (value === undefined ? [] : `${name}="${value.replace(/["\\]/g, '\\$&')}"`));
  if (algorithm) fields.push(`algorithm=${algorithm}`);
  if (qop) fields.push(`qop=${qop}`, `nc=${nc}`);
  return `Digest ${fields.join(', ')}`;
}
