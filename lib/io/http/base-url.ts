import { HttpError } from '../../core/errors.ts';
import { encodePairs } from './body.ts';
import type { HttpRequest } from './request.ts';

/** A binding's URL, and the rule that no request leaves it. */
export class BaseUrl {
  readonly url: URL;
  /** The path without its final slash. */
  readonly #root: string;

  constructor(text: string) {
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
      throw new HttpError('A URL binding needs a whole URL that starts with http:// or https://.');
    }
    if (url.username || url.password) {
      throw new HttpError(
        `The URL binding to ${url.origin} has credentials in its URL. Put them in a secret, and use basic authentication.`,
      );
    }
    this.url = url;
    this.#root = url.pathname.replace(/\/$/, '');
  }

  /** Appends a handler's path and parameters. */
  resolve(target: string, params: HttpRequest['params']): URL {
    const { path, query } = splitQuery(target);
    const url = new URL(this.url);
    const separator = path.startsWith('/') ? '' : '/';
    if (path) url.pathname = this.#root + separator + keepLiteral(path);
    const search = [this.url.search.slice(1), keepLiteral(query), encodePairs(params)]
      .filter(Boolean)
      .join('&');
    if (search) url.search = `?${search}`;
    if (this.#contains(url)) return url;
    throw new HttpError(
      `The path ${JSON.stringify(path)} leaves the binding's URL. To reach it, bind a URL that contains it.`,
    );
  }

  /** Resolves a redirect's Location header. */
  follow(from: URL, location: string): URL {
    // Node reads a header as one character for each byte, which the URL parser would encode as UTF-8 a second time.
    const escaped = location.replace(
      /[\x80-\xff]/g,
      (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`,
    );
    if (!URL.canParse(escaped, from.href))
      throw new HttpError(`${from.origin} redirected to an invalid URL.`);
    const url = new URL(escaped, from);
    if (this.#contains(url)) return url;
    throw new HttpError(
      `A redirect to ${url.protocol}//${url.host}${url.pathname} leaves the binding's URL. Bind a URL that contains it, or pass redirect: false.`,
    );
  }

  #contains({ protocol, host, pathname }: URL): boolean {
    if (protocol !== this.url.protocol || host !== this.url.host) return false;
    if (pathname !== this.#root && !pathname.startsWith(`${this.#root}/`)) return false;
    return !hidesParentSegment(pathname.slice(this.#root.length));
  }
}

function splitQuery(target: string): { path: string; query: string } {
  const start = target.indexOf('?');
  if (start < 0) return { path: target, query: '' };
  return { path: target.slice(0, start), query: target.slice(start + 1) };
}

/** The URL parser would drop tabs and line breaks and turn a backslash into a slash, naming another resource. */
function keepLiteral(text: string): string {
  return text.replace(/[\t\r\n\\]/g, encodeURIComponent);
}

/**
 * The URL parser has already resolved the plain `..` segments. Some servers find more, by decoding the path once or several
 * times, by taking a backslash for a slash, or by cutting a segment at `;`.
 */
function hidesParentSegment(path: string): boolean {
  const decoded = path.replace(/%(?:25)*(2e|2f|5c|3b)/gi, (_, hex: string) => decodeURIComponent(`%${hex}`));
  return /[/\\]\.\.(?:[/\\;]|$)/.test(decoded);
}
