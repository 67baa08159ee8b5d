import type { Requests } from '../../io/aws/requests.ts';
import { UserError } from '../../core/errors.ts';
import { digest } from '../../core/items/content.ts';
import { stringify } from '../../core/items/json.ts';
import type { FunctionSpec } from '../../core/spec/spec.ts';
import type { Revision } from '../state/control.ts';
import { describeTable, type Description } from '../../io/tables/describe.ts';

export function revisionId(spec: FunctionSpec): string {
  return digest(stringify(spec, { sortKeys: true }));
}

export interface Resolved {
  readonly revision: Revision;
  readonly sourceBytes: number;
}

/** Asks DynamoDB about the spec's tables, and refuses a source that cannot feed the function. */
export async function resolveRevision(
  requests: Requests,
  spec: FunctionSpec,
  now: number,
): Promise<Resolved> {
  const bound = Object.values(spec.bindings).flatMap((binding) =>
    binding.kind === 'table' ? [binding.table] : [],
  );
  const tables = await Promise.all(
    [...new Set([spec.source.table, ...bound])].map((name) => describe(requests, name)),
  );
  checkStream(spec, tables[0]!);
  const schemas = Object.fromEntries(tables.map(({ schema }) => [schema.name, schema]));
  return {
    revision: { id: revisionId(spec), spec, tables: schemas, describedAt: now },
    sourceBytes: tables[0]!.bytes,
  };
}

function describe(requests: Requests, name: string): Promise<Description> {
  return describeTable(requests, name).catch((error: Error) => {
    if ((error.cause as Error | undefined)?.name !== 'ResourceNotFoundException') throw error;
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
