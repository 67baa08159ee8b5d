import { systemClock } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import { UserError } from '../../core/errors.ts';
import { Account, type ClientConfig, type DeployedFunction } from '../../engine/admin/account.ts';
import { findDev } from '../pid-file.ts';
import { explain } from './explain.ts';

/** The options that all operating commands share. */
export interface OperateOptions {
  readonly local?: boolean;
  readonly profile?: string;
  readonly region?: string;
  readonly json?: boolean;
}

/** `dev` answers for any region and any credentials. */
const DEV_IDENTITY = { region: 'us-east-1', credentials: { accessKeyId: 'local', secretAccessKey: 'local' } };

/** Does `work` on AWS or on the running `dev`, and puts what goes wrong there in one line. */
export async function withAccount(
  options: OperateOptions,
  work: (account: Account) => Promise<void>,
): Promise<void> {
  try {
    await work(await Account.open(clientConfig(options), systemClock));
  } catch (error) {
    throw explain(error, options);
  }
}

/** As `withAccount`, for the function of that name. */
export function withFunction(
  name: string,
  options: OperateOptions,
  work: (fn: DeployedFunction, account: Account) => Promise<void>,
): Promise<void> {
  return withAccount(options, async (account) => work(await find(account, name, options), account));
}

/** As in "There are no functions in …". */
export function placeOf(account: Account, { local }: OperateOptions): string {
  return local ? 'the running "tablewake dev"' : account.region;
}

/** Another command for the same function, in quotes, to suggest to the user. */
export function commandLine(verb: string, name: string, { local }: OperateOptions): string {
  return `"tablewake ${verb} ${name}${local ? ' --local' : ''}"`;
}

async function find(account: Account, name: string, options: OperateOptions): Promise<DeployedFunction> {
  const stateMachines = await account.stateMachines();
  const arn = stateMachines.get(name);
  const fn = arn === undefined ? undefined : await account.functionOf(name, arn);
  if (fn) return fn;
  const others = [...stateMachines.keys()].filter((other) => other !== name);
  const remedy =
    others.length > 0 ? `It has ${others.join(', ')}.` : 'It has none: check --region and --profile.';
  throw new UserError(`There is no function named ${name} in ${placeOf(account, options)}. ${remedy}`);
}

function clientConfig({ local, profile, region }: OperateOptions): ClientConfig {
  const shared = {
    // Without a logger, the SDK writes its warnings to the console.
    logger: { debug: ignore, info: ignore, warn: ignore, error: ignore },
    requestHandler: { connectionTimeout: 10_000, requestTimeout: 60_000, throwOnRequestTimeout: true },
  } as const;
  if (local) return { ...shared, ...DEV_IDENTITY, endpoint: findDev(process.cwd()) };
  // The AWS CLI reads AWS_DEFAULT_REGION too, and the SDK does not.
  const { AWS_REGION, AWS_DEFAULT_REGION } = process.env;
  return { ...shared, profile, region: region || AWS_REGION || AWS_DEFAULT_REGION || undefined };
}
