import { SECOND } from '../../core/clock.ts';
import { UserError } from '../../core/errors.ts';
import type { TableSchema } from '../../core/items/item.ts';
import { LocalAws } from '../aws/local-aws.ts';
import { checkOverrides, type Overrides } from './bindings.ts';
import { letRealTimeCatchUp } from './clock.ts';
import { RefusingServer } from './refusing-server.ts';
import { DevFunction, type Listener } from './dev-function.ts';
import type { DevPlan } from './plan.ts';
import { serveOperators } from './services.ts';
import { DevTables } from './tables.ts';

const DEFAULT_PORT = 8642;
const ANY_FREE_PORT = 0;

export interface DevSettings {
  readonly port?: number;
  readonly keys: ReadonlyMap<string, string>;
  readonly overrides: Overrides;
  readonly listener: Listener & { created(table: TableSchema): void };
}

/** The server behind `tablewake dev`: a local AWS with a plan's tables and functions on it. */
export class Dev implements AsyncDisposable {
  readonly functions: DevFunction[] = [];
  private readonly cleanups: (() => void)[] = [];

  private constructor(
    readonly aws: LocalAws,
    private readonly refusingServer: RefusingServer,
    private readonly settings: DevSettings,
  ) {}

  static async start(settings: DevSettings): Promise<Dev> {
    const aws = await listen(settings.port);
    const refusingServer = await RefusingServer.start();
    return new Dev(aws, refusingServer, settings);
  }

  /** A function that fails to deploy does not stop the others, and waits for its next save. */
  async deploy(plan: DevPlan, signal: AbortSignal): Promise<void> {
    const { aws, refusingServer, functions } = this;
    const { keys, overrides, listener } = this.settings;
    const tables = new DevTables(aws.dynamodb, plan, keys, (table) => listener.created(table));
    for (const { schema } of plan.tables) await tables.ensure(schema.name);
    for (const planned of plan.functions) {
      await tables.ensure(planned.source);
      functions.push(await DevFunction.create(planned, { aws, tables, overrides, refusingServer, listener }));
    }
    if (signal.aborted) return;
    serveOperators(aws, functions);
    this.cleanups.push(letRealTimeCatchUp(aws), this.reportLoops());

    const interrupted = new Promise((resolve) => signal.addEventListener('abort', resolve));
    await Promise.race([interrupted, Promise.all(functions.map((fn) => fn.redeploy()))]);
    if (signal.aborted) return;

    // An option can be called unused only once the file of every function has been read.
    const inferred = functions.flatMap((fn) => fn.inferredBindings ?? []);
    if (inferred.length < functions.length) return;
    checkOverrides(inferred, overrides);
    tables.checkKeysWereUsed();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const cleanup of this.cleanups) cleanup();
    this.refusingServer[Symbol.dispose]();
    await Promise.all([...this.functions.map((fn) => fn.close()), this.aws.close()]);
  }

  /** A mapping halts on an endless write loop. A test learns of that from `settle()`, but `dev` has to poll. */
  private reportLoops(): () => void {
    const reported = new Set<Error>();
    const interval = setInterval(() => {
      for (const { name, local } of this.functions) {
        const loop = local.mapping?.loop;
        if (!loop || reported.has(loop)) continue;
        reported.add(loop);
        this.settings.listener.warned(
          name,
          `${loop.message} No more changes reach it until "dev" is restarted.`,
        );
      }
    }, SECOND);
    return () => clearInterval(interval);
  }
}

/** Falls back to any free port, unless the user asked for a particular one. */
async function listen(port: number | undefined): Promise<LocalAws> {
  try {
    return await LocalAws.start({ port: port ?? DEFAULT_PORT, recurrence: 'always' });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== 'EADDRINUSE' && code !== 'EACCES') throw error;
    if (port === undefined) return listen(ANY_FREE_PORT);
    throw new UserError(
      `Port ${port} is ${code === 'EACCES' ? 'not allowed' : 'in use'}. Choose another with --port.`,
    );
  }
}
