import type { Identifier, Node } from 'estree';
import { getOwn } from '../../core/items/item.ts';
import { problem, type Advice, type Problem } from './finding.ts';
import { findGuards, isProbed, type Guards } from './guards.ts';
import { isBuiltIn, SCRIPT_GLOBALS, type Bindings } from './names.ts';
import { propertyName, type ParsedScript, type Use } from './parsed-script.ts';
import { ANALYTICS, ASYNC, MODULES, SQL, TABLE_READS, TABLE_WRITES } from './unsupported.ts';

/** How a script uses a name. `indexed` means `name[key]`, which suits both a table and a constant. */
export interface GlobalUsage {
  readonly as: 'table' | 'indexed' | 'url' | 'value';
  readonly writes?: boolean;
}

const QUERY_FUNCTIONS = new Map([
  ['N1QL', SQL],
  ['N1qlQuery', SQL],
  ['ANALYTICS', ANALYTICS],
]);
const UNAVAILABLE = new Map([
  ['require', MODULES],
  ['Promise', ASYNC],
  ...asynchronous(['setTimeout', 'setInterval', 'setImmediate', 'queueMicrotask'], 'Use createTimer.'),
  ...asynchronous(['fetch', 'XMLHttpRequest'], 'Use curl with a URL binding.'),
]);
const KINDS = { table: 'table', indexed: 'table', url: 'URL', constant: 'constant' };

/** Checks each use of a name that the script does not declare. */
export function* globalUses(script: ParsedScript, bindings: Bindings | undefined): Iterable<Problem> {
  const guards = findGuards(script);
  const created = createdGlobals(script);
  for (const [name, uses] of script.globals) {
    const binding = bindings && getOwn(bindings, name);
    if (binding) {
      for (const { identifier } of uses) {
        yield* misuse(identifier, usageOf(script, identifier), binding, guards);
      }
    } else if (!created.has(name) && !isProvided(name)) {
      yield* undeclared(script, uses, bindings !== undefined, guards);
    }
  }
}

/** The globals that a script creates without a top-level declaration, for instance by assigning to them. */
export function createdGlobals(script: ParsedScript): Set<string> {
  const names = new Set<string>();
  for (const [name, uses] of script.globals) {
    if (uses.some((use) => use.isWriteOnly() && !use.from.isStrict)) names.add(name);
  }
  for (const node of script.nodes) {
    if (node.type === 'FunctionDeclaration') {
      // Outside strict mode, a function declared in a block is visible after the block too.
      const scope = script.variable(node.id)?.scope;
      if (scope && scope !== scope.variableScope && !scope.isStrict) names.add(node.id.name);
    } else if (node.type === 'MemberExpression' && script.isWritten(node)) {
      const onGlobal = node.object.type === 'ThisExpression' || script.isGlobal(node.object, 'globalThis');
      const name = propertyName(node);
      if (onGlobal && name) names.add(name);
    }
  }
  return names;
}

function asynchronous(names: readonly string[], remedy: string): Map<string, Advice> {
  return new Map(
    names.map((name) => [name, { message: `A script is synchronous, and has no ${name}.`, remedy }]),
  );
}

/** Whether the script runtime defines this global. */
function isProvided(name: string): boolean {
  if (SCRIPT_GLOBALS.has(name) || name === 'console') return true;
  return isBuiltIn(name) && !UNAVAILABLE.has(name);
}

/** Reports a binding that is used as another kind of binding, or written although it is read-only. */
function* misuse(
  node: Identifier,
  usage: GlobalUsage,
  binding: Bindings[string],
  guards: Guards,
): Iterable<Problem> {
  const severity = (): Problem['severity'] => (guards.isCaught(node) ? 'warning' : 'error');
  if ((usage.as === 'table' || usage.as === 'url') && usage.as !== binding.kind) {
    yield problem(severity(), node, {
      message: `${node.name} is a ${KINDS[binding.kind]} binding, and this call needs a ${KINDS[usage.as]} binding.`,
      remedy: 'Pass another binding, or change how this one is declared.',
    });
  } else if (usage.writes && binding.kind === 'table' && binding.access === 'r') {
    yield problem(severity(), node, {
      message: `${node.name} is a read-only binding, so this write throws.`,
      remedy: 'Give the binding read-write access, or write to another one.',
    });
  }
}

/** Reports a name that nothing defines. One finding is enough: its first error, or else its first warning. */
function undeclared(
  script: ParsedScript,
  uses: readonly Use[],
  bindingsKnown: boolean,
  guards: Guards,
): Problem[] {
  const probed = uses.some(({ identifier }) => isProbed(script, identifier));
  const problems = uses.flatMap((use): Problem | [] => {
    const node = use.identifier;
    const { name } = node;
    if (isProbed(script, node)) return [];
    const query = QUERY_FUNCTIONS.get(name);
    if (query && script.isCalled(node)) return problem('error', node, query);
    // A script that tests the name with `typeof` anywhere expects that it may be missing.
    if (probed) return [];

    const severity = guards.isTentative(node) ? 'warning' : 'error';
    const unavailable = UNAVAILABLE.get(name);
    if (unavailable && (script.isCalled(node) || name === 'Promise'))
      return problem(severity, node, unavailable);
    const notDefined = (remedy: string): Problem =>
      problem('warning', node, {
        message: `${name} is not defined, so this line throws a ReferenceError.`,
        remedy,
      });
    if (script.isCalled(node)) return notDefined('Define the function in the script.');
    if (use.isWrite()) return notDefined('Declare it with var, let or const.');
    if (!bindingsKnown) return [];

    const usage = usageOf(script, node);
    if (usage.as === 'value') return notDefined('Declare it, or add a binding of that name.');
    return problem(severity, node, {
      message: `${name} is used as a ${KINDS[usage.as]} binding, and no binding has that name.`,
      remedy: "Add it to the function's bindings, or correct the name.",
    });
  });
  const error = problems.find(({ severity }) => severity === 'error');
  return error ? [error] : problems.slice(0, 1);
}

export function usageOf(script: ParsedScript, node: Node): GlobalUsage {
  const member = script.memberOf(node);
  if (member) return { as: member.computed ? 'indexed' : 'value', writes: script.isWritten(member) };
  const call = script.parent(node);
  if (call?.type !== 'CallExpression') return { as: 'value' };

  const operation = couchbaseMethod(script, call.callee) ?? '';
  const isCurl = operation === 'curl' || script.isGlobal(call.callee, 'curl');
  if (isCurl && call.arguments[1] === node) return { as: 'url' };

  const writes = TABLE_WRITES.has(operation);
  const takesTable = writes || TABLE_READS.has(operation);
  if (takesTable && call.arguments[0] === node) return { as: 'table', writes };
  return { as: 'value' };
}

/** The name of the method, if the callee has the form `couchbase.method`. */
function couchbaseMethod(script: ParsedScript, callee: Node): string | undefined {
  if (callee.type !== 'MemberExpression' || !script.isGlobal(callee.object, 'couchbase')) return undefined;
  return propertyName(callee);
}
