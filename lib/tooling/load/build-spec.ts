// Every function becomes a spec here, whether it comes from the construct, `simulate()`, `run` or `dev`.
//
// That takes two steps, because a mistake must be refused before anything is created, while a spec names things that
// exist only afterwards, such as the source's stream. `checkFunction` comes first, and `buildSpec` takes its result.
import { digest } from '../../core/items/content.ts';
import { stringify } from '../../core/items/json.ts';
import { resolveSettings } from '../../core/spec/settings.ts';
import type {
  BindingSpecs,
  FunctionSpec,
  Keyspace,
  Runtime,
  Settings,
  SourceSpec,
} from '../../core/spec/spec.ts';
import { checkBindingValues } from '../../engine/lifecycle/check-bindings.ts';
import { checkDeclaredBindings, checkDefinition } from '../../runtimes/module/check.ts';
import type { Declaration, Definition } from '../../runtimes/module/define.ts';
import { assertScript, checkBindingNames, type Finding } from '../check/check.ts';
import { codeTraits } from '../traits/traits.ts';
import type { ModuleEntry, ScriptEntry } from './entry.ts';
import type { ExportedFunction } from './export.ts';

export interface FunctionInput {
  readonly code: CodeToCheck;
  readonly bindings: BindingSpecs;
  /** A setting that is left out or undefined is the export's, or else the default. */
  readonly settings?: Partial<Settings>;
  /** The Couchbase export that the function comes from, if it does. */
  readonly exported?: ExportedFunction;
  /** Whether a URL is a placeholder for one that is known only at deploy time. Such a URL is checked then. */
  readonly isPlaceholder?: (url: string) => boolean;
}

/** Without a module's declaration, its bindings are compared with it only when the module is deployed. */
export type CodeToCheck =
  | ScriptEntry
  | (ModuleEntry & { readonly declaration?: Declaration })
  | { readonly kind: 'definition'; readonly definition: Definition };

/** A function that has passed every check that needs no table. */
export interface CheckedFunction {
  readonly code: CodeToCheck;
  readonly runtime: Runtime;
  readonly bindings: BindingSpecs;
  readonly settings: Settings;
  /** The keyspace that an exported function listened to in Couchbase. */
  readonly keyspace?: Keyspace;
  readonly warnings: readonly Finding[];
}

/** Throws a `UserError` if the code, the bindings or the settings cannot work. */
export function checkFunction(input: FunctionInput): CheckedFunction {
  const { code, bindings, exported } = input;
  checkBindingValues(withoutPlaceholders(input));
  const warnings = checkCode(code, bindings);
  const given = Object.entries(input.settings ?? {}).filter(([, value]) => value !== undefined);
  const runtime = code.kind === 'script' ? 'script' : 'module';
  const settings = resolveSettings(runtime, { ...exported?.settings, ...Object.fromEntries(given) });
  return { code, runtime, bindings, settings, keyspace: exported?.keyspace, warnings };
}

/** The parts of a spec that depend on where the function is deployed. */
export interface Placement {
  readonly name: string;
  /** It must cover the environment variables too: see `codeIdWithEnvironment`. */
  readonly codeId: string;
  readonly source: SourceSpec;
  /** Gives equal texts for two names of one table. Only at synth can a table have more than one. */
  readonly identityOf?: (table: string) => string;
}

export function buildSpec(checked: CheckedFunction, placement: Placement): FunctionSpec {
  const { name, codeId, source, identityOf } = placement;
  const { code, bindings, settings } = checked;
  return {
    name,
    code: codeId,
    source: {
      table: source.table,
      streamArn: source.streamArn,
      regrouped: source.regrouped,
      keyspace: source.keyspace ?? checked.keyspace,
    },
    bindings,
    settings,
    traits: codeTraits({ code, bindings, sourceTable: source.table, identityOf }),
  };
}

/**
 * Folds environment variables into the id of the code. A change to one is then a new revision, and a worker that
 * still has the old value refuses work just as one with old code does. The values themselves stay out of the spec.
 */
export function codeIdWithEnvironment(
  codeId: string,
  environment: Readonly<Record<string, unknown>> = {},
): string {
  if (Object.keys(environment).length === 0) return codeId;
  return digest(codeId + stringify(environment, { sortKeys: true }));
}

function withoutPlaceholders({ bindings, isPlaceholder }: FunctionInput): BindingSpecs {
  const known = Object.entries(bindings).filter(
    ([, binding]) => !(binding.kind === 'url' && isPlaceholder?.(binding.url)),
  );
  return Object.fromEntries(known);
}

/** Returns the warnings. */
function checkCode(code: CodeToCheck, bindings: BindingSpecs): Finding[] {
  if (code.kind === 'script') return assertScript(code.source, { file: code.file, bindings });
  checkBindingNames('module', Object.keys(bindings));
  const { declaration } = code.kind === 'definition' ? checkDefinition(code.definition) : code;
  if (declaration) checkDeclaredBindings(declaration, bindings);
  return [];
}
