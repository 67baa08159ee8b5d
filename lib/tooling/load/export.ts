import { unescape } from 'node:querystring';
import { tokenTexts } from '../check/parse.ts';
import { SECOND } from '../../core/clock.ts';
import { UserError } from '../../core/errors.ts';
import type { Keyspace, Settings, UrlAuth } from '../../core/spec/spec.ts';
import { functionSchema, type RawFunction } from './export-schema.ts';
import { JsonValues } from '../data/json-values.ts';
import { evaluateLiteral } from './literal.ts';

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

export interface ExportedUrl {
  readonly url: string;
  readonly cookies: boolean;
  readonly auth?: {
    readonly scheme: UrlAuth['scheme'];
    /**
     * The export's own credentials, in the form of a secret, for local runs only. It is absent if Couchbase
     * masked them, and not enumerable, so that it is never printed or copied along.
     */
    readonly secretValue?: string;
  };
}

/** What `source` starts with when the headers ask for strict mode, as Couchbase's default ones do. */
export const STRICT = "'use strict';";

const MB = 1024 * 1024;
/** Stands in for Couchbase's 0, which means no limit. */
const LARGEST_RESPONSE_MB = 500;

/** Reads a Couchbase export: one function, or an array of them. */
export function readExport(file: string, text: string): ExportedFunction[] {
  const json = new JsonValues(file);
  const values = [...json.write(text), ...json.end()];
  if (values.length === 0)
    throw new UserError(`${file} has no function in it. Export the function from Couchbase again.`);
  return values.map(({ value, line }, index) => {
    const { appname } = Object(value) as { appname?: unknown };
    const place = `${file}, line ${line} (function ${typeof appname === 'string' ? JSON.stringify(appname) : index + 1})`;
    return toFunction(validate(value, place), place);
  });
}

export function keyspaceName({ bucket_name, scope_name, collection_name }: Keyspace): string {
  return `${bucket_name}.${scope_name}.${collection_name}`;
}

function validate(value: unknown, place: string): RawFunction {
  const result = functionSchema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  const faults = result.error.issues.map(({ path, input, message }) => {
    const field = path
      .map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`))
      .join('')
      .slice(1);
    return input === undefined
      ? `${field} is missing`
      : `${field || 'the entry'} is wrong (${message.replace(/^Invalid \w+: /, '')})`;
  });
  throw new UserError(
    `${place}: ${faults.join('; ')}. Correct the file, or export the function from Couchbase again.`,
  );
}

function toFunction({ appname, appcode, depcfg, settings }: RawFunction, place: string): ExportedFunction {
  const { buckets, curl, constants } = depcfg;
  const aliases = [
    ...buckets.map(({ alias }) => alias),
    ...[...curl, ...constants].map(({ value }) => value),
  ];
  const repeated = aliases.find((alias, index) => aliases.indexOf(alias) < index);
  if (repeated)
    throw new UserError(`${place}: two bindings have the alias "${repeated}". Rename or remove one.`);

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
    urls: Object.fromEntries(curl.map((binding) => [binding.value, toUrl(binding)])),
    constants: Object.fromEntries(
      constants.map(({ value, literal }) => [
        value,
        evaluateLiteral(literal, `${place}: the constant "${value}"`),
      ]),
    ),
    settings: toSettings(settings),
  };
}

/**
 * Couchbase allows only function declarations at the top level of `appcode`, and those are hoisted. So the
 * headers can follow it, which keeps its line numbers. Only a strict mode directive has to come first.
 */
function assemble(appcode: string, headers: readonly string[], footers: readonly string[]): string {
  const [first = ''] = tokenTexts(headers.join('\n'));
  const directive = /^(['"])use strict\1$/.test(first) ? STRICT : '';
  const rest = [...headers.filter((header) => header !== STRICT), ...footers];
  return [directive + appcode.replace(/^\uFEFF/, ''), ...rest].join('\n').replaceAll('\r\n', '\n');
}

function toUrl(binding: RawFunction['depcfg']['curl'][number]): ExportedUrl {
  const cookies = binding.allow_cookies ?? false;
  const parsed = new URL(binding.hostname);
  // Credentials in the URL are credentials all the same, and must stay out of the template.
  const inUrl = Boolean(parsed.username || parsed.password) && {
    username: unescape(parsed.username),
    password: unescape(parsed.password),
  };
  parsed.username = parsed.password = '';
  const url = inUrl ? parsed.href : binding.hostname;
  if (binding.auth_type === 'no-auth' && !inUrl) return { url, cookies };

  const scheme = binding.auth_type === 'no-auth' ? 'basic' : binding.auth_type;
  const { username, password } = binding.auth_type === 'no-auth' && inUrl ? inUrl : binding;
  const masked =
    scheme === 'bearer'
      ? /^\**$/.test(binding.bearer_key)
      : /^\*+$/.test(password) || !(username || password);
  if (masked) return { url, cookies, auth: { scheme } };
  const value = scheme === 'bearer' ? binding.bearer_key : JSON.stringify({ username, password });
  return { url, cookies, auth: Object.defineProperty({ scheme }, 'secretValue', { value }) };
}

function toSettings(settings: RawFunction['settings']): Partial<Settings> {
  const { execution_timeout: timeout, on_deploy_timeout: onDeploy, timer_context_size: context } = settings;
  const response =
    settings.curl_max_allowed_resp_size === 0 ? LARGEST_RESPONSE_MB : settings.curl_max_allowed_resp_size;
  return {
    // The retired "from_prior" continued from a checkpoint. There is none here, and starting over loses nothing.
    feedBoundary: settings.dcp_stream_boundary === 'from_now' ? 'from_now' : 'everything',
    ...(timeout && { timeoutMs: Math.ceil(timeout * SECOND) }),
    ...(onDeploy && { onDeployTimeoutMs: Math.ceil(onDeploy * SECOND) }),
    ...(context && { timerContextBytes: context }),
    ...(response && { maxResponseBytes: Math.ceil(response * MB) }),
  };
}
