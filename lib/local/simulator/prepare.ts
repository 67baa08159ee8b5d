import { assertFindings, assertScript, checkBindingNames, type Finding } from '../../tooling/check/check.ts';
import {
  checkExport,
  keyspaceName,
  loadEntry,
  pickFunction,
  type ExportedFunction,
} from '../../tooling/load/entry.ts';
import { UserError } from '../../core/errors.ts';
import { digest } from '../../core/items/content.ts';
import { checkDeclaredBindings, checkDefinition } from '../../runtimes/module/check.ts';
import { checkBindingValues } from '../../engine/lifecycle/check-bindings.ts';
import { resolveSettings } from '../../core/spec/settings.ts';
import type {
  BindingSpec,
  Runtime,
  FunctionSpec,
  Keyspace,
  Settings,
  UrlBinding,
} from '../../core/spec/spec.ts';
import { definitionCode, moduleCode, scriptCode, type LocalCode } from './code.ts';
import type { BindingOption, FunctionOptions, UrlOption } from './options.ts';

export const SOURCE = 'source';

/** A function that has passed every check that needs no table. */
export interface Prepared {
  readonly spec: Omit<FunctionSpec, 'name' | 'source' | 'code'>;
  readonly runtime: Runtime;
  readonly exported?: ExportedFunction;
  /** Each call makes one that its receiver may discard. */
  readonly code: () => LocalCode;
  readonly secrets: ReadonlyMap<string, string>;
  /** Other names for tables: an export's keyspaces. */
  readonly tableNames: ReadonlyMap<string, string>;
  readonly warnings: readonly Finding[];
}

/**
 * Turns the simulator's options into a spec, with the checks that the construct applies. A new script for
 * an export keeps the `inherited` bindings and settings.
 */
export function prepare(options: FunctionOptions, inherited?: ExportedFunction): Prepared {
  const { script, entry: path, definition, environment } = options;
  if ([script, path, definition].filter((given) => given !== undefined).length !== 1)
    throw new UserError('Give exactly one of "script", "entry" and "definition".');
  const entry = path === undefined ? undefined : loadEntry(path);
  const exported = entry?.kind === 'export' ? pickFunction(entry, options.function) : inherited;
  const secrets = new Map<string, string>();
  const bindings = { ...(exported && exportedBindings(exported, secrets)) };
  for (const [name, given] of Object.entries(options.bindings ?? {}))
    bindings[name] = bindingSpec(name, given, bindings[name], secrets);
  checkBindingValues(bindings);

  const source = script ?? exported?.source ?? (entry?.kind === 'script' ? entry.source : undefined);
  const file = entry?.kind === 'export' ? `${path}#${exported!.name}` : (path ?? 'script.js');
  let warnings: Finding[] = [];
  if (source === undefined) checkBindingNames('module', Object.keys(bindings));
  else
    warnings =
      entry?.kind === 'export' && !options.bindings
        ? assertFindings(checkExport(path!, exported!))
        : assertScript(source, { file, bindings });
  if (definition) checkDeclaredBindings(checkDefinition(definition).declaration, bindings);

  const runtime = source === undefined ? 'module' : 'script';
  const settings = resolveSettings(runtime, { ...exported?.settings, ...givenSettings(options) });
  return {
    spec: { bindings, settings, environment: environment && digest(JSON.stringify(environment)) },
    runtime,
    exported,
    code: () =>
      source !== undefined
        ? scriptCode({ source, file })
        : definition
          ? definitionCode(definition)
          : moduleCode(path!, environment),
    secrets,
    tableNames: exported ? keyspaceNames(exported) : new Map(),
    warnings,
  };
}

function givenSettings(options: FunctionOptions): Partial<Settings> {
  const { feedBoundary, onDeployTimeout, timeout, retries, timerContextSize, maxResponseSize } = options;
  const settings = {
    feedBoundary,
    onDeployTimeoutMs: onDeployTimeout,
    timeoutMs: timeout,
    retries,
    timerContextBytes: timerContextSize,
    maxResponseBytes: maxResponseSize,
  };
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
}

/** DynamoDB takes 3 to 255 of these characters, and the simulator's user need not care. */
export function tableName(name: string): string {
  return name.replace(/[^\w.-]/gu, (character) => `-${character.codePointAt(0)}-`).padEnd(3, '_');
}

function bindingSpec(
  name: string,
  given: BindingOption,
  replaced: BindingSpec | undefined,
  secrets: Map<string, string>,
): BindingSpec {
  const has = (key: string): boolean => typeof given === 'object' && given !== null && key in given;
  if (has('constant')) return { kind: 'constant', value: (given as { constant: unknown }).constant };
  if (has('url'))
    return urlSpec(given as UrlOption, replaced?.kind === 'url' ? replaced : undefined, secrets);
  const { table, access = 'rw' } = has('table')
    ? (given as { table: unknown; access?: unknown })
    : { table: undefined };
  if (typeof table === 'string' && (access === 'r' || access === 'rw'))
    return { kind: 'table', table: tableName(table), access };
  throw new UserError(`The binding ${name} must be { table, access: 'r' or 'rw' }, { url } or { constant }.`);
}

/** Pointing an export's URL elsewhere keeps its credentials and cookies. */
function urlSpec(
  given: UrlOption,
  replaced: UrlBinding | undefined,
  secrets: Map<string, string>,
): UrlBinding {
  const scheme = (['bearer', 'basic', 'digest'] as const).find((each) => given[each] !== undefined);
  const auth = scheme
    ? { scheme, secret: keep(secrets, scheme === 'bearer' ? given.bearer! : JSON.stringify(given[scheme])) }
    : replaced?.auth;
  return { kind: 'url', url: given.url, auth, cookies: given.cookies ?? replaced?.cookies };
}

/** Named by its content, so that a revision which fails the gate cannot change the running one's secret. */
function keep(secrets: Map<string, string>, value: string): string {
  secrets.set(digest(value), value);
  return digest(value);
}

function exportedBindings(fn: ExportedFunction, secrets: Map<string, string>): Record<string, BindingSpec> {
  const entries = [
    ...Object.entries(fn.tables).map(([name, { keyspace, access }]) => [
      name,
      { kind: 'table', table: tableFor(fn, keyspace), access },
    ]),
    ...Object.entries(fn.constants).map(([name, value]) => [name, { kind: 'constant', value }]),
    ...Object.entries(fn.urls).map(([name, { url, cookies, auth }]) => {
      const value = auth?.secretValue;
      return [
        name,
        {
          kind: 'url',
          url,
          cookies,
          auth: value === undefined ? undefined : { scheme: auth!.scheme, secret: keep(secrets, value) },
        },
      ];
    }),
  ];
  return Object.fromEntries(entries) as Record<string, BindingSpec>;
}

function tableFor(fn: ExportedFunction, keyspace: Keyspace): string {
  return keyspaceName(keyspace) === keyspaceName(fn.keyspace) ? SOURCE : tableName(keyspaceName(keyspace));
}

function keyspaceNames(fn: ExportedFunction): Map<string, string> {
  const keyspaces = [fn.keyspace, ...Object.values(fn.tables).map(({ keyspace }) => keyspace)];
  const shortName = ({ bucket_name, collection_name }: Keyspace): string =>
    collection_name === '_default' ? bucket_name : collection_name;
  const isUnique = (keyspace: Keyspace): boolean =>
    keyspaces.every(
      (other) => shortName(other) !== shortName(keyspace) || keyspaceName(other) === keyspaceName(keyspace),
    );
  return new Map([
    ...keyspaces.filter(isUnique).map((keyspace) => [shortName(keyspace), tableFor(fn, keyspace)] as const),
    ...keyspaces.map((keyspace) => [keyspaceName(keyspace), tableFor(fn, keyspace)] as const),
  ]);
}
