import { getOwn } from '../../core/items/item.ts';
import { stringify } from '../../core/items/json.ts';
import type { Failure } from '../../engine/admin/failures.ts';
import type { PendingTimer } from '../../engine/admin/timers.ts';
import { abridged, brief, counted, digits, errorLine, indented, moment, timerLines } from '../format.ts';
import type { NetChange } from './changes.ts';

/** What `run --json` prints. */
export interface Report {
  readonly documents: number;
  readonly timersFired: number;
  /** The virtual time at the end. */
  readonly now: Date;
  /** The table of each table binding. */
  readonly bindings: Readonly<Record<string, string>>;
  readonly changes: readonly NetChange[];
  readonly logs: readonly string[];
  readonly timers: readonly PendingTimer[];
  readonly failures: readonly Failure[];
}

/** Items that share a key. There is always at least one. */
type Group<T> = [T, ...T[]];

const SIGNS = { created: '+', updated: '~', deleted: '-', expired: '-' };
const IDS_PER_ERROR = 5;

/** Formats the report for a person to read, with at most `limit` entries in each list. */
export function describe(report: Report, limit: number): string[] {
  const { documents, timersFired, now, changes, logs, timers, failures } = report;
  const section = <T>(title: string, items: readonly T[], format: (shown: T[]) => string[]): string[] =>
    items.length > 0 ? [title, ...indented(abridged(items, limit, format)), ''] : [];
  const tables = groups(changes, ({ table }) => table);
  const errors = groups(failures, (failure) => failure.handler + errorLine(failure));
  const totals = [
    counted(changes.length, 'change'),
    counted(logs.length, 'log line'),
    `${counted(timersFired, 'timer')} fired`,
    `${digits(timers.length)} pending`,
    counted(failures.length, 'failure'),
  ];
  const cut = [...tables, errors, logs, timers].some(({ length }) => length > limit);
  return [
    ...tables.flatMap((own) => section(tableTitle(report, own), own, (shown) => shown.map(changeLine))),
    ...section('Logs', logs, (shown) => shown.map(brief)),
    ...section('Pending timers', timers, (shown) => timerLines(shown, now.getTime())),
    ...section('Failures', errors, (shown) => shown.flatMap(failureLines)),
    `${counted(documents, 'document')}: ${totals.join(', ')}.`,
    ...(cut ? ['To see more, add --limit N or --json.'] : []),
    ...(timers.length > 0 && timersFired === 0 ? ['To fire timers, move the clock with --advance.'] : []),
  ];
}

function groups<T>(items: readonly T[], keyOf: (item: T) => string): Group<T>[] {
  const found = new Map<string, Group<T>>();
  for (const item of items) {
    const key = keyOf(item);
    const group = found.get(key);
    if (group) group.push(item);
    else found.set(key, [item]);
  }
  return [...found.values()];
}

function tableTitle({ bindings }: Report, changes: Group<NetChange>): string {
  const { table } = changes[0];
  const aliases = Object.keys(bindings).filter((name) => bindings[name] === table && name !== table);
  const label = aliases.length > 0 ? `${table} (${aliases.join(', ')})` : table;
  const counts = groups(changes, ({ change }) => change).map(
    (alike) => `${digits(alike.length)} ${alike[0].change}`,
  );
  return `Table ${label}: ${counts.join(', ')}`;
}

function changeLine({ id, change, before, after, expiresAt, xattrs }: NetChange): string {
  const parts = [
    change === 'created' && brief(stringify(after)),
    change === 'updated' && brief(difference(before, after)),
    change === 'expired' && '(expired)',
    xattrs && `xattrs ${brief(stringify(xattrs))}`,
    expiresAt && `expires ${moment(expiresAt)}`,
  ];
  return [`${SIGNS[change]} ${brief(id)}`, ...parts].filter(Boolean).join('  ');
}

function difference(before: unknown, after: unknown): string {
  const text = (value: unknown): string =>
    value === undefined ? '(none)' : stringify(value, { sortKeys: true });
  if (!hasFields(before) || !hasFields(after)) return `${text(before)} → ${text(after)}`;
  const differences = Object.keys({ ...before, ...after }).flatMap((name) => {
    const oldText = text(getOwn(before, name));
    const newText = text(getOwn(after, name));
    return oldText === newText ? [] : `${name}: ${oldText} → ${newText}`;
  });
  return differences.join(', ');
}

function hasFields(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

function failureLines(alike: Group<Failure>): string[] {
  const [first] = alike;
  const ids = alike.map(({ id }) => id).sort();
  const listed = abridged(ids, IDS_PER_ERROR, (shown) => shown.map(brief));
  return [`${first.handler}: ${errorLine(first)}`, `  for ${listed.join(', ')}`];
}
