// Applies the binding options of `run` and `dev` to the bindings that a function's file or template calls for.
import { UserError } from '../../core/errors.ts';
import type { BindingSpec, BindingSpecs, UrlAuth, UrlBinding } from '../../core/spec/spec.ts';
import type { InferredBindings, Unbound } from '../../tooling/load/infer-bindings.ts';
import type { LocalSecrets } from '../simulator/secrets.ts';
import { tableName } from '../simulator/table-names.ts';
import type { RefusingServer } from './refusing-server.ts';

/** What the command line says about bindings. Each map is keyed by a binding's name. */
export interface Overrides {
  readonly tables: ReadonlyMap<string, string>;
  readonly constants: ReadonlyMap<string, unknown>;
  readonly urls: ReadonlyMap<string, string>;
  /** Each value has the form that Secrets Manager would hold. */
  readonly secrets: ReadonlyMap<string, string>;
  readonly allowRemote: boolean;
}

export interface BindContext {
  readonly overrides: Overrides;
  readonly refusingServer: RefusingServer;
  /** The secrets that are at hand. Those from the command line are added to it. */
  readonly secrets: LocalSecrets;
}

export interface Bound {
  readonly bindings: BindingSpecs;
  /** Warnings about URL bindings that will not behave as they would when deployed. */
  readonly notes: readonly string[];
}

/** Completes a function's bindings. No URL binding reaches another machine unless the user has allowed it. */
export function bind(inferred: InferredBindings, context: BindContext): Bound {
  const bindings = new Map<string, BindingSpec>();
  const notes: string[] = [];
  for (const [name, original] of inferred) {
    const binding = overridden(name, original, context.overrides);
    if (binding.kind === 'table') {
      bindings.set(name, { ...binding, table: tableName(binding.table) });
    } else if (binding.kind === 'url') {
      bindings.set(name, bindUrl(name, binding, context, notes));
    } else if (binding.kind !== 'unbound') {
      bindings.set(name, binding);
    } else if (binding.expects === 'url') {
      bindings.set(name, bindUrl(name, {}, context, notes));
    } else if (binding.expects === 'constant') {
      throw new UserError(`The constant ${name} has no value. Give it one with --constant ${name}=VALUE.`);
    }
  }
  return { bindings: Object.fromEntries(bindings), notes };
}

/** Refuses an override that none of the functions has a use for, because it must be a misspelling. */
export function checkOverrides(all: readonly InferredBindings[], overrides: Overrides): void {
  const names = new Set(all.flatMap((inferred) => [...inferred.keys()]));
  const { tables, constants, urls, secrets } = overrides;
  const unknown = [tables, constants, urls, secrets]
    .flatMap((given) => [...given.keys()])
    .find((name) => !names.has(name));
  if (unknown === undefined) return;
  const known = names.size > 0 ? `The bindings are ${[...names].join(', ')}.` : 'There are none.';
  throw new UserError(`There is no binding named ${unknown}. ${known}`);
}

/** An override may change a binding's kind. The address that `--url` gives is filled in by `bindUrl`. */
function overridden(
  name: string,
  binding: BindingSpec | Unbound,
  { tables, constants, urls }: Overrides,
): BindingSpec | Unbound {
  const isUrl = binding.kind === 'url' || (binding.kind === 'unbound' && binding.expects === 'url');
  if (urls.has(name) && !isUrl) return { kind: 'unbound', expects: 'url' };
  if (constants.has(name)) return { kind: 'constant', value: constants.get(name) };
  const table = tables.get(name);
  if (table) return { kind: 'table', table, access: binding.kind === 'table' ? binding.access : 'rw' };
  return binding;
}

function bindUrl(
  name: string,
  { url: ownUrl, auth, cookies }: Partial<UrlBinding>,
  { overrides, refusingServer, secrets }: BindContext,
  notes: string[],
): UrlBinding {
  const parsed = ownUrl !== undefined && URL.canParse(ownUrl) ? new URL(ownUrl) : undefined;
  const mayCallOwnUrl = parsed !== undefined && (overrides.allowRemote || isLoopback(parsed));
  const url = overrides.urls.get(name) ?? (mayCallOwnUrl ? ownUrl : undefined);
  if (url === undefined) {
    notes.push(
      parsed
        ? `Requests to ${name} (${parsed.origin}) are not sent, and get no answer. Use a stand-in with --url ${name}=URL, or call it with --allow-remote.`
        : `The URL binding ${name} has no address, so its requests get no answer. Give one with --url ${name}=URL.`,
    );
    return { kind: 'url', url: refusingServer.url };
  }

  const givenSecret = overrides.secrets.get(name);
  if (givenSecret !== undefined) {
    const scheme = auth?.scheme ?? (givenSecret.startsWith('{') ? 'basic' : 'bearer');
    const secret = secrets.add(secretValue(name, scheme, givenSecret));
    return { kind: 'url', url, auth: { scheme, secret }, cookies };
  }
  // A template's secrets are never fetched, and an export's may be masked.
  if (auth && !secrets.byId.has(auth.secret)) {
    notes.push(
      `Requests to ${name} go without its ${auth.scheme} credentials. Give them with --secret ${name}=FILE.`,
    );
    return { kind: 'url', url, cookies };
  }
  return { kind: 'url', url, auth, cookies };
}

function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1])$/.test(hostname);
}

function secretValue(name: string, scheme: UrlAuth['scheme'], text: string): string {
  if (scheme === 'bearer') return text;
  try {
    return JSON.stringify(JSON.parse(text));
  } catch {
    throw new UserError(`The secret of ${name} must be JSON with "username" and "password".`);
  }
}
