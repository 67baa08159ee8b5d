import { DynamoDBClient, type DynamoDBClientConfig } from '@aws-sdk/client-dynamodb';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import type { HttpResponse, NodeHttpHandlerOptions } from '@smithy/types';
import type { IncomingMessage } from 'node:http';
import {
  Serialised,
  type Action,
  type CancellationReason,
  type Input,
  type Output,
} from './dynamo-actions.ts';
import { REQUEST_TIMEOUT_MS, type DynamoClient } from './dynamo-client.ts';
import { prepareTemplate, type RequestTemplate } from './request-template.ts';

type WireClientConfig = DynamoDBClientConfig & { readonly requestHandler?: NodeHttpHandlerOptions };

/** The handler is declared to take the SDK's request class, but the SDK also gives it the signer's plain copy. */
type SignedRequest = Parameters<NodeHttpHandler['handle']>[0];

const utf8 = new TextDecoder();

/**
 * Speaks DynamoDB's JSON protocol without the SDK's `client.send`, which works out the same endpoint, headers and
 * signer anew for every request. Here the SDK prepares one request as a template, and each real request is a copy of
 * it with another body.
 *
 * The packages below the SDK's client are resolved anew in each user's project, so use only their public API here.
 */
export class WireClient implements DynamoClient {
  /** It finds the endpoint and the credentials, and sends nothing to DynamoDB. */
  private readonly sdk: DynamoDBClient;
  private readonly http: NodeHttpHandler;
  private template?: Promise<RequestTemplate>;
  /** How far AWS's clock is ahead of the system's. AWS refuses a signature that is minutes off. */
  private skewMs = 0;

  constructor(config: WireClientConfig) {
    this.http = new NodeHttpHandler(config.requestHandler);
    this.sdk = new DynamoDBClient({ ...config, requestHandler: this.http });
  }

  async send<A extends Action>(action: A, input: Input<A> | Serialised): Promise<Output<A>> {
    // A string would be converted to bytes three times: to measure it, to sign it and to send it.
    const body = Buffer.from(input instanceof Serialised ? input.json : JSON.stringify(input));
    let response: HttpResponse | undefined;
    try {
      response = await this.post(action, body);
      const message = response.body as IncomingMessage;
      const text = utf8.decode(message.complete ? readBuffered(message) : await readToEnd(message));
      if (response.statusCode === 200) return JSON.parse(text) as Output<A>;
      this.correctSkew(response);
      throw decodeError(response, text);
    } catch (error) {
      throw Object.assign(error as Error, { $metadata: { httpStatusCode: response?.statusCode } });
    }
  }

  destroy(): void {
    this.sdk.destroy();
  }

  private async post(action: Action, body: Buffer): Promise<HttpResponse> {
    this.template ??= prepareTemplate(this.sdk).catch((error: unknown) => {
      // Credentials that are missing now may be there for the next request.
      this.template = undefined;
      throw error;
    });
    const { request, signer } = await this.template;
    const headers = {
      ...request.headers,
      'content-length': String(body.length),
      'x-amz-target': `DynamoDB_20120810.${action}`,
    };
    // AWS checks the signature against real time, so the engine's clock, which may be virtual, will not do.
    const signingDate = new Date(Date.now() + this.skewMs);
    const signed = await signer.sign({ ...request, headers, body }, { signingDate });
    const { response } = await this.http.handle(signed as SignedRequest);
    return response;
  }

  private correctSkew({ headers }: HttpResponse): void {
    const awsTime = Date.parse(headers['date'] ?? '');
    this.skewMs = Number.isNaN(awsTime) ? 0 : awsTime - Date.now();
  }
}

/** Most answers arrive whole with their headers. Asking for more than is buffered reads such a stream to its end. */
function readBuffered(message: IncomingMessage): Buffer | undefined {
  return (message.read(message.readableLength + 1) as Buffer | null) ?? undefined;
}

async function readToEnd(message: IncomingMessage): Promise<Buffer> {
  // The request's timeout ended when the headers came, so the body needs its own.
  message.setTimeout(REQUEST_TIMEOUT_MS, () => {
    message.destroy(namedError('TimeoutError', 'The answer stopped halfway.'));
  });
  const chunks: Buffer[] = [];
  for await (const chunk of message) chunks.push(chunk as Buffer);
  return Buffer.concat(chunks);
}

interface ErrorBody {
  readonly __type?: string;
  readonly code?: string;
  readonly message?: string;
  readonly Message?: string;
  readonly CancellationReasons?: CancellationReason[];
}

/** AWS's JSON protocol gives an error's type as `namespace#Code:detail`, in which only the code is always there. */
function decodeError({ headers }: HttpResponse, text: string): Error {
  const body = JSON.parse(text || '{}') as ErrorBody;
  const type = headers['x-amzn-errortype'] ?? body.code ?? body.__type ?? 'Unknown';
  const code = type.replace(/[:,].*/, '').replace(/.*#/, '');
  const error = namedError(code, body.message ?? body.Message ?? 'UnknownError');
  const { CancellationReasons } = body;
  return CancellationReasons ? Object.assign(error, { CancellationReasons }) : error;
}

function namedError(name: string, message: string): Error {
  return Object.assign(new Error(message), { name });
}
