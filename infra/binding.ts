import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { UserError } from '../lib/core/errors.ts';
import type { BindingSpec, UrlAuth } from '../lib/core/spec/spec.ts';

/** Something that handlers reach by name. The function's role allows what its bindings declare. */
export class Binding {
  static readOnly(table: ITable): Binding {
    return new Binding({ kind: 'table', table: boundTableName(table), access: 'r' }, table);
  }

  static readWrite(table: ITable): Binding {
    return new Binding({ kind: 'table', table: boundTableName(table), access: 'rw' }, table);
  }

  /** Requests reach only URLs under `url`. Credentials are read from Secrets Manager at run time. */
  static url(url: string, options: UrlOptions = {}): Binding {
    const { cookies } = options;
    const schemes = (['bearer', 'basic', 'digest'] as const).filter((each) => options[each] !== undefined);
    if (schemes.length > 1) throw new UserError(`A URL binding has ${schemes.join(' and ')}. Give only one.`);
    const [scheme] = schemes;
    const secret = scheme && options[scheme];
    const auth = scheme && { scheme, secret: boundSecretId(scheme, secret) };
    return new Binding({ kind: 'url', url, auth, cookies }, undefined, secret);
  }

  /** Any JSON value. It appears in the template, so it is no place for a secret. */
  static constant(value: unknown): Binding {
    return new Binding({ kind: 'constant', value });
  }

  /** The engine reads `spec`. The role is granted access to `table` or `secret`, which are what `spec` names. */
  private constructor(
    readonly spec: BindingSpec,
    readonly table?: ITable,
    readonly secret?: ISecret,
  ) {}
}

/** Give at most one of `bearer`, `basic` and `digest`. */
export interface UrlOptions {
  /** A secret that holds the token alone. */
  readonly bearer?: ISecret;
  /** A secret that holds JSON with `username` and `password`. */
  readonly basic?: ISecret;
  /** A secret that holds JSON with `username` and `password`. */
  readonly digest?: ISecret;
  /** Whether cookies that the server sets are sent back. @default false */
  readonly cookies?: boolean;
}

export function boundTableName(table: ITable): string {
  if (typeof table?.tableArn !== 'string')
    throw new UserError('A table binding needs a DynamoDB table. For a name, use Table.fromTableName().');
  return table.tableName;
}

export function boundSecretId(scheme: UrlAuth['scheme'], secret: ISecret | undefined): string {
  if (typeof secret?.secretArn !== 'string') {
    throw new UserError(
      `A URL binding's "${scheme}" must be a Secrets Manager secret, not its value. Use Secret.fromSecretNameV2().`,
    );
  }
  // Secrets Manager can misread an ARN that lacks its random suffix, but never a name.
  return secret.secretFullArn ?? secret.secretName;
}
