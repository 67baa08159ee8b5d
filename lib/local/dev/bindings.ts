import { UserError } from '../../core/errors.ts';
import type { UrlAuth } from '../../core/spec/spec.ts';
import type { BindingOption, UrlOption } from '../simulator/options.ts';
import type { RefusingServer } from './refusing-server.ts';
import type { InferredBinding, InferredBindings } from './inferred-bindings.ts';

/** What the user has said about bindings, each by its name. */
export interface Overrides {
  readonly tables: ReadonlyMap<string, string>;
  readonly constants: ReadonlyMap<string, unknown>;
  readonly urls: ReadonlyMap<string, string>;
  /** In the form that Secrets Manager would hold. */
  readonly secrets: ReadonlyMap<string, string>;
  readonly allowRemote: boolean;
}

export interface Bound {
  readonly bindings: Record<string, BindingOption>;
  /** What the user should know about them. */
  readonly notes: string[];
}

/** Gives a function what it needs on this machine. Unless told, no URL binding reaches another. */
export function bind(needs: InferredBindings, overrides: Overrides, refusingServer: RefusingServer): Bound {
  const notes: string[] = [];
  const optionFor = (name: string, need: InferredBinding): BindingOption => {
    if (need.kind === 'table') return { table: need.table, access: need.access };
    if (need.kind === 'url') return urlOption(name, need, overrides, refusingServer, notes);
    if ('value' in need) return { constant: need.value };
    throw new UserError(`The constant ${name} has no value. Give it one with --constant ${name}=VALUE.`);
  };
  const entries = Array.from(overridden(needs, overrides), ([name, need]) => [name, optionFor(name, need)]);
  return { bindings: Object.fromEntries(entries) as Bound['bindings'], notes };
}

/** Refuses an override that none of the functions has a use for, since it is a misspelling. */
export function checkOverrides(all: readonly InferredBindings[], overrides: Overrides): void {
  const names = new Set(all.flatMap(({ known, unclear }) => [...known.keys(), ...unclear]));
  const { tables, constants, urls, secrets } = overrides;
  const stray = [tables, constants, urls, secrets]
    .flatMap((given) => [...given.keys()])
    .find((name) => !names.has(name));
  if (stray === undefined) return;
  const known = names.size > 0 ? `The bindings are ${[...names].join(', ')}.` : 'There are none.';
  throw new UserError(`There is no binding named ${stray}. ${known}`);
}

function overridden(
  { known, unclear }: InferredBindings,
  { tables, constants, urls }: Overrides,
): Map<string, InferredBinding> {
  const needs = new Map(known);
  for (const name of [...known.keys(), ...unclear]) {
    const [need, table] = [known.get(name), tables.get(name)];
    if (table) needs.set(name, { kind: 'table', table, access: need?.kind === 'table' ? need.access : 'rw' });
    if (constants.has(name)) needs.set(name, { kind: 'constant', value: constants.get(name) });
    if (urls.has(name) && need?.kind !== 'url') needs.set(name, { kind: 'url' });
  }
  return needs;
}

function urlOption(
  name: string,
  { url: own, cookies, scheme, hasSecret }: Extract<InferredBinding, { kind: 'url' }>,
  { urls, secrets, allowRemote }: Overrides,
  refusingServer: RefusingServer,
  notes: string[],
): UrlOption {
  const parsed = own !== undefined && URL.canParse(own) ? new URL(own) : undefined;
  const url = urls.get(name) ?? (parsed && (allowRemote || isLoopback(parsed)) ? own : undefined);
  if (url === undefined) {
    notes.push(
      parsed
        ? `Requests to ${name} (${parsed.origin}) are not sent, and get no answer. Use a stand-in with --url ${name}=URL, or call it with --allow-remote.`
        : `The URL binding ${name} has no address, so its requests get no answer. Give one with --url ${name}=URL.`,
    );
    return { url: refusingServer.url };
  }
  const secret = secrets.get(name);
  if (secret !== undefined) return { url, cookies, ...credentials(name, secret, scheme) };
  if (scheme && !hasSecret)
    notes.push(
      `Requests to ${name} go without its ${scheme} credentials. Give them with --secret ${name}=FILE.`,
    );
  return { url, cookies };
}

function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1])$/.test(hostname);
}

function credentials(
  name: string,
  secret: string,
  scheme: UrlAuth['scheme'] = secret.startsWith('{') ? 'basic' : 'bearer',
): Partial<UrlOption> {
  if (scheme === 'bearer') return { bearer: secret };
  try {
    return { [scheme]: JSON.parse(secret) as unknown };
  } catch {
    throw new UserError(`The secret of ${name} must be JSON with "username" and "password".`);
  }
}
