import { UserError } from '../../core/errors.ts';
import { DEV_METADATA, RESOURCE_TYPES, type DevMetadata } from '../../core/spec/deployment.ts';
import type { FunctionSpec } from '../../core/spec/spec.ts';
import { tableName } from '../simulator/table-names.ts';
import { appTables } from './app-tables.ts';
import type { Resource, Stack } from './assembly.ts';
import { Intrinsics } from './intrinsics.ts';
import type { DevPlan, PlannedFunction } from './plan.ts';

/** The tables and functions of a synthesised CDK app. With `only`, it has just the function of that name. */
export function appPlan(stacks: readonly Stack[], only?: string): DevPlan {
  const tables = appTables(stacks);
  const tableNames = new Map<Resource, string>();
  for (const [resource, { schema }] of tables) tableNames.set(resource, schema.name);
  const intrinsics = new Intrinsics(stacks, tableNames);

  const functions = stacks.flatMap((stack) =>
    Object.values(stack.template.Resources ?? {})
      .filter((resource) => resource.Type === RESOURCE_TYPES.function)
      .map((resource) => plannedFunction(stack, resource, intrinsics)),
  );
  return { tables: [...tables.values()], functions: choose(functions, only) };
}

function plannedFunction(stack: Stack, resource: Resource, intrinsics: Intrinsics): PlannedFunction {
  const specJson = intrinsics.resolve(stack, resource.Properties?.['Spec']) as string;
  const { name, source, bindings, settings } = JSON.parse(specJson) as FunctionSpec;
  const metadata = intrinsics.resolve(stack, resource.Metadata?.[DEV_METADATA]) as DevMetadata;
  return {
    ...metadata,
    name,
    source: tableName(source.table),
    keyspace: source.keyspace,
    bindings,
    settings,
  };
}

function choose(functions: readonly PlannedFunction[], only: string | undefined): PlannedFunction[] {
  if (functions.length === 0)
    throw new UserError('The CDK app has no EventingFunction. Add one, or name a file.');
  // Stacks for different accounts may each have a function of the same name. `dev` is one account, so the first wins.
  const distinct = functions.filter((fn) => functions.find(({ name }) => name === fn.name) === fn);
  if (only === undefined) return distinct;
  const chosen = distinct.find(({ name }) => name === only);
  if (chosen) return [chosen];
  throw new UserError(
    `The CDK app has no function named ${only}. It has ${distinct.map(({ name }) => name).join(', ')}.`,
  );
}
