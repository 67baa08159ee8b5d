import { once } from 'node:events';
import { keyAttributes, type KeySchema, type TableSchema } from '../core/items/item.ts';
import { ON_DEPLOY_FAILED, type LogEntry } from '../core/telemetry.ts';
import { appPlan } from '../local/dev/app-plan.ts';
import { Dev, type DevSettings } from '../local/dev/dev.ts';
import { filePlan } from '../local/dev/file-plan.ts';
import type { DevPlan } from '../local/dev/plan.ts';
import { synthesise } from '../local/dev/synth.ts';
import type { Pairs } from './arguments.ts';
import { hanging } from './format.ts';
import { onInterrupt } from './interruption.ts';
import { entryText } from './log-entry.ts';
import { overridesFrom, type BindingOptions } from './overrides.ts';
import { writePidFile } from './pid-file.ts';
import { withProgress } from './progress.ts';
import { print } from './terminal.ts';

export interface DevOptions extends BindingOptions {
  readonly port?: number;
  readonly keys?: Pairs;
}

export async function dev(file: string | undefined, options: DevOptions): Promise<void> {
  const stop = new AbortController();
  const { signal } = stop;
  using _interruption = onInterrupt(() => stop.abort());
  const { port, keys = new Map() } = options;
  const overrides = overridesFrom(options);
  const plan = file === undefined ? await planApp(options, signal) : filePlan(file, options.function);
  if (!plan) return;

  await using server = await Dev.start({ port, keys, overrides, listener });
  using _pidFile = writePidFile(server.aws.endpoint, process.cwd());
  await server.deploy(plan, signal);
  if (signal.aborted) return;
  print(
    `DynamoDB is at ${server.aws.endpoint} for any region and credentials.`,
    'Save a file to redeploy it. Press Ctrl-C to stop, which discards the tables.',
  );
  await once(signal, 'abort');
}

/** Gives undefined if the user interrupts it. */
async function planApp(options: DevOptions, signal: AbortSignal): Promise<DevPlan | undefined> {
  try {
    const stacks = await withProgress(
      () => 'Running the CDK app',
      () => synthesise(signal),
    );
    return appPlan(stacks, options.function);
  } catch (error) {
    if (signal.aborted) return undefined;
    throw error;
  }
}

const listener: DevSettings['listener'] = {
  created: (table) => print(describeTable(table)),
  warned: (name, warning) => say(name, hanging(warning)),
  applied: (name, { ok, message, ms }) =>
    say(name, hanging(ok ? `${message} (${ms} ms)` : `Not deployed: ${message}`)),
  logged(name, entry) {
    if (!repeatsOutcome(entry)) say(name, entryText(entry));
  },
};

/**
 * Whether a log entry only repeats how a save ended, which `applied` prints. A save's entries are told apart by their
 * execution, because only an execution that a command started is named after its operation.
 */
function repeatsOutcome({ execution, source, message }: LogEntry): boolean {
  if (source === 'tablewake' && message === ON_DEPLOY_FAILED) return true;
  if (!execution) return false;
  return !/:(deploy|pause|resume|undeploy)-[^:]*$/.test(execution);
}

function say(name: string, text: string): void {
  const time = new Date().toTimeString().slice(0, 'hh:mm:ss'.length);
  print(`${time}  ${name}  ${text}`);
}

function describeTable(table: TableSchema): string {
  const keys = (of: KeySchema): string =>
    keyAttributes(of)
      .map(({ name, type }) => `${name} (${type})`)
      .join(' and ');
  const parts = [
    `key ${keys(table)}`,
    ...table.indexes.map((index) => `index ${index.name} on ${keys(index)}`),
    ...(table.ttlAttribute === undefined ? [] : [`TTL ${table.ttlAttribute}`]),
  ];
  return `Table ${table.name}: ${parts.join('; ')}`;
}
