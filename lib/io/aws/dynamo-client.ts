import { DescribeLimitsCommand, DynamoDBClient, type DynamoDBClientConfig } from '@aws-sdk/client-dynamodb';
import type {
  ClientProtocol,
  HttpRequest,
  HttpResponse,
  OperationSchema,
  RequestSigner,
} from '@smithy/types';
import type { IncomingMessage } from 'node:http';
import { Serialised, type Action, type Input, type Output } from './dynamo-actions.ts';

/** The longest that a request can be on its way. Draining waits this out. */
export const REQUEST_TIMEOUT_MS = 5000;

/** What all of a client's requests have in common. */
interface Route {
  readonly request: HttpRequest;
  readonly signer: RequestSigner;
}

const ANY_OPERATION: OperationSchema = { namespace: '', name: '', traits: 0, input: 'unit', output: 'unit' };
const utf8 = new TextDecoder();

/**
 * The SDK's client without its middleware, which would work out the same endpoint, headers and signer anew for every
 * request. The SDK prepares one request, and each that follows is a copy with another body, signed and sent by the
 * SDK. Items are in wire form already, so nothing walks them in either direction.
 *
 * It sends each request once: retries belong to `Requests`, which asks the gate before each.
 */
export class WireClient {
  private readonly client: DynamoDBClient;
  private route?: Promise<Route>;
  /** How far AWS's clock is ahead of this one. AWS refuses a signature that is minutes off. */
  private skew = 0;

  constructor(config: DynamoDBClientConfig) {
    this.client = new DynamoDBClient(config);
  }

  /** Like the SDK's errors, these have a `$metadata`, with the status if there was an answer. */
  async send<A extends Action>(action: A, input: Input<A> | Serialised): Promise<Output<A>> {
    // As bytes, or it would be converted once each to measure, sign and send it.
    const body = Buffer.from(input instanceof Serialised ? input.json : JSON.stringify(input));
    let response: HttpResponse | undefined;
    try {
      response = await this.post(action, body);
      const answer = response.body as IncomingMessage;
      // The request's timeout has ended with the headers.
      if (!answer.complete) answer.setTimeout(REQUEST_TIMEOUT_MS, () => answer.destroy(stalled()));
      if (response.statusCode !== 200) return await this.refuse(response);
      // Most answers come whole with their headers. Asking for more than is there reads one to its end.
      const bytes = answer.complete
        ? (answer.read(answer.readableLength + 1) as Buffer)
        : await this.client.config.streamCollector(answer);
      return JSON.parse(utf8.decode(bytes)) as Output<A>;
    } catch (error) {
      throw Object.assign(error as Error, { $metadata: { httpStatusCode: response?.statusCode } });
    }
  }

  destroy(): void {
    this.client.destroy();
  }

  private async post(action: Action, body: Buffer): Promise<HttpResponse> {
    const { request, signer } = await (this.route ??= this.findRoute());
    const headers = {
      ...request.headers,
      'content-length': String(body.length),
      'x-amz-target': `DynamoDB_20120810.${action}`,
    };
    const signingDate = new Date(Date.now() + this.skew);
    const signed = await signer.sign({ ...request, headers, body }, { signingDate });
    return (await this.client.config.requestHandler.handle(signed)).response as HttpResponse;
  }

  /** Throws the error that the SDK makes of the answer. */
  private async refuse(response: HttpResponse): Promise<never> {
    const { config } = this.client;
    this.skew = Date.parse(response.headers['date']!) - Date.now() || 0;
    const protocol = config.protocol as ClientProtocol<HttpRequest, HttpResponse>;
    await protocol.deserializeResponse(ANY_OPERATION, config, response);
    throw new Error(`DynamoDB answered with the status ${response.statusCode}.`);
  }

  /** Lets the SDK take a command as far as signing, the way that its presigners do. Nothing is sent. */
  private findRoute(): Promise<Route> {
    return new Promise<Route>((resolve, reject) => {
      const command = new DescribeLimitsCommand({});
      command.middlewareStack.add(
        (_next, context) => async (args) => {
          const request = args.request as HttpRequest;
          const { host, 'content-type': type, 'user-agent': agent } = request.headers;
          const headers = { host: host!, 'content-type': type!, 'user-agent': agent! };
          const signer = await this.client.config.signer(context.endpointV2?.properties?.authSchemes?.[0]);
          resolve({ request: { ...request, headers }, signer });
          return { response: {}, output: { $metadata: {} } };
        },
        { step: 'finalizeRequest', priority: 'high' },
      );
      this.client.send(command).catch(reject);
    }).catch((error: unknown) => {
      this.route = undefined;
      throw error;
    });
  }
}

function stalled(): Error {
  return Object.assign(new Error('The answer stopped halfway.'), { name: 'TimeoutError' });
}
