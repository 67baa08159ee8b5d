import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { messageOf } from '../../core/errors.ts';
import { AwsError, unsupported, type AwsCall, type Json } from './protocol.ts';

/** Throwing this while a request is being answered drops its connection without a response. */
export const HANG_UP = new Error('The connection is dropped.');

export type Dispatch = (call: Omit<AwsCall, 'caller'>, accessKeyId: string) => Promise<unknown>;

type Action = Pick<AwsCall, 'action' | 'input'>;

/** A signature names its credential as `key/date/region/service/aws4_request`. */
const CREDENTIAL = /Credential=([^/]*)\/[^/]*\/[^/]*\/([^/]*)\//;
const SCHEDULE_PATH = /^\/schedules\/([^/?]+)/;
const INVOCATION_PATH = /\/functions\/([^/]+)\/invocations/;

/** Serves every service on one loopback port. A request's signature names its service, and is not verified. */
export async function serve(port: number, dispatch: Dispatch): Promise<{ server: Server; endpoint: string }> {
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    void answer(request, response, dispatch);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const address = server.address() as AddressInfo;
  return { server, endpoint: `http://127.0.0.1:${address.port}` };
}

async function answer(request: IncomingMessage, response: ServerResponse, dispatch: Dispatch): Promise<void> {
  // The SDK would set its clock by a Date header.
  response.sendDate = false;
  response.setHeader('content-type', 'application/x-amz-json-1.0');
  try {
    const { accessKeyId, service } = readCredential(request);
    const body = await buffer(request);
    const { action, input } = readAction(service, request, body.toString());
    const output = await dispatch({ service, action, input }, accessKeyId);
    response.end(JSON.stringify(output ?? {}));
  } catch (error) {
    if (error === HANG_UP) response.destroy();
    else sendError(response, error);
  }
}

function sendError(response: ServerResponse, error: unknown): void {
  const { name, message, status, details } =
    error instanceof AwsError ? error : new AwsError('InternalFailure', messageOf(error), 500);
  const namespace = name.startsWith('Validation') ? 'validate' : 'dynamodb.v20120810';
  response.writeHead(status, { 'x-amzn-errortype': name });
  response.end(JSON.stringify({ __type: `com.amazonaws.${namespace}#${name}`, message, ...details }));
}

function readCredential({ headers }: IncomingMessage): { accessKeyId: string; service: string } {
  const [, accessKeyId, service] = CREDENTIAL.exec(headers.authorization ?? '') ?? [];
  if (accessKeyId !== undefined && service !== undefined) return { accessKeyId, service };
  throw new AwsError(
    'MissingAuthenticationTokenException',
    'The request must be signed, with any credentials.',
  );
}

/** AWS has three protocols. They name the action in a form field, in a header, or by the method and path. */
function readAction(service: string, request: IncomingMessage, body: string): Action {
  const { headers } = request;
  if (headers['content-type']?.includes('urlencoded')) {
    const form = Object.fromEntries(new URLSearchParams(body));
    return { action: String(form['Action']), input: form };
  }
  const input = JSON.parse(body || '{}') as Json;
  const [, action] = String(headers['x-amz-target'] ?? '').split('.');
  return action ? { action, input } : readRestAction(service, request, input);
}

function readRestAction(service: string, { method, url = '' }: IncomingMessage, body: Json): Action {
  const schedule = SCHEDULE_PATH.exec(url)?.[1];
  if (schedule && method === 'POST')
    return { action: 'CreateSchedule', input: { ...body, Name: decodeURIComponent(schedule) } };

  const lambda = INVOCATION_PATH.exec(url)?.[1];
  if (lambda)
    return { action: 'InvokeFunction', input: { FunctionName: decodeURIComponent(lambda), Payload: body } };

  if (method !== 'GET') throw unsupported(`${method} ${url} of ${service}`);
  const { pathname, searchParams } = new URL(url, 'http://local');
  return { action: `GET ${pathname}`, input: Object.fromEntries(searchParams) };
}
