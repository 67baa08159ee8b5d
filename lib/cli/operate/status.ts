import { LambdaClient, ListEventSourceMappingsCommand } from '@aws-sdk/client-lambda';
import { FAILURES } from '../../engine/calls/failures.ts';
import { SECOND } from '../../core/clock.ts';
import { ALIAS } from '../../core/spec/deployment.ts';
import { readControl } from '../../engine/state/control.ts';
import { readStatus, type Status } from '../../engine/admin/inspect.ts';
import { columns, counted, hanging, indented, moment, span } from '../format.ts';
import { print, printJson } from '../terminal.ts';
import {
  withAccount,
  withTarget,
  type Account,
  type DeployedFunction,
  type TargetOptions,
} from './account.ts';

interface Overview extends Status {
  readonly name: string;
  readonly source?: string;
  /** Absent until the stack has made one. */
  readonly mapping?: { readonly id?: string; readonly state?: string; readonly lastResult?: string };
  readonly hasFailures: boolean;
  readonly clockAheadMs?: number;
}

export function list(options: TargetOptions): Promise<void> {
  return withAccount(options, async (account) => {
    const found: (Status & { name: string })[] = [];
    for (const [name, stateMachine] of await account.machines()) {
      const target = await account.target(name, stateMachine);
      if (target) found.push({ name, ...(await readStatus(target.state)) });
    }
    if (options.json) printJson(found);
    else if (found.length === 0) print(`There are no functions in ${account.place}.`);
    else print(...columns(found.map((each) => [each.name, each.state, remarks(each)])));
  });
}

export function status(name: string, options: TargetOptions): Promise<void> {
  return withTarget(name, options, async (target, account) => {
    const [status, { revision }, failures, mapping] = await Promise.all([
      readStatus(target.state),
      readControl(target.state),
      target.state.first(FAILURES, 1),
      readMapping(account, target),
    ]);
    const overview: Overview = {
      name,
      ...status,
      source: revision?.spec.source.table,
      mapping,
      hasFailures: failures.length > 0,
      clockAheadMs: options.local ? target.clockAhead : undefined,
    };
    if (options.json) printJson(overview);
    else print(`${name} is ${status.state}.`, ...indented(columns(details(overview, options))));
  });
}

async function readMapping(
  { config }: Account,
  { streamLambda }: DeployedFunction,
): Promise<Overview['mapping']> {
  const command = new ListEventSourceMappingsCommand({ FunctionName: `${streamLambda}:${ALIAS}` });
  try {
    const [found] = (await new LambdaClient(config).send(command)).EventSourceMappings ?? [];
    return found && { id: found.UUID, state: found.State, lastResult: found.LastProcessingResult };
  } catch (error) {
    if ((error as Error).name === 'ResourceNotFoundException') return undefined;
    throw error;
  }
}

function remarks({ pausedByRollback, backfill, parked, replaying }: Status): string {
  const all = [
    pausedByRollback !== undefined && 'by a rollback',
    backfill && 'backfilling',
    parked && 'has parked records',
    replaying && 'replaying',
  ];
  return all.filter(Boolean).join(', ');
}

function details(overview: Overview, { local }: TargetOptions): [string, string][] {
  const { name, source, revision, pausedAt, pausedByRollback, backfill, clockAheadMs = 0 } = overview;
  const command = (verb: string): string => `"tablewake ${verb} ${name}${local ? ' --local' : ''}"`;
  const rows = {
    Source: source,
    Revision: revision,
    Paused:
      pausedAt &&
      `since ${moment(pausedAt)}, for ${span(Math.max(0, Date.now() + clockAheadMs - pausedAt.getTime()))}`,
    Rollback:
      pausedByRollback &&
      hanging(
        `A stack rollback left it paused: ${pausedByRollback}\nMend the cause, then run ${command('resume')}.`,
      ),
    Backfill:
      backfill &&
      `${counted(backfill.items, 'item')} so far, ${backfill.segmentsDone} of ${backfill.segments} segments done`,
    Parked: overview.parked && "Changes were saved from the stream's 24-hour limit, and are handled first.",
    Replay: overview.replaying && 'The failures are being handed to the function again.',
    Failures: overview.hasFailures && `Some are kept. See ${command('failures')}.`,
    Mapping: revision && describeMapping(overview),
    Clock: clockAheadMs >= SECOND && `${span(clockAheadMs)} ahead of this machine's`,
  };
  return Object.entries(rows).filter((row): row is [string, string] => Boolean(row[1]));
}

function describeMapping({ mapping }: Overview): string {
  if (!mapping) return 'Missing, so no change reaches the function. Deploy its stack.';
  const { id, state = 'Unknown', lastResult } = mapping;
  if (!state.startsWith('Disabl'))
    return lastResult?.startsWith('PROBLEM') ? `${state}; ${lastResult}` : state;
  return hanging(
    `${state}, so no change reaches the function, and the stream drops each after 24 hours.\nRun "aws lambda update-event-source-mapping --uuid ${id} --enabled".`,
  );
}
