export const REGION = 'us-east-1';
export const ACCOUNT = '000000000000';

export function arn(service: string, resource: string): string {
  return `arn:aws:${service}:${service === 'iam' ? '' : REGION}:${ACCOUNT}:${resource}`;
}

/** A request that one of the stand-ins received. */
export interface AwsCall {
  /** As IAM has them: `dynamodb` and `PutItem`. */
  readonly service: string;
  readonly action: string;
  readonly input: Record<string, unknown>;
  /** Absent for a request from outside. */
  readonly caller?: Caller;
}

/** A running Lambda process. */
export interface Caller {
  /** The ARN under which its function was registered. */
  readonly lambda: string;
  /** How many of the function's own writes led to the batch that it is handling. */
  readonly generation: number;
  kill(cause?: Error): void;
}

/** The actions of one service, each taking its request's JSON. */
export type Service = (action: string, input: never, caller?: Caller) => unknown;

/** An error for the client, under the name that AWS gives it. */
export class AwsError extends Error {
  constructor(
    override readonly name: string,
    message: string,
    readonly status = 400,
  ) {
    super(message);
  }
}

export function unsupported(what: string): AwsError {
  return new AwsError('ValidationException', `tablewake's local mode does not support ${what}.`);
}
