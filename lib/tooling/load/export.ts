import { SECOND } from '../../core/clock.ts';
import { UserError } from '../../core/errors.ts';
import { MAX_RESPONSE_BYTES } from '../../core/spec/settings.ts';
import type { Keyspace, Settings } from '../../core/spec/spec.ts';
import { tokenTexts } from '../check/parse.ts';
import { JsonValues } from '../data/json-values.ts';
import { functionSchema, type RawFunction } from './export-schema.ts';
import { readUrlBinding, type ExportedUrl } from './export-url.ts';
import { evaluateLiteral } from './literal.ts';

/** A function as Couchbase exported it. `exportBindings` turns its tables, URLs and constants into bindings. */
export interface ExportedFunction {
  readonly name: string;
  /** The code with its headers and footers. Line numbers are those of `appcode`. */
  readonly source: string;
  /** The keyspace that the function listens to. */
  readonly keyspace: Keyspace;
  readonly tables: Record<string, { readonly keyspace: Keyspace; readonly access: 'r' | 'rw' }>;
  readonly urls: Record<string, ExportedUrl>;
  readonly constants: Record<string, unknown>;
  readonly settings: Partial<Settings>;
}

/** What `source` starts with when the headers ask for strict mode, as Couchbase's default ones do. */
export const STRICT = "'use strict';";

const MB = 1024 * 1024;

/** Reads a Couchbase export: one function, or an array of them. */
export function readExport(file: string, text: string): ExportedFunction[] {
  const json = new JsonValues(file);
  const values = [...json.write(text), ...json.end()];
  if (values.length === 0)
    throw new UserError(`${file} has no function in it. Export the function from Couchbase again.`);
  return values.map(({ value, line }, index) => {
    const { appname } = Object(value) as { appname?: unknown };
    const label = typeof appname === 'string' ? JSON.stringify(appname) : index + 1;
    const place = `${file}, line ${line} (function ${label})`;
    return toFunction(validate(value, place), place);
  });
}

export function keyspaceName({ bucket_name, scope_name, collection_name }: Keyspace): string {
  return `${bucket_name}.${scope_name}.${collection_name}`;
}

function validate(value: unknown, place: string): RawFunction {
  const result = functionSchema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, input, message }) => {
    const field = fieldName(path);
    if (input === undefined) return `${field} is missing`;
    return `${field || 'the entry'} is wrong (${message.replace(/^Invalid \w+: /, '')})`;
  });
  throw new UserError(
    `${place}: ${problems.join('; ')}. Correct the file, or export the function from Couchbase again.`,
  );
}

/** Writes a path as in `depcfg.buckets[0].alias`. */
function fieldName(path: readonly PropertyKey[]): string {
  const steps = path.map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`));
  return steps.join('').slice(1);
}

function toFunction({ appname, appcode, depcfg, settings }: RawFunction, place: string): ExportedFunction {
  refuseRepeatedAlias(depcfg, place);
  const { buckets, curl, constants } = depcfg;
  return {
    name: appname,
    source: assemble(appcode, settings.handler_headers ?? [STRICT], settings.handler_footers ?? []),
    keyspace: {
      bucket_name: depcfg.source_bucket,
      scope_name: depcfg.source_scope,
      collection_name: depcfg.source_collection,
    },
    tables: Object.fromEntries(
      buckets.map(({ alias, access, ...keyspace }) => [alias, { keyspace, access }]),
    ),
    urls: Object.fromEntries(curl.map((binding) => [binding.value, readUrlBinding(binding)])),
    constants: Object.fromEntries(
      constants.map(({ value: alias, literal }) => [
        alias,
        evaluateLiteral(literal, `${place}: the constant "${alias}"`),
      ]),
    ),
    settings: toSettings(settings),
  };
}

function refuseRepeatedAlias({ buckets, curl, constants }: RawFunction['depcfg'], place: string): void {
  const aliases = [
    ...buckets.map(({ alias }) => alias),
    ...curl.map(({ value }) => value),
    ...constants.map(({ value }) => value),
  ];
  const repeated = aliases.find((alias, index) => aliases.indexOf(alias) < index);
  if (repeated)
    throw new UserError(`${place}: two bindings have the alias "${repeated}". Rename or remove one.`);
}

/**
 * Couchbase allows only function declarations at the top level of `appcode`, and those are hoisted. So the
 * headers can follow it, which keeps its line numbers. Only a strict mode directive has to come first.
 */
function assemble(appcode: string, headers: readonly string[], footers: readonly string[]): string {
  const [firstToken = ''] = tokenTexts(headers.join('\n'));
  const directive = /^(['"])use strict\1$/.test(firstToken) ? STRICT : '';
  const body = appcode.replace(/^\uFEFF/, '');
  const otherHeaders = headers.filter((header) => header !== STRICT);
  return [directive + body, ...otherHeaders, ...footers].join('\n').replaceAll('\r\n', '\n');
}

function toSettings(settings: RawFunction['settings']): Partial<Settings> {
  const {
    execution_timeout: timeoutSeconds,
    on_deploy_timeout: onDeploySeconds,
    timer_context_size: timerContextBytes,
    curl_max_allowed_resp_size: responseMb,
  } = settings;
  // To Couchbase, 0 means no limit.
  const responseBytes = responseMb === 0 ? MAX_RESPONSE_BYTES : Math.ceil((responseMb ?? 0) * MB);
  return {
    // The retired "from_prior" continued from a checkpoint. There is none here, and starting over loses nothing.
    feedBoundary: settings.dcp_stream_boundary === 'from_now' ? 'from_now' : 'everything',
    ...(timeoutSeconds && { timeoutMs: Math.ceil(timeoutSeconds * SECOND) }),
    ...(onDeploySeconds && { onDeployTimeoutMs: Math.ceil(onDeploySeconds * SECOND) }),
    ...(timerContextBytes && { timerContextBytes }),
    ...(responseBytes && { maxResponseBytes: responseBytes }),
  };
}
