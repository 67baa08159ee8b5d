// Converts the public options of `simulate()` to the shapes that are used inside.
import { UserError } from '../../core/errors.ts';
import type { GivenSettings } from '../../core/spec/settings.ts';
import type { BindingSpec, BindingSpecs, UrlAuth } from '../../core/spec/spec.ts';
import { assertFindings } from '../../tooling/check/check.ts';
import { checkExport } from '../../tooling/load/check-export.ts';
import { loadEntry, pickFunction } from '../../tooling/load/entry.ts';
import type { ExportedFunction } from '../../tooling/load/export.ts';
import type { BindingOption, FunctionOptions, UrlOption } from './options.ts';
import { prepare, type LocalInput, type Prepared } from './prepare.ts';
import { LocalSecrets } from './secrets.ts';
import { tableName } from './table-names.ts';

/** `inherited` is the export whose script `options.script` replaces, if there is one. */
export function prepareFromOptions(options: FunctionOptions, inherited?: ExportedFunction): Prepared {
  const entry = givenEntry(options);
  // An export that keeps all its own bindings is also checked for wildcard keyspaces.
  const exportWarnings =
    entry.kind === 'export' && !options.bindings
      ? assertFindings(checkExport(entry.file, pickFunction(entry, options.function)))
      : undefined;

  const secrets = new LocalSecrets();
  const prepared = prepare({
    entry,
    function: options.function,
    inherited,
    bindings: givenBindings(options, secrets),
    secrets,
    settings: givenSettings(options),
    environment: options.environment,
  });
  return { ...prepared, warnings: exportWarnings ?? prepared.warnings };
}

function givenEntry({ script, entry, definition }: FunctionOptions): LocalInput['entry'] {
  const given = [script, entry, definition].filter((code) => code !== undefined);
  if (given.length === 1) {
    if (script !== undefined) return { kind: 'script', file: 'script.js', source: script };
    if (entry !== undefined) return loadEntry(entry);
    if (definition !== undefined) return { kind: 'definition', definition };
  }
  throw new UserError('Give exactly one of "script", "entry" and "definition".');
}

function givenSettings(options: FunctionOptions): GivenSettings {
  return {
    feedBoundary: options.feedBoundary,
    onDeployTimeoutMs: options.onDeployTimeout,
    timeoutMs: options.timeout,
    retries: options.retries,
    timerContextBytes: options.timerContextSize,
    maxResponseBytes: options.maxResponseSize,
  };
}

function givenBindings({ bindings }: FunctionOptions, secrets: LocalSecrets): BindingSpecs {
  const specs = Object.entries(bindings ?? {}).map(([name, option]) => {
    const spec = bindingSpec(option, secrets);
    if (spec) return [name, spec] as const;
    throw new UserError(
      `The binding ${name} must be { table, access: 'r' or 'rw' }, { url } or { constant }.`,
    );
  });
  return Object.fromEntries(specs);
}

/** A test in plain JavaScript can pass anything. What is no binding gives undefined. */
function bindingSpec(option: BindingOption, secrets: LocalSecrets): BindingSpec | undefined {
  if (typeof option !== 'object' || option === null) return undefined;
  if ('constant' in option) return { kind: 'constant', value: option.constant };
  if ('url' in option)
    return { kind: 'url', url: option.url, auth: urlAuth(option, secrets), cookies: option.cookies };
  const { table, access = 'rw' } = option;
  if (typeof table !== 'string' || (access !== 'r' && access !== 'rw')) return undefined;
  return { kind: 'table', table: tableName(table), access };
}

function urlAuth({ bearer, basic, digest }: UrlOption, secrets: LocalSecrets): UrlAuth | undefined {
  if (bearer !== undefined) return { scheme: 'bearer', secret: secrets.add(bearer) };
  if (basic !== undefined) return { scheme: 'basic', secret: secrets.add(JSON.stringify(basic)) };
  if (digest !== undefined) return { scheme: 'digest', secret: secrets.add(JSON.stringify(digest)) };
  return undefined;
}
