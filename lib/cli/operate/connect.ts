import { paginateListStateMachines, SFNClient, ListTagsForResourceCommand } from '@aws-sdk/client-sfn';
import { Aws } from '../../io/aws/aws.ts';
import { Requests } from '../../io/aws/requests.ts';
import { systemClock } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import { UserError } from '../../core/errors.ts';
import { REGION } from '../../local/aws/protocol.ts';
import { CLOCK_TAG, findDev } from '../../local/dev/pid-file.ts';
import { STATE_MACHINE_PREFIX, TAGS } from '../../core/spec/deployment.ts';
import { StateTable } from '../../engine/state/state-table.ts';
import { explain } from './explain.ts';

export interface TargetOptions {
  readonly local?: boolean;
  readonly profile?: string;
  readonly region?: string;
  readonly json?: boolean;
}

/** A function and its resources. */
export interface DeployedFunction {
  readonly name: string;
  readonly stateMachine: string;
  readonly state: StateTable;
  readonly logGroup: string;
  readonly streamLambda: string;
  /** How far the clock of `tablewake dev` is ahead of this machine's, in milliseconds. */
  readonly clockAhead: number;
}

/** The engine retries for as long as a Lambda can wait. A person would rather hear what is wrong. */
const RETRIES = 3;

/** Does `work` on AWS or on the running `dev`, and puts what goes wrong there in one line. */
export async function withAccount(
  options: TargetOptions,
  work: (account: Account) => Promise<void>,
): Promise<void> {
  try {
    await work(await Account.open(options));
  } catch (error) {
    throw explain(error, options);
  }
}

export function withTarget(
  name: string,
  options: TargetOptions,
  work: (target: DeployedFunction, account: Account) => Promise<void>,
): Promise<void> {
  return withAccount(options, async (account) => work(await account.find(name), account));
}

/** Where functions are: one region of an AWS account, or a `dev`, which answers the same requests. */
export class Account {
  private constructor(
    /** For a client of any service. */
    readonly config: ClientConfig,
    readonly states: SFNClient,
    private readonly aws: Aws,
    /** As in "There are no functions in …". */
    readonly place: string,
  ) {}

  static async open(options: TargetOptions): Promise<Account> {
    const config = clientConfig(options);
    const states = new SFNClient(config);
    const region = await states.config.region();
    const aws = new Aws({ ...config, credentials: await states.config.credentials() });
    return new Account(config, states, aws, options.local ? 'the running "tablewake dev"' : region);
  }

  /** The ARN of each function's state machine, by the function's name. */
  async machines(): Promise<Map<string, string>> {
    const found: [string, string][] = [];
    for await (const page of paginateListStateMachines({ client: this.states, pageSize: 1000 }, {})) {
      for (const { name = '', stateMachineArn } of page.stateMachines ?? [])
        if (name.startsWith(STATE_MACHINE_PREFIX))
          found.push([name.slice(STATE_MACHINE_PREFIX.length), stateMachineArn!]);
    }
    return new Map(found.sort(([a], [b]) => a.localeCompare(b)));
  }

  async find(name: string): Promise<DeployedFunction> {
    const machines = await this.machines();
    const stateMachine = machines.get(name);
    const target = stateMachine === undefined ? undefined : await this.target(name, stateMachine);
    if (target) return target;
    const others = [...machines.keys()].filter((other) => other !== name);
    const remedy =
      others.length > 0 ? `It has ${others.join(', ')}.` : 'It has none: check --region and --profile.';
    throw new UserError(`There is no function named ${name} in ${this.place}. ${remedy}`);
  }

  /** Undefined for a state machine that only has a name like ours. */
  async target(name: string, stateMachine: string): Promise<DeployedFunction | undefined> {
    const { tags } = await this.states.send(new ListTagsForResourceCommand({ resourceArn: stateMachine }));
    const tag = (wanted: string): string | undefined => tags?.find(({ key }) => key === wanted)?.value;
    const [stateTable, logGroup, streamLambda] = [TAGS.stateTable, TAGS.logGroup, TAGS.streamLambda].map(tag);
    if (!stateTable || !logGroup || !streamLambda) return undefined;
    const host = { aws: this.aws, clock: systemClock, stateTable };
    const state = new StateTable(host, new Requests(host, { retries: RETRIES }));
    return { name, stateMachine, state, logGroup, streamLambda, clockAhead: Number(tag(CLOCK_TAG) ?? 0) };
  }
}

interface ClientConfig {
  readonly endpoint?: string;
  readonly region?: string;
  readonly profile?: string;
  readonly credentials?: { readonly accessKeyId: string; readonly secretAccessKey: string };
  readonly logger: Record<'debug' | 'info' | 'warn' | 'error', () => void>;
  readonly requestHandler: { connectionTimeout: number; requestTimeout: number; throwOnRequestTimeout: true };
}

function clientConfig({ local, profile, region }: TargetOptions): ClientConfig {
  const shared = {
    // Without a logger, the SDK writes its warnings to the console.
    logger: { debug: ignore, info: ignore, warn: ignore, error: ignore },
    requestHandler: { connectionTimeout: 10_000, requestTimeout: 60_000, throwOnRequestTimeout: true },
  } as const;
  if (local) {
    const credentials = { accessKeyId: 'local', secretAccessKey: 'local' };
    return { ...shared, endpoint: findDev(process.cwd()), region: REGION, credentials };
  }
  // The AWS CLI reads AWS_DEFAULT_REGION too, and the SDK does not.
  const { AWS_REGION, AWS_DEFAULT_REGION } = process.env;
  return { ...shared, profile, region: region || AWS_REGION || AWS_DEFAULT_REGION || undefined };
}
