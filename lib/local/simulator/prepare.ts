// Turns a user's code into a deployable revision, for `simulate()`, `run` and `dev` alike.
import type { BindingSpec, BindingSpecs, FunctionSpec, Settings, SourceSpec } from '../../core/spec/spec.ts';
import {
  buildSpec,
  checkFunction,
  codeIdWithEnvironment,
  type CheckedFunction,
} from '../../tooling/load/build-spec.ts';
import { exportedScript, pickFunction, type Entry } from '../../tooling/load/entry.ts';
import { exportBindings } from '../../tooling/load/export-bindings.ts';
import type { ExportedFunction } from '../../tooling/load/export.ts';
import type { LocalAws } from '../aws/local-aws.ts';
import { buildCode, type DefinitionEntry, type LocalCode, type LocalEntry } from './code.ts';
import type { LocalSecrets } from './secrets.ts';
import { tableForKeyspace } from './table-names.ts';

export interface LocalInput {
  readonly entry: Entry | DefinitionEntry;
  /** Which function of an export with several. */
  readonly function?: string;
  /** An export whose script `entry` replaces. Its bindings and settings stay. */
  readonly inherited?: ExportedFunction;
  /** They are added to those of an export, and replace those of the same name. */
  readonly bindings: BindingSpecs;
  /** The secrets that `bindings` name. Those of an export are added to it. */
  readonly secrets: LocalSecrets;
  readonly settings?: Partial<Settings>;
  readonly environment?: Readonly<Record<string, string>>;
}

/** A checked function, with all that it takes to deploy it on a `LocalAws`. */
export interface Prepared extends CheckedFunction {
  readonly entry: LocalEntry;
  readonly exported?: ExportedFunction;
  readonly secrets: LocalSecrets;
  readonly environment?: Readonly<Record<string, string>>;
}

/** Applies the checks that the construct applies. It needs no `LocalAws`, and leaves nothing to clean up. */
export function prepare(input: LocalInput): Prepared {
  const { secrets, settings, environment } = input;
  const { entry, exported } = chooseFunction(input);
  const bindings = exported ? overExport(exported, input.bindings, secrets) : input.bindings;
  const checked = checkFunction({ code: entry, bindings, settings, exported });
  return { ...checked, entry, exported, secrets, environment };
}

/** The arguments of `LocalFunction.apply`. Whoever does not pass `code` to it must discard the code. */
export interface LocalRevision {
  readonly spec: FunctionSpec;
  readonly code: LocalCode;
}

/** Stores the function's secrets, bundles its code and builds its spec. The source table must exist by now. */
export function buildRevision(
  aws: LocalAws,
  prepared: Prepared,
  name: string,
  source: Omit<SourceSpec, 'streamArn'>,
): LocalRevision {
  const { entry, secrets, environment } = prepared;
  for (const [id, value] of secrets.byId) aws.secrets.set(id, value);
  // A template may define a source without a stream. The gate refuses that, with the same message as on AWS.
  const streamArn = aws.dynamodb.tables.get(source.table)?.stream?.arn ?? '';
  const code = buildCode(entry, environment);
  const codeId = codeIdWithEnvironment(code.id, environment);
  return {
    spec: buildSpec(prepared, { name, codeId, source: { ...source, streamArn } }),
    code: { ...code, id: codeId },
  };
}

function chooseFunction(input: LocalInput): Pick<Prepared, 'entry' | 'exported'> {
  const { entry, inherited } = input;
  if (entry.kind !== 'export') return { entry, exported: inherited };
  const exported = pickFunction(entry, input.function);
  return { entry: exportedScript(entry.file, exported), exported };
}

function overExport(fn: ExportedFunction, given: BindingSpecs, secrets: LocalSecrets): BindingSpecs {
  const own = exportBindings(fn, {
    tableFor: (keyspace) => tableForKeyspace(fn, keyspace),
    secretFor: ({ secretValue }) => (secretValue === undefined ? undefined : secrets.add(secretValue)),
  });
  const replacements = Object.entries(given).map(
    ([name, binding]) => [name, replace(own[name], binding)] as const,
  );
  return { ...own, ...Object.fromEntries(replacements) };
}

/** Pointing an export's URL elsewhere keeps its credentials and its cookie setting. */
function replace(old: BindingSpec | undefined, given: BindingSpec): BindingSpec {
  if (old?.kind !== 'url' || given.kind !== 'url') return given;
  return { ...given, auth: given.auth ?? old.auth, cookies: given.cookies ?? old.cookies };
}
