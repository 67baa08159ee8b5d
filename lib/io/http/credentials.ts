import { HttpError } from '../../core/errors.ts';

export interface Login {
  readonly username: string;
  readonly password: string;
}

export function bearerAuthorization(secret: string): string {
  const token = secret.trim();
  if (/^[ -~]+$/.test(token)) return `Bearer ${token}`;
  throw new HttpError("The binding's secret must be the bearer token alone, on one line of ASCII.");
}

export function basicAuthorization({ username, password }: Login): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

export function parseLogin(secret: string): Login {
  try {
    const { username, password } = JSON.parse(secret) as Record<string, unknown>;
    if (typeof username === 'string' && typeof password === 'string') return { username, password };
  } catch {
    // The parser's own message would quote the secret.
  }
  throw new HttpError('The binding\'s secret must be JSON with the strings "username" and "password".');
}
