import { createHash, randomBytes } from 'node:crypto';
import { HttpError } from '../../core/errors.ts';
import type { HopResponse, Hop } from './connections.ts';
import type { Login } from './credentials.ts';
import { toHeaderText } from './header-text.ts';

interface Challenge {
  readonly fields: ReadonlyMap<string, string>;
  /** Node's name for the hash algorithm. */
  readonly hash: string;
  /** How many requests have answered this challenge. Each carries its number, so that none can be replayed. */
  uses: number;
}

const UNAUTHORIZED = 401;
const NONCE_COUNT_DIGITS = 8;
const CLIENT_NONCE_BYTES = 16;

/** A scheme's name alone, or a field with a quoted or a bare value. */
const TOKEN = /([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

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
    if (answer.status !== UNAUTHORIZED) return answer;
    const challenge = findChallenge(answer.headers['www-authenticate'] ?? '');
    if (!challenge) return answer;
    this.#challenge = challenge;
    return attempt(authorization(challenge, hop, login));
  }
}

/** The header may offer several schemes and algorithms, in the server's order of preference. */
function findChallenge(header: string): Challenge | undefined {
  const offers = digestOffers(header);
  for (const fields of offers) {
    const algorithm = fields.get('algorithm') ?? 'md5';
    const hash = HASHES.get(algorithm.toLowerCase().replace(/-sess$/, ''));
    if (hash && fields.has('nonce')) return { fields, hash, uses: 0 };
  }
  if (offers.length === 0) return undefined;
  throw new HttpError('The server sent no digest challenge with a nonce and MD5, SHA-256 or SHA-512-256.');
}

/** The fields of each Digest scheme in the header. A field belongs to the last scheme that was named before it. */
function digestOffers(header: string): Map<string, string>[] {
  const offers: Map<string, string>[] = [];
  let current: Map<string, string> | undefined;
  for (const [, name = '', quoted, bare] of header.matchAll(TOKEN)) {
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    if (value !== undefined) {
      current?.set(name.toLowerCase(), value);
    } else if (name.toLowerCase() === 'digest') {
      current = new Map();
      offers.push(current);
    } else {
      current = undefined;
    }
  }
  return offers;
}

/** The Authorization header that answers a challenge. The short names are those of the RFC. */
function authorization(challenge: Challenge, { method, url, body }: Hop, login: Login): string {
  const { realm = '', nonce = '', opaque, algorithm, qop: offered } = Object.fromEntries(challenge.fields);
  const hash = (...parts: string[]): string =>
    createHash(challenge.hash).update(parts.join(':'), 'latin1').digest('hex');

  challenge.uses++;
  const nc = challenge.uses.toString(16).padStart(NONCE_COUNT_DIGITS, '0');
  const cnonce = randomBytes(CLIENT_NONCE_BYTES).toString('hex');
  const qop = ['auth', 'auth-int'].find((name) => offered?.split(/\s*,\s*/).includes(name));
  const username = toHeaderText(login.username);
  const uri = url.pathname + url.search;

  const loginHash = hash(username, realm, toHeaderText(login.password));
  const key = algorithm?.toLowerCase().endsWith('-sess') ? hash(loginHash, nonce, cnonce) : loginHash;
  const requestHash =
    qop === 'auth-int' ? hash(method, uri, hash(toHeaderText(body ?? ''))) : hash(method, uri);
  const response = qop ? hash(key, nonce, nc, cnonce, qop, requestHash) : hash(key, nonce, requestHash);

  const fields = quotedFields({
    username,
    realm,
    nonce,
    uri,
    response,
    opaque,
    cnonce: qop ? cnonce : undefined,
  });
  if (algorithm) fields.push(`algorithm=${algorithm}`);
  if (qop) fields.push(`qop=${qop}`, `nc=${nc}`);
  return `Digest ${fields.join(', ')}`;
}

function quotedFields(fields: Record<string, string | undefined>): string[] {
  return Object.entries(fields).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}="${value.replace(/["\\]/g, '\\$&')}"`,
  );
}
