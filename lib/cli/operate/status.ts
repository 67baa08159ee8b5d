import { SECOND } from '../../core/clock.ts';
import type { Status } from '../../engine/admin/status.ts';
import { readMapping, type MappingStatus } from '../../engine/admin/mapping.ts';
import { columns, counted, hanging, indented, moment, span } from '../format.ts';
import { print, printJson } from '../terminal.ts';
import { commandLine, placeOf, withAccount, withFunction, type OperateOptions } from './connect.ts';

/** What `status --json` prints. */
interface Overview extends Status {
  readonly name: string;
  readonly source?: string;
  readonly mapping?: MappingStatus;
  readonly hasFailures: boolean;
  readonly clockAheadMs?: number;
}

export function list(options: OperateOptions): Promise<void> {
  return withAccount(options, async (account) => {
    const found: (Status & { name: string })[] = [];
    for (const [name, stateMachineArn] of await account.stateMachines()) {
      const fn = await account.functionOf(name, stateMachineArn);
      if (fn) found.push({ name, ...(await fn.admin.status()) });
    }
    if (options.json) printJson(found);
    else if (found.length === 0) print(`There are no functions in ${placeOf(account, options)}.`);
    else print(...columns(found.map((each) => [each.name, each.state, remarks(each)])));
  });
}

export function status(name: string, options: OperateOptions): Promise<void> {
  return withFunction(name, options, async (fn, account) => {
    const [status, source, hasFailures, mapping] = await Promise.all([
      fn.admin.status(),
      fn.admin.sourceTable(),
      fn.admin.hasFailures(),
      readMapping(account, fn),
    ]);
    const clockAheadMs = options.local ? fn.clockAhead : undefined;
    const overview: Overview = { name, ...status, source, mapping, hasFailures, clockAheadMs };
    if (options.json) printJson(overview);
    else print(`${name} is ${status.state}.`, ...indented(columns(details(overview, options))));
  });
}

function remarks({ pausedByRollback, backfill, parked, replaying }: Status): string {
  const remarks: string[] = [];
  if (pausedByRollback !== undefined) remarks.push('by a rollback');
  if (backfill) remarks.push('backfilling');
  if (parked) remarks.push('has parked records');
  if (replaying) remarks.push('replaying');
  return remarks.join(', ');
}

function details(overview: Overview, options: OperateOptions): [label: string, text: string][] {
  const { name, source, revision, pausedAt, pausedByRollback, backfill, clockAheadMs = 0 } = overview;
  const rows: [string, string][] = [];
  if (source) rows.push(['Source', source]);
  if (revision) rows.push(['Revision', revision]);
  if (pausedAt) {
    const pausedMs = Math.max(0, Date.now() + clockAheadMs - pausedAt.getTime());
    rows.push(['Paused', `since ${moment(pausedAt)}, for ${span(pausedMs)}`]);
  }
  if (pausedByRollback) {
    const remedy = `Mend the cause, then run ${commandLine('resume', name, options)}.`;
    rows.push(['Rollback', hanging(`A stack rollback left it paused: ${pausedByRollback}\n${remedy}`)]);
  }
  if (backfill) {
    const { items, segments, segmentsDone } = backfill;
    rows.push(['Backfill', `${counted(items, 'item')} so far, ${segmentsDone} of ${segments} segments done`]);
  }
  if (overview.parked)
    rows.push(['Parked', "Changes were saved from the stream's 24-hour limit, and are handled first."]);
  if (overview.replaying) rows.push(['Replay', 'The failures are being handed to the function again.']);
  if (overview.hasFailures)
    rows.push(['Failures', `Some are kept. See ${commandLine('failures', name, options)}.`]);
  if (revision) rows.push(['Mapping', describeMapping(overview.mapping)]);
  if (clockAheadMs >= SECOND) rows.push(['Clock', `${span(clockAheadMs)} ahead of this machine's`]);
  return rows;
}

function describeMapping(mapping: MappingStatus | undefined): string {
  if (!mapping) return 'Missing, so no change reaches the function. Deploy its stack.';
  const { id, state = 'Unknown', lastResult } = mapping;
  const isDisabled = state === 'Disabled' || state === 'Disabling';
  if (!isDisabled) return lastResult?.startsWith('PROBLEM') ? `${state}; ${lastResult}` : state;
  return hanging(
    `${state}, so no change reaches the function, and the stream drops each after 24 hours.\nRun "aws lambda update-event-source-mapping --uuid ${id} --enabled".`,
  );
}
