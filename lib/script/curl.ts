import { parseBody } from '../http/body.ts';
import type { HttpResponse } from '../http/request.ts';

export interface ScriptResponse {
  status: number;
  headers: Record<string, string>;
  body: unknown;
}

/** What `curl()` returns. `adopt` copies data into the script's realm. */
export function scriptResponse(response: HttpResponse, adopt: <T>(value: T) => T): ScriptResponse {
  const result = adopt({
    status: response.status,
    headers: { ...response.headers },
    body: parseBody(response),
  });
  result.headers = new Proxy(result.headers, anyLetterCase);
  return result;
}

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
