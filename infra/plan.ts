import { Stack, Token } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { Construct } from 'constructs';
import { UserError } from '../lib/core/errors.ts';
import type { BindingSpecs, FunctionSpec } from '../lib/core/spec/spec.ts';
import { codeId, type WorkerCode } from '../lib/tooling/bundle/lambda.ts';
import { formatFinding } from '../lib/tooling/check/check.ts';
import { buildSpec, checkFunction } from '../lib/tooling/load/build-spec.ts';
import { readCode, type ConstructCode } from './code.ts';
import { EXPORTED, type ExportedProps } from './couchbase.ts';
import { fingerprint, namesSecret } from './fingerprint.ts';
import { joinNeighbours } from './neighbours.ts';
import { checkLambdaOptions, givenBindings, givenSettings, nameOf } from './options.ts';
import type { EventingFunctionProps } from './props.ts';
import { identityOf, refuseForeignTable, streamOf } from './tables.ts';

/** What the construct is to create, for props that have passed every check. */
export interface FunctionPlan {
  readonly spec: FunctionSpec;
  readonly code: WorkerCode;
  /** Identifies the code alone, whereas `spec.code` covers the environment too. */
  readonly codeId: string;
  /** The tables that handlers can read. */
  readonly reads: readonly ITable[];
  /** The tables that handlers can also write. */
  readonly writes: readonly ITable[];
  readonly warnings: readonly string[];
  /** Whether the source is one of the spec's stateful tables. */
  readonly hasStatefulSource: boolean;
}

export function planFunction(scope: Construct, props: ExportedProps): FunctionPlan {
  const name = nameOf(scope, props);
  const streamArn = streamOf(props.source);
  checkLambdaOptions(props);
  const bindings = givenBindings(props);
  const code = readCode(props);
  const checked = checkFunction({
    code: code.toCheck,
    bindings,
    settings: givenSettings(props),
    exported: props[EXPORTED],
    isPlaceholder: (url) => Token.isUnresolved(url),
  });
  refuseSecretValues(scope, bindings);

  const { reads, writes } = accessibleTables(props, code);
  for (const table of [props.source, ...reads]) refuseForeignTable(scope, table);
  const id = codeId(code.toBundle);
  joinNeighbours({ scope, name, source: props.source, writes });

  const identities = new Map([props.source, ...reads].map((table) => [table.tableName, identityOf(table)]));
  const identityOfName = (table: string): string => identities.get(table) ?? table;
  const spec = buildSpec(checked, {
    name,
    codeId: fingerprint(scope, id, props.environment),
    source: { table: props.source.tableName, streamArn, regrouped: isRegrouped(props) ? true : undefined },
    identityOf: identityOfName,
  });
  const hasStatefulSource = spec.traits.statefulTables.map(identityOfName).includes(identityOf(props.source));
  const warnings = [...code.warnings, ...checked.warnings.map(formatFinding)];
  return { spec, code: code.toBundle, codeId: id, reads, writes, warnings, hasStatefulSource };
}

function accessibleTables(
  { bindings = {}, source }: EventingFunctionProps,
  { sourceAccess }: ConstructCode,
): Pick<FunctionPlan, 'reads' | 'writes'> {
  const reads = new Set<ITable>();
  const writes = new Set<ITable>();
  for (const { spec, table } of Object.values(bindings)) {
    if (spec.kind !== 'table' || !table) continue;
    reads.add(table);
    if (spec.access === 'rw') writes.add(table);
  }
  if (sourceAccess !== 'none') reads.add(source);
  if (sourceAccess === 'rw') writes.add(source);
  return { reads: [...reads], writes: [...writes] };
}

/** Bindings are stored in the state table and shown by the CLI, so none may resolve to the value of a secret. */
function refuseSecretValues(scope: Construct, bindings: BindingSpecs): void {
  const resolved = Stack.of(scope).resolve(bindings) as Record<string, unknown>;
  const name = Object.keys(resolved).find((each) => namesSecret(resolved[each]));
  if (name === undefined) return;
  throw new UserError(
    `The binding ${name} holds the value of a secret, which would be stored in the clear. Give the secret to Binding.url(), or use "environment".`,
  );
}

/** The factor may be a token, whose value is not known yet. */
function isRegrouped({ parallelizationFactor = 1 }: EventingFunctionProps): boolean {
  return parallelizationFactor !== 1;
}
