import { unescape } from 'node:querystring';
import type { UrlAuth } from '../../core/spec/spec.ts';
import type { Login } from '../../io/http/credentials.ts';
import type { RawUrlBinding } from './export-schema.ts';

export interface ExportedUrl {
  /** It never holds credentials. */
  readonly url: string;
  readonly cookies: boolean;
  readonly auth?: ExportedAuth;
}

export interface ExportedAuth {
  readonly scheme: UrlAuth['scheme'];
  /**
   * The export's own credentials in the form of a secret, for local runs only. The property is absent if Couchbase
   * masked them. It is not enumerable, so that it is never printed or copied by accident.
   */
  readonly secretValue?: string;
}

/** Reads a URL binding of an export, and separates its address from its credentials. */
export function readUrlBinding(binding: RawUrlBinding): ExportedUrl {
  const cookies = binding.allow_cookies ?? false;
  const { url, login } = splitLogin(binding.hostname);
  switch (binding.auth_type) {
    case 'no-auth':
      return login ? { url, cookies, auth: authWith('basic', loginSecret(login)) } : { url, cookies };
    case 'bearer':
      return { url, cookies, auth: authWith('bearer', tokenSecret(binding.bearer_key)) };
    default:
      return { url, cookies, auth: authWith(binding.auth_type, loginSecret(binding)) };
  }
}

/** Takes `username:password@` out of a URL, because the URL goes into the template and credentials must not. */
function splitLogin(address: string): { url: string; login?: Login } {
  const parsed = new URL(address);
  if (!parsed.username && !parsed.password) return { url: address };
  const login = { username: unescape(parsed.username), password: unescape(parsed.password) };
  parsed.username = '';
  parsed.password = '';
  return { url: parsed.href, login };
}

function tokenSecret(token: string): string | undefined {
  return token === '' || isMasked(token) ? undefined : token;
}

function loginSecret({ username, password }: Login): string | undefined {
  const isEmpty = username === '' && password === '';
  return isEmpty || isMasked(password) ? undefined : JSON.stringify({ username, password });
}

/** Couchbase may export asterisks in place of a password or a token. */
function isMasked(text: string): boolean {
  return /^\*+$/.test(text);
}

function authWith(scheme: UrlAuth['scheme'], secretValue: string | undefined): ExportedAuth {
  if (secretValue === undefined) return { scheme };
  return Object.defineProperty({ scheme }, 'secretValue', { value: secretValue, enumerable: false });
}
