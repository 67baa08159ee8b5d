import { Token } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import { basename } from 'node:path';
import { readDeclaration } from '../lib/tooling/bundle/declaration.ts';
import { codeId, type WorkerCode } from '../lib/tooling/bundle/lambda.ts';
import { assertScript, checkBindingNames, formatFinding } from '../lib/tooling/check/check.ts';
import { loadEntry, type ExportedFunction } from '../lib/tooling/load/entry.ts';
import { UserError } from '../lib/core/errors.ts';
import { checkDeclaredBindings } from '../lib/runtimes/module/check.ts';
import { checkBindingValues } from '../lib/engine/lifecycle/check-bindings.ts';
import { resolveSettings } from '../lib/core/spec/settings.ts';
import type { BindingSpec, Settings } from '../lib/core/spec/spec.ts';
import type { Binding } from './binding.ts';
import { namesSecret } from './fingerprint.ts';
import type { EventingFunctionOptions, EventingFunctionProps } from './props.ts';

/** A function that has passed every check of its code, bindings and settings. */
export interface FunctionPlan {
  readonly code: WorkerCode;
  readonly codeId: string;
  readonly bindings: Readonly<Record<string, BindingSpec>>;
  readonly settings: Settings;
  /** The tables that handlers can read, and those that they can also write. */
  readonly reads: readonly ITable[];
  readonly writes: readonly ITable[];
  readonly warnings: readonly string[];
}

export function planFunction(props: EventingFunctionProps, exported?: ExportedFunction): FunctionPlan {
  const given = Object.values(props.bindings ?? {});
  const bindings = bindingSpecs(props.bindings ?? {});
  const { code, warnings, source } = checkCode(props, bindings, exported);
  const runtime = 'script' in code ? 'script' : 'module';
  const writable = given.filter(({ spec }) => spec.kind === 'table' && spec.access === 'rw');
  const tables = (of: Binding[], withSource: boolean): ITable[] => [
    ...new Set([...of.flatMap(({ table }) => table ?? []), ...(withSource ? [props.source] : [])]),
  ];
  return {
    code,
    codeId: codeId(code),
    bindings,
    settings: resolveSettings(runtime, { ...exported?.settings, ...givenSettings(props) }),
    reads: tables(given, source !== undefined),
    writes: tables(writable, source === 'rw'),
    warnings,
  };
}

/** `source` is the access that a module's context has to it. A script has none but by a binding. */
function checkCode(
  { entry: path, environment }: EventingFunctionProps,
  bindings: Record<string, BindingSpec>,
  exported: ExportedFunction | undefined,
): { code: WorkerCode; warnings: string[]; source?: 'r' | 'rw' } {
  if (typeof path !== 'string')
    throw new UserError('"entry" is missing. Give the path of a script or module.');
  const entry = exported ? ({ kind: 'script', source: exported.source } as const) : loadEntry(path);
  if (entry.kind === 'export')
    throw new UserError(`${path} is a Couchbase export. Use EventingFunction.fromCouchbaseExport().`);
  if (entry.kind === 'script') {
    const suffix = exported ? `#${exported.name}` : '';
    const warnings = assertScript(entry.source, { file: path + suffix, bindings }).map(formatFinding);
    // Neither the folder nor the line endings of a checkout may make a new revision.
    const script = { source: entry.source.replaceAll('\r\n', '\n'), file: basename(path) + suffix };
    return { code: { script }, warnings };
  }
  checkBindingNames('module', Object.keys(bindings));
  const code = { module: path };
  const { declaration, crash } = readDeclaration(path, environment);
  if (!declaration) {
    const warning = `Importing ${path} failed at synth, so its bindings are unchecked, and its source is read-only unless it is bound read-write. If it fails in Lambda too, so will the deploy. ${crash}`;
    return { code, warnings: [warning], source: 'r' };
  }
  checkDeclaredBindings(declaration, bindings);
  return { code, warnings: [], source: declaration.source.kind === 'writableTable' ? 'rw' : 'r' };
}

function bindingSpecs(bindings: Readonly<Record<string, Binding>>): Record<string, BindingSpec> {
  const specs = Object.entries(bindings).map(([name, binding]) => {
    if (!binding?.spec) {
      throw new UserError(
        `The binding ${name} must come from Binding.readOnly(), .readWrite(), .url() or .constant().`,
      );
    }
    return [name, binding.spec] as const;
  });
  // A URL that is known only at deploy time is checked then.
  const known = specs.filter(([, spec]) => spec.kind !== 'url' || !Token.isUnresolved(spec.url));
  checkBindingValues(Object.fromEntries(known));
  return Object.fromEntries(specs);
}

/** `resolved` is the bindings as the template has them. They are stored in the state table, and shown by the CLI. */
export function refuseSecrets(resolved: Record<string, unknown>): void {
  const name = Object.keys(resolved).find((each) => namesSecret(resolved[each]));
  if (name === undefined) return;
  throw new UserError(
    `The binding ${name} holds the value of a secret, which would be stored in the clear. Give the secret to Binding.url(), or use "environment".`,
  );
}

function givenSettings(props: EventingFunctionOptions): Partial<Settings> {
  for (const name of ['onDeployTimeout', 'timeout'] as const) {
    if (props[name] !== undefined && typeof props[name].toMilliseconds !== 'function')
      throw new UserError(`"${name}" must be a Duration, such as Duration.seconds(60).`);
  }
  const settings = {
    feedBoundary: props.feedBoundary,
    onDeployTimeoutMs: props.onDeployTimeout?.toMilliseconds(),
    timeoutMs: props.timeout?.toMilliseconds(),
    retries: props.retries,
    timerContextBytes: props.timerContextSize?.toBytes(),
    maxResponseBytes: props.maxResponseSize?.toBytes(),
  };
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
}
