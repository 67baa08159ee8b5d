import { awsErrorCode } from '../../io/aws/error-codes.ts';
import type { Requests } from '../../io/aws/requests.ts';
import { UserError } from '../../core/errors.ts';
import { digest } from '../../core/items/content.ts';
import { stringify } from '../../core/items/json.ts';
import { isStateful, type FunctionSpec } from '../../core/spec/spec.ts';
import type { Revision } from '../state/control.ts';
import { describeTable, type Description } from '../../io/tables/describe.ts';

export interface ResolvedRevision {
  readonly revision: Revision;
  readonly sourceBytes: number;
}

/** Makes a revision of a spec by asking DynamoDB about its tables. It refuses tables that cannot serve it. */
export async function resolveRevision(
  requests: Requests,
  spec: FunctionSpec,
  now: number,
): Promise<ResolvedRevision> {
  const [source, ...others] = await Promise.all([
    describe(requests, spec.source.table),
    ...otherTables(spec).map((name) => describe(requests, name)),
  ]);
  checkStream(spec, source);
  for (const table of [source, ...others]) checkTransactions(spec, table);
  const tables = Object.fromEntries([source, ...others].map(({ schema }) => [schema.name, schema]));
  return { revision: { id: revisionId(spec), spec, tables, describedAt: now }, sourceBytes: source.bytes };
}

export function revisionId(spec: FunctionSpec): string {
  return digest(stringify(spec, { sortKeys: true }));
}

/** The name of each bound table but the source. */
function otherTables({ bindings, source }: FunctionSpec): string[] {
  const bound = Object.values(bindings).filter((binding) => binding.kind === 'table');
  const names = new Set(bound.map(({ table }) => table));
  names.delete(source.table);
  return [...names];
}

function describe(requests: Requests, name: string): Promise<Description> {
  return describeTable(requests, name).catch((error: unknown) => {
    if (awsErrorCode(error) !== 'ResourceNotFoundException') throw error;
    throw new UserError(
      `Table ${name} does not exist in this account and region. Create it, or correct the name.`,
    );
  });
}

function checkStream({ source }: FunctionSpec, { stream }: Description): void {
  const remedy = 'Enable a stream with the view type NEW_AND_OLD_IMAGES.';
  if (!stream) throw new UserError(`Table ${source.table} has no stream. ${remedy}`);
  if (stream.view !== 'NEW_AND_OLD_IMAGES')
    throw new UserError(`The stream of table ${source.table} is ${stream.view}. ${remedy}`);
  if (stream.arn !== source.streamArn) {
    throw new UserError(
      `Table ${source.table} now has the stream ${stream.arn}, not ${source.streamArn}. Undeploy the function, then deploy its stack with the new ARN.`,
    );
  }
}

/** Any write of a stateful call may join its transaction, so every table that the function writes must have them. */
function checkTransactions(spec: FunctionSpec, { schema, hasTransactions }: Description): void {
  if (hasTransactions || !isStateful(spec)) return;
  const isBoundForWriting = Object.values(spec.bindings).some(
    (binding) => binding.kind === 'table' && binding.table === schema.name && binding.access === 'rw',
  );
  if (!isBoundForWriting && !spec.traits.statefulTables.includes(schema.name)) return;
  throw new UserError(
    `Table ${schema.name} is a strongly consistent global table, which has no transactions. This function needs them, because it uses a counter or writes items that it has read. Write that table from a function that makes only plain writes.`,
  );
}
