import { parseBody } from '../../../io/http/body.ts';
import type { HttpResponse } from '../../../io/http/request.ts';

export interface ScriptResponse {
  status: number;
  headers: Record<string, string>;
  body: unknown;
}

/** What `curl()` returns. */
export function scriptResponse(response: HttpResponse): ScriptResponse {
  const body = parseBody(response);
  return {
    status: response.status,
    headers: new Proxy({ ...response.headers }, anyLetterCase),
    body: body instanceof Uint8Array ? new Uint8Array(body).buffer : body,
  };
}

/** Header names are stored in lower case, and a script may spell them in any case. */
const anyLetterCase: ProxyHandler<Record<string, string>> = {
  get: (headers, name) => Reflect.get(headers, storedName(headers, name)),
  set: (headers, name, value) => Reflect.set(headers, storedName(headers, name), value),
  has: (headers, name) => Reflect.has(headers, storedName(headers, name)),
  deleteProperty: (headers, name) => Reflect.deleteProperty(headers, storedName(headers, name)),
  getOwnPropertyDescriptor: (headers, name) =>
    Reflect.getOwnPropertyDescriptor(headers, storedName(headers, name)),
};

function storedName(headers: object, name: string | symbol): string | symbol {
  return typeof name === 'string' && Object.hasOwn(headers, name.toLowerCase()) ? name.toLowerCase() : name;
}
