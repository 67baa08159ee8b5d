import { DescribeLimitsCommand, type DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { SignatureV4 } from '@smithy/signature-v4';
import type { Checksum, HttpRequest, RequestSigner, SourceData } from '@smithy/types';
import { createHash, createHmac, type Hash } from 'node:crypto';

/** What all requests to DynamoDB have in common. */
export interface RequestTemplate {
  readonly request: HttpRequest;
  readonly signer: RequestSigner;
}

const COMMON_HEADERS = new Set(['host', 'content-type', 'user-agent']);

/** Signature Version 4 names its scope as `Credential=key/date/region/service/aws4_request`. */
const SIGNED_REGION = /\/([^/]+)\/dynamodb\/aws4_request/;

/** Takes the endpoint, the headers and the signing region from a request that the SDK has prepared. */
export async function prepareTemplate(sdk: DynamoDBClient): Promise<RequestTemplate> {
  const sample = await signedSample(sdk);
  const headers = Object.entries(sample.headers).filter(([name]) => COMMON_HEADERS.has(name));
  // The SDK does not always sign for the configured region: it signs for `local` as `us-east-1`.
  const region = SIGNED_REGION.exec(sample.headers['authorization'] ?? '')?.[1] ?? sdk.config.region;
  return {
    request: { ...sample, headers: Object.fromEntries(headers) },
    signer: new SignatureV4({
      service: 'dynamodb',
      region,
      credentials: sdk.config.credentials,
      sha256: Sha256,
    }),
  };
}

/** Lets the SDK build and sign a command. A middleware takes the request and answers it, so nothing is sent. */
function signedSample(sdk: DynamoDBClient): Promise<HttpRequest> {
  return new Promise((resolve, reject) => {
    const command = new DescribeLimitsCommand({});
    command.middlewareStack.add(
      () => async (args) => {
        resolve(args.request as HttpRequest);
        return { response: {}, output: { $metadata: {} } };
      },
      { step: 'deserialize', priority: 'high' },
    );
    sdk.send(command).catch(reject);
  });
}

/** Node's SHA-256 in the shape that the signer asks for. With a key it is an HMAC. */
class Sha256 implements Checksum {
  private hash: Hash | ReturnType<typeof createHmac>;

  constructor(private readonly key?: SourceData) {
    this.hash = this.start();
  }

  update(data: Uint8Array): void {
    this.hash.update(data);
  }

  async digest(): Promise<Uint8Array> {
    return this.hash.digest();
  }

  reset(): void {
    this.hash = this.start();
  }

  private start(): Sha256['hash'] {
    return this.key ? createHmac('sha256', this.key as string | Uint8Array) : createHash('sha256');
  }
}
