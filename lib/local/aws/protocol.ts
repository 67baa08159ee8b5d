export const REGION = 'us-east-1';
export const ACCOUNT = '000000000000';

export function arn(service: string, resource: string): string {
  const region = service === 'iam' ? '' : REGION;
  return `arn:aws:${service}:${region}:${ACCOUNT}:${resource}`;
}

/** The body of a request or of a response. */
export type Json = Record<string, unknown>;

/** A request that one of the stand-ins received. */
export interface AwsCall {
  /** The service and the action are spelt as in IAM, such as `dynamodb` and `PutItem`. */
  readonly service: string;
  readonly action: string;
  readonly input: Json;
  /** The Lambda that sent the request. A request from any other program has none. */
  readonly caller?: Caller;
}

/** A running Lambda process. */
export interface Caller {
  /** The ARN under which its function was registered. */
  readonly lambda: string;
  /** The highest `StreamEntry.generation` in the batch that it is handling, or 0 if it handles no batch. */
  readonly generation: number;
  kill(cause?: Error): void;
}

/** Answers the requests to one service. `input` is the request's JSON, which each service types for itself. */
export type Service = (action: string, input: never, caller?: Caller) => unknown;

/** An error for the client, under the name that AWS gives it. */
export class AwsError extends Error {
  constructor(
    override readonly name: string,
    message: string,
    readonly status = 400,
    /** Further members of the response's body, such as `CancellationReasons`. */
    readonly details: Json = {},
  ) {
    super(message);
  }
}

/** The error for a member of a request that is missing, or outside its range. */
export function violation(member: string, constraint: string): AwsError {
  return new AwsError(
    'ValidationException',
    `1 validation error detected: Value at '${member}' failed to satisfy constraint: Member must ${constraint}`,
  );
}

export function unsupported(what: string): AwsError {
  return new AwsError('ValidationException', `tablewake's local mode does not support ${what}.`);
}
