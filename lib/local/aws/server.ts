import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { messageOf } from '../../core/errors.ts';
import { AwsError, unsupported, type AwsCall } from './protocol.ts';

/** Thrown to hang up without an answer. */
export const HANG_UP = new Error('The connection is dropped.');

export type Dispatch = (call: Omit<AwsCall, 'caller'>, accessKeyId: string) => Promise<unknown>;

const CREDENTIAL = /Credential=([^/]*)\/[^/]*\/[^/]*\/([^/]*)\//;

/** One loopback port for every service. The request's signature says which one is meant, and is not verified. */
export async function serve(port: number, dispatch: Dispatch): Promise<{ server: Server; endpoint: string }> {
  const server = createServer(
    { keepAliveTimeout: 0 },
    (request, response) => void answer(request, response, dispatch),
  );
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return { server, endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

async function answer(request: IncomingMessage, response: ServerResponse, dispatch: Dispatch): Promise<void> {
  // The SDK would set its clock by a Date header.
  response.sendDate = false;
  response.setHeader('content-type', 'application/x-amz-json-1.0');
  try {
    const [, accessKeyId, service] = CREDENTIAL.exec(request.headers.authorization ?? '') ?? [];
    if (service === undefined)
      throw new AwsError(
        'MissingAuthenticationTokenException',
        'The request must be signed, with any credentials.',
      );
    const call = parse(service, request, (await buffer(request)).toString());
    response.end(JSON.stringify((await dispatch(call, accessKeyId!)) ?? {}));
  } catch (error) {
    if (error === HANG_UP) return void response.destroy();
    const { name, message, status } =
      error instanceof AwsError ? error : new AwsError('InternalFailure', messageOf(error), 500);
    response.writeHead(status, { 'x-amzn-errortype': name }).end(
      JSON.stringify({
        __type: `com.amazonaws.${name.startsWith('Validation') ? 'validate' : 'dynamodb.v20120810'}#${name}`,
        message,
      }),
    );
  }
}

function parse(
  service: string,
  { headers, method, url = '' }: IncomingMessage,
  body: string,
): Omit<AwsCall, 'caller'> {
  if (headers['content-type']?.includes('urlencoded')) {
    const input = Object.fromEntries(new URLSearchParams(body));
    return { service, action: input['Action']!, input };
  }
  const input = JSON.parse(body || '{}') as Record<string, unknown>;
  const action = String(headers['x-amz-target'] ?? '').split('.')[1];
  if (action) return { service, action, input };
  const [, schedule, lambda] = /^\/schedules\/([^/?]+)|\/functions\/([^/]+)\/invocations/.exec(url) ?? [];
  if (schedule && method === 'POST')
    return { service, action: 'CreateSchedule', input: { ...input, Name: decodeURIComponent(schedule) } };
  if (lambda)
    return {
      service,
      action: 'InvokeFunction',
      input: { FunctionName: decodeURIComponent(lambda), Payload: input },
    };
  if (method === 'GET')
    return {
      service,
      action: `GET ${new URL(url, 'http://local').pathname}`,
      input: Object.fromEntries(new URL(url, 'http://local').searchParams),
    };
  throw unsupported(`${method} ${url} of ${service}`);
}
