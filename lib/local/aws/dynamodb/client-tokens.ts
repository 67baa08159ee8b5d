import { hash } from 'node:crypto';
import { MINUTE } from '../../../core/clock.ts';
import { AwsError, violation, type Json } from '../protocol.ts';
import type { Timeline } from '../timeline.ts';

const LIFETIME_MS = 10 * MINUTE;
const MAX_LENGTH = 36;

interface TokenUse<Result> {
  readonly fingerprint: string;
  /** Counted from the end of the first request, and Infinity until then. */
  expiresAt: number;
  isRunning: boolean;
  committed?: Result;
}

/**
 * Makes transactions with the same ClientRequestToken take effect once. AWS does not say what becomes of the
 * token of a cancelled transaction. Here the same request runs again, and any other is refused.
 */
export class ClientTokens<Result extends object> {
  /** In the order of their first use. */
  private readonly uses = new Map<string, TokenUse<Result>>();

  constructor(private readonly timeline: Timeline) {}

  /** Calls `commit`, unless the request has been committed before. Then it calls `repeat` with that result. */
  async once(input: Json, commit: () => Promise<Result>, repeat: (first: Result) => void): Promise<void> {
    const token = readToken(input);
    if (token === undefined) {
      await commit();
      return;
    }
    const use = this.useOf(token, fingerprintOf(input));
    if (use.isRunning) throw inProgress();
    if (use.committed) return repeat(use.committed);

    use.isRunning = true;
    try {
      use.committed = await commit();
    } finally {
      use.isRunning = false;
      use.expiresAt = Math.min(use.expiresAt, this.timeline.now() + LIFETIME_MS);
    }
  }

  private useOf(token: string, fingerprint: string): TokenUse<Result> {
    this.forgetExpired();
    const use = this.uses.get(token) ?? { fingerprint, expiresAt: Infinity, isRunning: false };
    this.uses.set(token, use);
    if (use.fingerprint === fingerprint) return use;
    throw new AwsError(
      'IdempotentParameterMismatchException',
      'The request uses the same client token as a previous, but non-identical request.',
    );
  }

  /** Transactions end in the order in which they began, so the expired tokens are the first ones. */
  private forgetExpired(): void {
    const now = this.timeline.now();
    for (const [token, { expiresAt }] of this.uses) {
      if (expiresAt > now) return;
      this.uses.delete(token);
    }
  }
}

export function inProgress(): AwsError {
  return new AwsError(
    'TransactionInProgressException',
    'The transaction with the given request token is already in progress.',
  );
}

function readToken({ ClientRequestToken: token }: Json): string | undefined {
  if (token === undefined || token === null) return undefined;
  if (typeof token === 'string' && token.length > 0 && token.length <= MAX_LENGTH) return token;
  throw violation('clientRequestToken', `have length between 1 and ${MAX_LENGTH}`);
}

/** The order of an object's members is no part of a request, and some clients vary it. */
function fingerprintOf(input: Json): string {
  const json = JSON.stringify(input, (_name, value: unknown) => {
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
    const members = Object.entries(value);
    return members.length < 2 ? value : Object.fromEntries(members.sort(([a], [b]) => (a < b ? -1 : 1)));
  });
  return hash('sha1', json);
}
